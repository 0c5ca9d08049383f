//! Reasoning styles: how a model sets its thinking apart from its answer.

use crate::pattern::{self, Patterns, usual};
use crate::setters::setters;
use crate::wit::{ReasoningMarkers, ReasoningStyle};

/// The markers of one kind of reasoning block.
#[derive(Clone, Copy)]
pub struct Block {
    pub(crate) open: Patterns,
    pub(crate) close: Patterns,
    pub(crate) may_be_prompted: bool,
    pub(crate) reopens: bool,
}

impl Block {
    /// A block that the model or the prompt opens.
    pub const fn new(open: Patterns, close: Patterns) -> Self {
        pattern::check(open, None);
        pattern::check(close, None);
        Self {
            open,
            close,
            may_be_prompted: true,
            reopens: false,
        }
    }

    setters! {
        /// Says that no prompt opens this block.
        never_prompted() => may_be_prompted = false;
        /// Lets this block open after content has begun.
        reopens() => reopens = true;
    }
}

/// A reasoning style.
#[derive(Clone, Copy)]
pub struct Reasoning {
    pub(crate) blocks: &'static [Block],
    pub(crate) wrappers: &'static [(&'static str, &'static str)],
    pub(crate) markup: Patterns,
    pub(crate) wraps_for_user: bool,
    pub(crate) starts_open: bool,
}

impl Reasoning {
    /// A style with these kinds of block, the usual one first.
    pub const fn new(blocks: &'static [Block]) -> Self {
        Self {
            blocks,
            wrappers: &[],
            markup: &[],
            wraps_for_user: false,
            starts_open: false,
        }
    }

    setters! {
        /// Sets pairs of tags that may enclose the content. Inside running text they are text.
        wrappers(wrappers: &'static [(&'static str, &'static str)]) => wrappers = wrappers;
        /// Sets markers that are dropped wherever they stand.
        markup(markup: Patterns) => markup = markup;
        /// Says that what the wrappers enclose is a message to the user, which holds no calls.
        wraps_for_user() => wraps_for_user = true;
        /// Says that the output always starts inside a block.
        starts_open() => starts_open = true;
    }

    /// Its kinds of block, the usual one first.
    pub const fn blocks(&self) -> &'static [Block] {
        self.blocks
    }

    pub(crate) fn prompted_closers(&self) -> Vec<&'static str> {
        self.blocks
            .iter()
            .filter(|block| block.may_be_prompted)
            .flat_map(|block| block.close)
            .copied()
            .collect()
    }

    pub(crate) fn block_markers(&self) -> impl Iterator<Item = &'static str> {
        let markers = |block: &Block| block.open.iter().chain(block.close);
        self.blocks.iter().flat_map(markers).copied()
    }

    pub(crate) fn patterns(&self) -> Vec<&'static str> {
        let mut patterns: Vec<&str> = self.block_markers().collect();
        patterns.extend(self.wrappers.iter().flat_map(|tags| [tags.0, tags.1]));
        patterns.extend(self.markup);
        patterns
    }

    pub(crate) fn describe(&self) -> Vec<ReasoningMarkers> {
        let markers = |block: &Block| ReasoningMarkers {
            open: usual(block.open).into(),
            close: usual(block.close).into(),
        };
        self.blocks.iter().map(markers).collect()
    }
}

/// `<think>` to `</think>`.
pub const THINK_BLOCK: Block = Block::new(&["<think>"], &["</think>"]);
/// Gemma 4's thought channel.
pub const THOUGHT_BLOCK: Block =
    Block::new(&["<|channel>thought\n", "<|channel>"], &["<channel|>"]);
/// Mistral's `[THINK]` to `[/THINK]`.
pub const MISTRAL_BLOCK: Block = Block::new(&["[THINK]"], &["[/THINK]"]);

/// Declares each style, and the table of the names that users choose them by.
macro_rules! styles {
    ($($style:ident $names:expr => $reasoning:expr;)*) => {
        $(
            #[doc = concat!("The style that users choose as `", stringify!($names), "`.")]
            pub const $style: Reasoning = $reasoning;
        )*
        const STYLES: &[(&[&str], &Reasoning)] = &[$((&$names, &$style)),*];
    };
}

