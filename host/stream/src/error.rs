//! Why a stream could not be opened or continued.

/// Why a stream could not be opened or continued.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No loaded parser has this name or alias.
    #[error("unknown parser {name:?}{}", hint(nearest))]
    UnknownParser {
        /// The name that was asked for.
        name: String,
        /// The known name most like it.
        nearest: Option<String>,
    },
    /// The parser has no reasoning style of this name or alias.
    #[error(
        "the parser `{parser}` has no reasoning style {name:?}{}",
        hint(nearest)
    )]
    UnknownReasoningStyle {
        /// The dialect's name.
        parser: String,
        /// The name that was asked for.
        name: String,
        /// The known name most like it.
        nearest: Option<String>,
    },
    /// The dialect's options are not a JSON object.
    #[error("the parser's options are not a JSON object: {0}")]
    InvalidOptions(String),
    /// The parser cannot work with these options or tools.
    #[error("the parser `{parser}` refused its settings: {reason}")]
    Refused {
        /// The dialect's name.
        parser: String,
        /// The parser's own words, escaped and capped.
        reason: String,
    },
    /// The host has as many streams open as it allows.
    #[error("too many streams: the limit is {limit} open at once")]
    Busy {
        /// The most streams that may be open.
        limit: usize,
    },
    /// A token id is not in the vocabulary. Nothing of that push was read, and the stream can go on.
    #[error("token id {id} at index {index} is not in the vocabulary of {size} tokens")]
    UnknownToken {
        /// The id.
        id: u32,
        /// How many ids precede it in the stream.
        index: u64,
        /// The vocabulary's size.
        size: usize,
    },
    /// Token ids were pushed to a stream that was opened without a vocabulary.
    #[error("token ids need a tokenizer, and none was given")]
    NoVocabulary,
    /// The stream has already finished or failed.
    #[error("the stream has already ended")]
    Finished,
    /// The parser trapped, ran into a limit or broke the interface's rules. The stream has ended.
    #[error(transparent)]
    Failed(Box<Failure>),
}

/// How a parser failed, and what that cost.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the parser `{parser}` ({origin}) failed: {cause}")]
pub struct Failure {
    /// The dialect's name.
    pub parser: String,
    /// The component's name, version and source.
    pub origin: String,
    /// What went wrong. The parser's own words in it are escaped and capped.
    pub cause: String,
    /// The input that no delta has accounted for. Where the host cannot tell, it errs towards
    /// repeating text, such as the markup of the last call, rather than losing it.
    pub undelivered: String,
}

fn hint(nearest: &Option<String>) -> String {
    (nearest.as_ref()).map_or_else(String::new, |name| format!("; the nearest is `{name}`"))
}

/// Names come from requests, so the work and the message spent on one are bounded.
pub(crate) fn shortened(name: &str) -> String {
    name.chars().take(80).collect()
}

pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let distance = |known: &str| 1.0 - strsim::jaro_winkler(&name, known);
    (known.min_by(|a, b| distance(a).total_cmp(&distance(b)))).map(str::to_owned)
}
