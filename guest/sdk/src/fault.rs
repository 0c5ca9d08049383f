//! The furthest place at which the input was not what a grammar wanted.

use std::cell::Cell;

use crate::input::Input;

/// The most alternatives, and the most input, that a message quotes.
const MAX_EXPECTED: usize = 3;
const QUOTED_BYTES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expected {
    /// The rest of a pattern.
    Text(&'static str),
    /// Something in words, such as "a value".
    Kind(&'static str),
}

#[derive(Clone, Default)]
pub(crate) struct Fault {
    /// The offset of the first byte that did not fit, and that of the tag which it is in.
    pub(crate) reached: Cell<usize>,
    due: Cell<usize>,
    expected: [Cell<Option<Expected>>; MAX_EXPECTED],
    count: Cell<usize>,
}

impl Fault {
    pub(crate) fn clear(&self) {
        self.reached.set(0);
    }

    /// Forgets what was noted since `earlier` was cloned.
    pub(crate) fn restore(&self, earlier: &Self) {
        self.reached.swap(&earlier.reached);
        self.due.swap(&earlier.due);
        self.count.swap(&earlier.count);
        for (own, old) in self.expected.iter().zip(&earlier.expected) {
            own.swap(old);
        }
    }

    #[inline]
    pub(crate) fn note(&self, reached: usize, due: usize, expected: Expected) {
        if reached > self.reached.get() {
            self.reached.set(reached);
            self.due.set(due);
            self.count.set(0);
        }
        if let Some(free) = self.expected.get(self.count.get())
            && reached == self.reached.get()
            && due == self.due.get()
        {
            free.set(Some(expected));
            self.count.set(self.count.get() + 1);
        }
    }

    /// Where the fault is. A grammar that noted none failed at `position`.
    pub(crate) fn offset(&self, position: usize) -> usize {
        match self.reached.get() {
            0 => position,
            _ => self.due.get(),
        }
    }

    /// How much input after [`offset`](Self::offset) must have arrived for [`describe`](Self::describe).
    pub(crate) const CONTEXT_BYTES: usize = QUOTED_BYTES;

    /// What was expected at `offset`, and what was found there.
    pub(crate) fn describe(&self, input: &Input, offset: usize) -> String {
        let mut wanted: Vec<String> = Vec::new();
        let count = if self.reached.get() == 0 {
            0
        } else {
            self.count.get()
        };
        for expected in self.expected[..count].iter().filter_map(Cell::get) {
            let words = match expected {
                Expected::Text(pattern) => quote(first_part(pattern)),
                Expected::Kind(kind) => kind.into(),
            };
            if !wanted.contains(&words) {
                wanted.push(words);
            }
        }
        if wanted.is_empty() {
            wanted.push("the rest of the call".into());
        }
        let end = input.boundary(offset + QUOTED_BYTES);
        let found = input.with_text(offset..end, |found| match found {
            "" => "the end of the output".into(),
            _ => quote(found),
        });
        ["expected ", &wanted.join(" or "), ", found ", &found].concat()
    }
}

/// A pattern up to the end of its first tag.
fn first_part(pattern: &str) -> &str {
    let end = pattern.bytes().position(|byte| byte == b'>');
    pattern[..end.map_or(pattern.len(), |end| end + 1)].trim_ascii()
}

/// `text` in backticks, on one line.
pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from("`");
    for character in text.chars() {
        match character {
            '\n' => quoted.push_str("\\n"),
            _ if character.is_ascii_control() => quoted.push(' '),
            _ => quoted.push(character),
        }
    }
    quoted + "`"
}
