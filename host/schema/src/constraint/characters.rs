//! The ways to write one character of a string, as it is or inside JSON.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use crate::branch::Count;
use crate::grammar::{ANY_CHARACTER, EMPTY, Grammar, RuleId};

/// A class with more ranges, such as `\p{L}`, has no `\u` escapes beyond ASCII.
const MAX_ESCAPED_RANGES: usize = 16;

const SHORT_ESCAPES: [(char, char); 8] = [
    ('"', '"'),
    ('/', '/'),
    ('\\', '\\'),
    ('\x08', 'b'),
    ('\x0c', 'f'),
    ('\n', 'n'),
    ('\r', 'r'),
    ('\t', 't'),
];

/// How a format writes the characters of a string.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Spelling {
    Raw,
    Json,
}

pub(super) fn class_of(ranges: impl IntoIterator<Item = (char, char)>) -> ClassUnicode {
    let ranges = ranges.into_iter();
    ClassUnicode::new(ranges.map(|(first, last)| ClassUnicodeRange::new(first, last)))
}

/// Every character but these.
pub(super) fn all_but(characters: impl IntoIterator<Item = char>) -> ClassUnicode {
    let mut class = class_of(characters.into_iter().map(|one| (one, one)));
    class.negate();
    class
}

fn within(class: &ClassUnicode, first: char, last: char) -> ClassUnicode {
    let mut part = class_of([(first, last)]);
    part.intersect(class);
    part
}

impl Spelling {
    pub(super) fn any_character(self, grammar: &mut Grammar) -> RuleId {
        match self {
            Self::Raw => ANY_CHARACTER,
            Self::Json => self.character(grammar, &all_but([])),
        }
    }

    /// One character of `class`. No spelling of another character matches.
    pub(super) fn character(self, grammar: &mut Grammar, class: &ClassUnicode) -> RuleId {
        let mut plain = class.clone();
        if self == Self::Json {
            plain.difference(&class_of([('\0', '\x1f'), ('"', '"'), ('\\', '\\')]));
        }
        let ranges = plain.iter().map(|range| (range.start(), range.end()));
        let plain = grammar.class(ranges.collect::<Vec<_>>());
        if self == Self::Raw {
            return plain;
        }
        let (backslash, escape) = (grammar.text("\\"), escape(grammar, class));
        let escaped = grammar.sequence([backslash, escape]);
        grammar.choice([plain, escaped])
    }
}

/// What follows the backslash in the escapes of `class`.
fn escape(grammar: &mut Grammar, class: &ClassUnicode) -> RuleId {
    let has = |one: char| !within(class, one, one).ranges().is_empty();
    let short = SHORT_ESCAPES.iter().filter(|(meant, _)| has(*meant));
    let short = class_of(short.map(|&(_, letter)| (letter, letter)));
    let short = Spelling::Raw.character(grammar, &short);

    // Printable ASCII is escaped only where any character will do.
    let ascii_end = if *class == all_but([]) {
        '\x7f'
    } else {
        '\x1f'
    };
    let mut parts = vec![within(class, '\0', ascii_end)];
    if class.ranges().len() <= MAX_ESCAPED_RANGES {
        parts.push(within(class, '\u{80}', '\u{d7ff}'));
        parts.push(within(class, '\u{e000}', '\u{ffff}'));
    }
    let mut codes = Vec::new();
    for range in parts.iter().flat_map(ClassUnicode::iter) {
        codes.push(hexadecimal(
            grammar,
            range.start().into(),
            range.end().into(),
            4,
        ));
    }
    let supplementary = class_of([('\u{10000}', char::MAX)]);
    if within(class, '\u{10000}', char::MAX) == supplementary {
        let pair = [
            hexadecimal(grammar, 0xd800, 0xdbff, 4),
            grammar.text("\\u"),
            hexadecimal(grammar, 0xdc00, 0xdfff, 4),
        ];
        codes.push(grammar.sequence(pair));
    }
    let long = [grammar.text("u"), grammar.choice(codes)];
    let long = grammar.sequence(long);
    grammar.choice([short, long])
}

/// The numbers from `low` to `high`, with this many hexadecimal digits.
fn hexadecimal(grammar: &mut Grammar, low: u32, high: u32, digits: u32) -> RuleId {
    if digits == 0 {
        return EMPTY;
    }
    let unit = 16_u32.pow(digits - 1);
    let (first, last) = (low / unit, high / unit);
    let mut partial = |digit: u32, low: u32, high: u32| {
        let parts = [
            hexadecimal_digit(grammar, digit, digit),
            hexadecimal(grammar, low, high, digits - 1),
        ];
        grammar.sequence(parts)
    };
    if first == last {
        return partial(first, low % unit, high % unit);
    }
    // A leading digit that the range covers only in part has a rule of its own.
    let (mut options, mut whole) = (Vec::new(), (first, last));
    if !low.is_multiple_of(unit) {
        options.push(partial(first, low % unit, unit - 1));
        whole.0 += 1;
    }
    if high % unit != unit - 1 {
        options.push(partial(last, 0, high % unit));
        whole.1 -= 1;
    }
    let any = hexadecimal_digit(grammar, 0, 15);
    let rest = u64::from(digits - 1);
    let parts = [
        hexadecimal_digit(grammar, whole.0, whole.1),
        grammar.repeat(any, Count::between(rest, rest)),
    ];
    options.push(grammar.sequence(parts));
    grammar.choice(options)
}

fn hexadecimal_digit(grammar: &mut Grammar, low: u32, high: u32) -> RuleId {
    let digits = (low..=high).filter_map(|digit| char::from_digit(digit, 16));
    let both_cases = digits.flat_map(|digit| [digit, digit.to_ascii_uppercase()]);
    Spelling::Raw.character(grammar, &class_of(both_cases.map(|one| (one, one))))
}