styles! {
    THINK [
        "think", "deepseek_r1", "deepseek_v3", "deepseek_v4", "deepseek_v41", "glm45", "glm47", "holo2", "hy_v3",
        "hy_v4", "kimi_k2", "ling3", "mimo", "minimax_m2", "minimax_m2_append_think", "nemotron_v3", "olmo3",
        "poolside_v1", "qwen3", "qwen4", "ripple", "step3", "step3p5", "step5", "zaya", "minicpmv",
        "granite_thinking_parser",
    ] => Reasoning::new(&[THINK_BLOCK]);
    NONE ["none"] => Reasoning::new(&[]);
    APERTUS ["apertus"] => Reasoning::new(&[Block::new(&["<|inner_prefix|>"], &["<|inner_suffix|>"])]);
    APRIEL ["apriel"] => Reasoning::new(&[Block::new(&[], &["[BEGIN FINAL RESPONSE]"])])
        .markup(&["[END FINAL RESPONSE]"])
        .starts_open();
    COHERE ["cohere_command3", "cohere_command4"] =>
        Reasoning::new(&[Block::new(&["<|START_THINKING|>"], &["<|END_THINKING|>"])])
            .markup(&["<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|START_TEXT|>", "<|END_TEXT|>"]);
    ERGO ["ergo"] => Reasoning::new(&[Block::new(&["<ctrl1>"], &["<ctrl2>"]).reopens()]);
    ERNIE45 ["ernie45"] => THINK.wrappers(&[("<response>", "</response>")]);
    ERNIE55 ["ernie55"] => Reasoning::new(&[Block::new(&["<ernie:think>"], &["</ernie:think>"])]);
    GEMMA4 ["gemma4"] => Reasoning::new(&[THOUGHT_BLOCK]);
    GRANITE ["granite"] => Reasoning::new(&[
        THINK_BLOCK,
        Block::new(
            &["Here is my thought process:", "Here's my thought process:"],
            &["Here is my response:", "Here's my response:"],
        )
        .never_prompted(),
    ])
    .wrappers(&[("<response>", "</response>")]);
    HARMONY ["openai_gptoss", "beam"] => Reasoning::new(&[Block::new(
        &["<|channel|>analysis<|message|>"],
        &["<|end|><|start|>assistant", "<|end|>"],
    ).reopens()])
    .markup(&["<|channel|>final<|message|>", "<|return|>"]);
    HERMES ["hermes"] => Reasoning::new(&[
        THINK_BLOCK,
        Block::new(&["<scratch_pad>"], &["</scratch_pad>"]).never_prompted(),
        Block::new(&["<tool_call_reasoning>"], &["</tool_call_reasoning>"]).never_prompted(),
    ]);
    HUNYUAN ["hunyuan_a13b"] => THINK.wrappers(&[("<answer>", "</answer>")]);
    INKLING ["inkling"] => Reasoning::new(&[Block::new(
        &["<|message_model|><|content_thinking|>", "<|content_thinking|>"],
        &["<|end_message|>", "<|content_model_end_sampling|>", "<|message_model|><|content_text|>", "<|content_text|>"],
    ).reopens()]);
    K2_HORIZON ["k2_horizon"] => Reasoning::new(&[
        Block::new(&["<ifm|think>"], &["</ifm|think>"]),
        Block::new(&["<ifm|think_fast>"], &["</ifm|think_fast>"]),
        Block::new(&["<ifm|think_faster>"], &["</ifm|think_faster>"]),
    ]);
    KIMI_K3 ["kimi_k3"] => Reasoning::new(&[Block::new(
        &["<|open|>think<|sep|>"],
        &["<|close|>think<|sep|>", "<|open|>response<|sep|>"],
    ).reopens()])
    .markup(&["<|close|>response<|sep|>", "<|close|>message<|sep|>"]);
    KIMI_VL ["kimi_vl", "kimi"] => Reasoning::new(&[Block::new(&["◁think▷"], &["◁/think▷"])]);
    MINIMAX_M3 ["minimax_m3"] => Reasoning::new(&[Block::new(&["<mm:think>"], &["</mm:think>"])]);
    MISTRAL ["mistral"] => Reasoning::new(&[MISTRAL_BLOCK, THINK_BLOCK]);
    MUSE ["muse", "muse_glimmer", "musespark"] => Reasoning::new(&[Block::new(&[" to=self<|message|>"], &["<|eom|><|start|>assistant", "<|eom|>"])])
        .wrappers(&[(" to=user<|message|>", "<|eot|>")])
        .wraps_for_user();
    PLAMO3 ["plamo3"] => Reasoning::new(&[Block::new(&["<|plamo:begin_think:plamo|>"], &["<|plamo:end_think:plamo|>"])]);
    SEED ["seed_oss"] => Reasoning::new(&[Block::new(&["<seed:think>"], &["</seed:think>"])]);
    SOLAR_OPEN ["solar_open"] => Reasoning::new(&[Block::new(&["<|think|>"], &["<|end|>"]).reopens()])
        .markup(&["<|begin|>assistant", "<|content|>", "<|calls|>"]);
}

pub(crate) fn style(name: &str) -> Option<&'static Reasoning> {
    STYLES
        .iter()
        .find(|(names, _)| names.contains(&name))
        .map(|&(_, style)| style)
}

pub(crate) fn describe_styles() -> Vec<ReasoningStyle> {
    let describe = |(names, style): &(&[&str], &Reasoning)| ReasoningStyle {
        name: names[0].into(),
        aliases: names[1..].iter().map(|&alias| alias.into()).collect(),
        markers: style.describe(),
    };
    STYLES.iter().map(describe).collect()
}
