//! Regular expressions that can answer "not enough input yet", and that know marker tokens.

mod search;
mod syntax;

use std::ops::RangeInclusive;

pub use search::Found;
use syntax::Compiler;
use toolsift_sdk::ByteSet;

#[derive(Clone, PartialEq)]
struct Class {
    is_negated: bool,
    ranges: Vec<RangeInclusive<char>>,
    /// Letters of `KINDS`.
    kinds: Vec<char>,
}

impl Class {
    const KINDS: [char; 6] = ['d', 's', 'w', 'D', 'S', 'W'];
    const ANY: Self = Self {
        is_negated: true,
        ranges: Vec::new(),
        kinds: Vec::new(),
    };

    fn kind(letter: char) -> Self {
        Self {
            is_negated: false,
            kinds: vec![letter],
            ..Self::ANY
        }
    }

    fn contains(&self, character: char) -> bool {
        let is_of_kind = |kind: &char| {
            kind.is_ascii_lowercase()
                == match kind {
                    'd' | 'D' => character.is_ascii_digit(),
                    's' | 'S' => character.is_ascii_whitespace(),
                    _ => is_word(character),
                }
        };
        let is_listed = self.ranges.iter().any(|range| range.contains(&character));
        self.is_negated != (is_listed || self.kinds.iter().any(is_of_kind))
    }
}

fn is_word(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

/// Jumps are relative, so programs join by concatenation. Running off the end is a match.
type Program = Vec<Step>;

#[derive(Clone, PartialEq)]
enum Step {
    Character(char),
    Class(Class),
    /// Goes to the first, and to the second if that fails.
    Fork(isize, isize),
    Jump(isize),
    Open(usize),
    Close(usize),
    /// The text of an earlier group.
    Repeat(usize),
    /// A program that must, or must not, match here.
    Ahead(bool, Program),
    Start,
    End,
    Boundary,
}

#[derive(Clone)]
pub struct Regex {
    pub source: String,
    program: Program,
    groups: Vec<String>,
    /// It began with `\s*`, which is left to whoever holds back whitespace.
    pub follows_space: bool,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let mut compiler = Compiler::new(pattern);
        let program = compiler.compile();
        let program =
            program.map_err(|problem| format!("the pattern `{pattern}` has {problem}"))?;
        Ok(Self {
            source: pattern.into(),
            ..Self::of(&program, &compiler.groups)
        })
    }

    fn of(program: &[Step], groups: &[String]) -> Self {
        let space = [
            Step::Fork(1, 3),
            Step::Class(Class::kind('s')),
            Step::Jump(-2),
        ];
        let rest = program.strip_prefix(&space);
        Self {
            source: String::new(),
            program: rest.unwrap_or(program).to_vec(),
            groups: groups.to_vec(),
            follows_space: rest.is_some(),
        }
    }

    /// A pattern that matches just `text`.
    pub fn escape(text: &str) -> String {
        let escaped = text.chars().map(|character| {
            [
                character.is_ascii_punctuation().then_some('\\'),
                Some(character),
            ]
        });
        escaped.flatten().flatten().collect()
    }

    pub fn group(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|group| group == name)
    }

    /// The parts before and after a group that must take part. A group of the form `[...]*` also
    /// ends where its class does.
    pub fn around(&self, group: usize) -> Option<(Self, Self)> {
        let open = self
            .program
            .iter()
            .position(|step| *step == Step::Open(group))?;
        let close = self
            .program
            .iter()
            .position(|step| *step == Step::Close(group))?;
        let skips = |(at, step): (usize, &Step)| match *step {
            Step::Fork(first, second) => at as isize + first.max(second) > open as isize,
            Step::Jump(by) => at as isize + by > open as isize,
            _ => false,
        };
        let mut after = self.program[close + 1..].to_vec();
        if let [.., Step::Fork(1, 3), class @ Step::Class(_), Step::Jump(-2)] =
            &self.program[..close]
            && *class != Step::Class(Class::ANY)
        {
            after.insert(0, Step::Ahead(false, vec![class.clone()]));
        }
        let (before, after) = (
            Self::of(&self.program[..open], &self.groups),
            Self::of(&after, &self.groups),
        );
        (!self.program[..open].iter().enumerate().any(skips)).then_some((before, after))
    }

    /// Its runs of literal text, a line for each.
    pub fn literals(&self) -> String {
        fn lines(program: &[Step]) -> String {
            let text = |step: &Step| match step {
                Step::Character(character) => character.to_string(),
                Step::Ahead(_, program) => format!("\n{}\n", lines(program)),
                _ => "\n".into(),
            };
            program.iter().map(text).collect()
        }
        lines(&self.program) + "\n"
    }

    /// `set`, and the bytes that a match can start with, other than at the input's start or end.
    pub fn and_starts(&self, set: ByteSet) -> ByteSet {
        and_starts(&self.program, set)
    }
}

fn and_starts(program: &[Step], mut set: ByteSet) -> ByteSet {
    let (mut places, mut seen) = (vec![0], vec![false; program.len() + 1]);
    while let Some(at) = places.pop() {
        if std::mem::replace(&mut seen[at], true) {
            continue;
        }
        match program.get(at).unwrap_or(&Step::Class(Class::ANY)) {
            Step::Character(character) => set = set.and(&character.to_string().as_bytes()[..1]),
            Step::Class(class) => {
                let bytes = (0..0x80).filter(|&byte| class.contains(char::from(byte)));
                set = set.and(&bytes.chain(0xc0..=0xff).collect::<Vec<u8>>());
            }
            Step::Fork(first, second) => {
                places.extend([first, second].map(|by| at.wrapping_add_signed(*by)))
            }
            Step::Jump(by) => places.push(at.wrapping_add_signed(*by)),
            Step::Ahead(true, ahead) => set = and_starts(ahead, set),
            Step::Start | Step::End => {}
            _ => places.push(at + 1),
        }
    }
    set
}
