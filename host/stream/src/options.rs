//! What a stream is opened with.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Tool, Vocabulary};

/// What a stream is opened with. The default reads plain text and accepts any tool's name.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Absent: any name is accepted after a distinctive marker. Empty: nothing is a call.
    pub tools: Option<Arc<[Tool]>>,
    /// What becomes of a call to a tool that was not offered. Absent for the dialect's default.
    pub unknown_tools: Option<UnknownTools>,
    /// The prompt ended inside a reasoning block.
    pub reasoning_open: bool,
    /// The name or alias of a reasoning style to use in place of the dialect's.
    pub reasoning_style: Option<String>,
    /// A JSON object whose members the dialect defines.
    pub dialect_options: Option<String>,
    /// Needed for token ids. With it, a marker that is one added token is matched only as that id,
    /// never as text.
    pub vocabulary: Option<Arc<Vocabulary>>,
    /// The number of calls earlier in the conversation, for dialects whose ids count them.
    pub earlier_calls: usize,
    /// Whether deltas carry the span of input they came from. It implies `no_lane`.
    pub spans: bool,
    /// Sends every token to the parser component, even plain text that the host could forward itself
    /// (the pass-through lane). Slower, with the same result.
    pub no_lane: bool,
}

/// What becomes of a marked call to a tool that was not offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnknownTools {
    /// A call, with a diagnostic.
    Forward,
    /// Content.
    Text,
}
