//! Hold promises: text that probably comes next and releases nothing, which the host may collect
//! without calling in for each token. A wrong guess costs time and changes no result.

use crate::byte_set::ByteSet;
use crate::matcher::common_prefix;
use crate::pattern::{self, Slot, SlotKind};
use crate::wit::{ArgumentStyle, Framing};

/// What ends a run of JSON scalars.
pub(crate) const SCALARS_END: ByteSet = ByteSet::WORD.and(b" ,+").complement();

/// The most patterns that are anticipated at once.
const MAX_ANTICIPATED: usize = 6;

/// Patterns that probably come next, and what stops the hold after them.
#[derive(Clone, Copy)]
pub(crate) struct Anticipated {
    patterns: [&'static str; MAX_ANTICIPATED],
    count: usize,
    pub(crate) stops: Option<&'static ByteSet>,
}

impl Anticipated {
    pub(crate) fn new(patterns: &[&'static str], stops: Option<&'static ByteSet>) -> Self {
        let mut own = [""; MAX_ANTICIPATED];
        for (own, pattern) in own.iter_mut().zip(patterns) {
            *own = pattern;
        }
        Self {
            patterns: own,
            count: patterns.len().min(MAX_ANTICIPATED),
            stops,
        }
    }

    pub(crate) fn patterns(&self) -> &[&'static str] {
        &self.patterns[..self.count]
    }

    /// Whether the two are made of the same constants.
    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        let mut pairs = self.patterns().iter().zip(&other.patterns);
        self.count == other.count
            && pairs.all(|(own, other)| std::ptr::eq(*own, *other))
            && self.stops.map(std::ptr::from_ref) == other.stops.map(std::ptr::from_ref)
    }
}

/// The terms of a hold promise, as `wit/promises.wit` defines them.
pub(crate) struct Hold {
    pub(crate) expected: String,
    pub(crate) stops: ByteSet,
}

impl Hold {
    /// Expects `patterns` in turn, up to a name or its header's end, where the call is due. Without `stops`
    /// for what follows them, their last character is left for the parser to see.
    pub(crate) fn new(patterns: &[&str], stops: Option<ByteSet>) -> Self {
        let mut expected = String::new();
        let has_name = patterns.iter().any(|pattern| add(&mut expected, pattern));
        let stops = match (has_name, stops) {
            (false, Some(stops)) => stops,
            _ => {
                if !expected.ends_with('*') {
                    expected.pop();
                }
                let ends_with_word = expected.ends_with('*') && expected.pop().is_some();
                match ends_with_word {
                    true => ByteSet::WORD.complement(),
                    false => ByteSet::SPACE.complement(),
                }
            }
        };
        Self { expected, stops }
    }

    /// What comes before the first call's name.
    pub(crate) fn of_first_call(framing: &Framing) -> Self {
        Self::new(&[&framing.calls_open, &framing.call_open], None)
    }

    /// What comes between a call's arguments and the next call's name.
    pub(crate) fn of_next_call(framing: &Framing) -> Self {
        // Arguments in brackets of their own have been read up to and including the closing one.
        let close = match (
            &framing.arguments,
            framing.call_close.strip_prefix(['}', ')']),
        ) {
            (ArgumentStyle::Members(_), Some(after_bracket)) => after_bracket,
            _ => &framing.call_close,
        };
        Self::new(&[close, &framing.call_separator, &framing.call_open], None)
    }

    /// How much of the expected text is used up after `text`, if `used` was before it. `None` if
    /// the host would not have held `text`.
    pub(crate) fn follow(&self, used: usize, mut text: &[u8]) -> Option<usize> {
        let mut expected = &self.expected.as_bytes()[used..];
        loop {
            let same = common_prefix(expected, text);
            (expected, text) = (&expected[same..], &text[same..]);
            match (expected, text) {
                ([], _) | (_, []) => break,
                ([b'*', later @ ..], _) => {
                    text = text.trim_ascii_start();
                    text = &text[ByteSet::WORD.complement().distance(text)..];
                    if !text.is_empty() {
                        expected = later;
                    }
                }
                (_, [byte, rest @ ..]) if byte.is_ascii_whitespace() => text = rest,
                _ => return None,
            }
        }
        let used = self.expected.len() - expected.len();
        let is_held = self.stops.distance(text) == text.len();
        (is_held && self.expected.is_char_boundary(used)).then_some(used)
    }
}

/// Appends `pattern` without whitespace, and with `*` for each slot. True if it stopped at a name.
fn add(expected: &mut String, mut pattern: &str) -> bool {
    loop {
        let literal = pattern::head(pattern);
        expected.extend(literal.split_ascii_whitespace());
        let Some(slot) = Slot::at(&pattern.as_bytes()[literal.len()..]) else {
            return false;
        };
        let quote = if slot.quoted { "\"" } else { "" };
        match slot.kind {
            SlotKind::LineEnd => {}
            SlotKind::Name => {
                expected.extend([quote, "*"]);
                let after = &pattern[literal.len() + slot.length..];
                if let Some(header_end) = after.bytes().rposition(|byte| b">]".contains(&byte)) {
                    expected.push_str(quote);
                    add(expected, &after[..=header_end]);
                }
                return true;
            }
            _ => expected.extend([quote, "*", quote]),
        }
        pattern = &pattern[literal.len() + slot.length..];
    }
}
