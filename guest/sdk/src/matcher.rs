//! Patterns compiled for a stream's marker tokens, and matching them.

use std::ops::Range;

use crate::byte_set::ByteSet;
use crate::bytes::starts_with;
use crate::excerpt::Excerpt;
use crate::pattern::{self, MAX_TAG_BYTES, Slot, SlotKind};
use crate::tokens::{Quirks, Tokens};

const WORD_END: ByteSet = ByteSet::SPACE.and(b"<>[]{}()\"'=,;\\|`");

/// What the input may have before a run of literal text.
#[derive(Clone, Copy, PartialEq)]
enum Before {
    Nothing,
    Space,
    /// The `:1a2b` of `<tool_call:1a2b>`.
    Suffix,
}

enum Step {
    Literal {
        text: &'static [u8],
        before: Before,
        is_token: bool,
    },
    Word {
        slot: Slot,
        /// What ends it when it has no quotes.
        end: ByteSet,
    },
    LineEnd,
}

/// A compiled pattern.
pub(crate) struct Matcher {
    source: &'static str,
    /// Each step, and where it starts in `source`.
    steps: Vec<(Step, usize)>,
    /// How many steps come before the first slot. All of them, if a slot comes first.
    head_steps: usize,
    quirks: Quirks,
}

/// The input to match: `excerpt` from `start` on.
pub(crate) struct Subject<'a> {
    pub(crate) excerpt: &'a Excerpt,
    pub(crate) start: usize,
    pub(crate) has_ended: bool,
}

/// How far a match got, in bytes from its start.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) read: usize,
    pub(crate) name: Range<usize>,
    pub(crate) detail: Range<usize>,
    /// The part of the pattern that did not match, and where in the input it was due.
    pub(crate) expected: &'static str,
    pub(crate) due: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Miss {
    Differs,
    RanOut,
}

impl Matcher {
    pub(crate) fn new(pattern: &'static str, tokens: &Tokens) -> Self {
        let source = pattern::trimmed(pattern);
        let bytes = source.as_bytes();
        let mut steps: Vec<(Step, usize)> = Vec::new();
        let (mut index, mut token_end, mut after_gap) = (0, 0, false);
        while let Some(&byte) = bytes.get(index) {
            if byte.is_ascii_whitespace() {
                (index, after_gap) = (index + 1, true);
                continue;
            }
            if let Some(slot) = Slot::at(&bytes[index..]) {
                steps.push((Step::slot(slot, bytes.get(index + slot.length)), index));
                (index, after_gap) = (index + slot.length, true);
                continue;
            }
            let before = match (&bytes[..index], byte) {
                ([_, ..], b'=') | ([.., b'>'], b'<') => Before::Space,
                _ if after_gap => Before::Space,
                (_, b'>') if tokens.quirks.tag_suffixes => Before::Suffix,
                _ => Before::Nothing,
            };
            let token = tokens.starting(&bytes[index..]);
            let token = token.filter(|_| index >= token_end);
            token_end = token.map_or(token_end, |length| index + length);
            match (steps.last_mut(), before, token) {
                (Some((Step::Literal { text, .. }, start)), Before::Nothing, None) => {
                    *text = &bytes[*start..=index];
                }
                _ => {
                    let literal = Step::Literal {
                        text: &bytes[index..=index],
                        before,
                        is_token: token.is_some(),
                    };
                    steps.push((literal, index));
                }
            }
            (index, after_gap) = (index + 1, false);
        }
        let is_literal = |(step, _): &&(Step, usize)| matches!(step, Step::Literal { .. });
        let head_steps = match steps.iter().take_while(is_literal).count() {
            0 => steps.len(),
            literals => literals,
        };
        Self {
            source,
            steps,
            head_steps,
            quirks: tokens.quirks,
        }
    }

    /// Matches the whole pattern, or only the text before its first slot.
    pub(crate) fn run(
        &self,
        subject: &Subject<'_>,
        head_only: bool,
        progress: &mut Progress,
    ) -> Result<(), Miss> {
        let rest = &subject.excerpt.text.as_bytes()[subject.start..];
        let text = &rest[..rest.len().min(MAX_TAG_BYTES)];
        let count = if head_only {
            self.head_steps
        } else {
            self.steps.len()
        };
        for (number, (step, index)) in self.steps[..count].iter().enumerate() {
            let outcome = match step {
                Step::Literal {
                    text: literal,
                    before,
                    is_token,
                } => {
                    if text.get(progress.read) != literal.first() {
                        self.skip(*before, text, &mut progress.read);
                    }
                    progress.due = progress.read;
                    let lacks_token = *is_token
                        && progress.read < text.len()
                        && !subject.excerpt.is_token_at(subject.start + progress.read);
                    match lacks_token {
                        true => Err(Miss::Differs),
                        false => literal_text(literal, text, &mut progress.read),
                    }
                }
                Step::Word { slot, end } => {
                    self.skip(Before::Space, text, &mut progress.read);
                    let may_end_input = number + 1 == count && subject.has_ended;
                    word(*slot, end, text, may_end_input, progress)
                }
                Step::LineEnd => line_end(text, progress),
            };
            if let Err(miss) = outcome {
                progress.expected = self.source.get(*index..).unwrap_or(self.source);
                let is_too_long = text.len() == MAX_TAG_BYTES;
                return Err(if is_too_long { Miss::Differs } else { miss });
            }
        }
        match progress.read {
            MAX_TAG_BYTES => Err(Miss::Differs),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn skip(&self, what: Before, text: &[u8], read: &mut usize) {
        match (what, &text[*read..]) {
            (Before::Nothing, _) | (Before::Space, [b'!'..=b'[' | b']'.., ..]) => {}
            (Before::Space, [b' ', b'a'..=b'z', ..]) => *read += 1,
            (_, rest) => *read += self.gap(what, rest),
        }
    }

    #[inline(never)]
    fn gap(&self, what: Before, rest: &[u8]) -> usize {
        match (what, rest) {
            (Before::Space, [..=b' ' | b'\\', ..]) => match self.quirks.gap(rest) {
                (gap, false) => gap,
                (_, true) => rest.len(),
            },
            (Before::Suffix, [b':', ..]) => WORD_END.distance(rest),
            _ => 0,
        }
    }
}

impl Step {
    /// The step for `slot`, after which the pattern has the byte `next`.
    fn slot(slot: Slot, next: Option<&u8>) -> Self {
        let end = match (slot.kind, next) {
            (SlotKind::LineEnd, _) => return Self::LineEnd,
            _ if slot.quoted => WORD_END,
            (SlotKind::Key, Some(&next)) | (SlotKind::Name, Some(&next @ b'>')) => {
                ByteSet::of(&[next, b'\n', b'<'])
            }
            // A mark that a name may hold, such as the `:` of `{name}:`, ends it here.
            (_, Some(&next)) if next.is_ascii_punctuation() => WORD_END.and(&[next]),
            _ => WORD_END,
        };
        Self::Word { slot, end }
    }
}

fn literal_text(literal: &[u8], text: &[u8], read: &mut usize) -> Result<(), Miss> {
    let rest = &text[*read..];
    if starts_with(rest, literal) {
        *read += literal.len();
        return Ok(());
    }
    let same = common_prefix(literal, rest);
    *read += same;
    if same == rest.len() {
        Err(Miss::RanOut)
    } else {
        Err(Miss::Differs)
    }
}

/// How many bytes the two start with in common. It compares eight at a time.
pub(crate) fn common_prefix(mut one: &[u8], mut other: &[u8]) -> usize {
    let mut length = 0;
    while let (Some((left, one_rest)), Some((right, other_rest))) =
        (one.split_first_chunk(), other.split_first_chunk())
    {
        let difference = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        (one, other, length) = (one_rest, other_rest, length + 8);
    }
    let pairs = one.iter().zip(other);
    length + pairs.take_while(|(left, right)| left == right).count()
}

fn line_end(text: &[u8], progress: &mut Progress) -> Result<(), Miss> {
    const NOT_PADDING: ByteSet = ByteSet::of(b" \r").complement();
    progress.read += NOT_PADDING.distance(&text[progress.read..]);
    progress.due = progress.read;
    match text.get(progress.read) {
        Some(b'\n') => Ok(()),
        Some(_) => Err(Miss::Differs),
        None => Err(Miss::RanOut),
    }
}

fn word(
    slot: Slot,
    end: &ByteSet,
    text: &[u8],
    may_end_input: bool,
    progress: &mut Progress,
) -> Result<(), Miss> {
    progress.due = progress.read;
    let first = *text.get(progress.read).ok_or(Miss::RanOut)?;
    let quote = Some(first).filter(|byte| slot.quoted && matches!(byte, b'"' | b'\''));
    let start = progress.read + usize::from(quote.is_some());
    let rest = &text[start..];
    // Punctuation such as `...` stands for a name in prose, but never starts one.
    let is_punctuation = |&first: &u8| first.is_ascii_punctuation() && first != b'_';
    let repeats_tag_end = slot.kind == SlotKind::Key && first == b'>';
    if repeats_tag_end || slot.kind == SlotKind::Name && rest.first().is_some_and(is_punctuation) {
        return Err(Miss::Differs);
    }
    let length = match quote {
        Some(quote) => ByteSet::of(&[quote, b'\n']).distance(rest),
        None => end.distance(rest),
    };
    progress.read = start + length;
    let next = rest.get(length).copied();
    if next.is_none() && !may_end_input {
        return Err(Miss::RanOut);
    }
    if length == 0 || quote.is_some() && next != quote {
        return Err(Miss::Differs);
    }
    match slot.kind {
        SlotKind::Name | SlotKind::Key => progress.name = start..progress.read,
        SlotKind::Detail => progress.detail = start..progress.read,
        SlotKind::Index | SlotKind::LineEnd => {}
    }
    progress.read += usize::from(quote.is_some());
    Ok(())
}
