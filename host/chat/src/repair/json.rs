//! Follows the structure of a call's arguments, which the stream has checked to be the start of a
//! JSON object.

use std::ops::Range;

/// A point in the structure, in bytes from the start of the arguments.
pub(super) enum Token {
    /// A key, with its quotes.
    Key(Range<usize>),
    /// A value's first byte.
    Start(usize),
    /// The place after a value's last byte.
    End(usize),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Between,
    Key {
        start: usize,
    },
    String,
    Scalar,
}

/// Reads JSON that grows at its end.
#[derive(Default)]
pub(super) struct Lexer {
    offset: usize,
    state: State,
    /// The bracket that opened each array or object around the offset.
    brackets: Vec<u8>,
    expects_key: bool,
}

impl Lexer {
    /// How far it has read, which is never into an escape.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The next token, and the number of arrays and objects around it.
    pub fn next(&mut self, json: &str) -> Option<(Token, usize)> {
        loop {
            let at = self.offset;
            let byte = *json.as_bytes().get(at)?;
            let depth = self.brackets.len();
            let token = match (self.state, byte) {
                (State::Key { .. } | State::String, b'\\') => {
                    self.offset += escape_length(&json[at..])?;
                    continue;
                }
                (State::Key { start }, b'"') => {
                    (self.state, self.expects_key) = (State::Between, false);
                    Some((Token::Key(start..at + 1), depth))
                }
                (State::String, b'"') => {
                    self.state = State::Between;
                    Some((Token::End(at + 1), depth))
                }
                (State::Scalar, b',' | b'}' | b']' | ..=b' ') => {
                    self.state = State::Between;
                    return Some((Token::End(at), depth));
                }
                (State::Between, _) => self.read_between_values(byte),
                _ => None,
            };
            self.offset += 1;
            if token.is_some() {
                return token;
            }
        }
    }

    fn read_between_values(&mut self, byte: u8) -> Option<(Token, usize)> {
        let (at, depth) = (self.offset, self.brackets.len());
        match byte {
            b':' | ..=b' ' => return None,
            b',' => {
                self.expects_key = self.brackets.last() == Some(&b'{');
                return None;
            }
            b'"' if self.expects_key => {
                self.state = State::Key { start: at };
                return None;
            }
            b'}' | b']' => {
                self.brackets.pop();
                return Some((Token::End(at + 1), self.brackets.len()));
            }
            b'{' | b'[' => {
                self.brackets.push(byte);
                self.expects_key = byte == b'{';
            }
            b'"' => self.state = State::String,
            _ => self.state = State::Scalar,
        }
        Some((Token::Start(at), depth))
    }
}

/// The length of the escape that `text` starts with, if all of it is there.
fn escape_length(text: &str) -> Option<usize> {
    let length = if text.starts_with("\\u") { 6 } else { 2 };
    (text.len() >= length).then_some(length)
}

/// The characters of a string's inside, each with its offset. `\u` escapes are given as U+FFFD.
pub(super) fn characters(inside: &str) -> impl Iterator<Item = (usize, char)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (offset, &inside[offset..]);
        let first = rest.chars().next()?;
        if first != '\\' {
            offset += first.len_utf8();
            return Some((start, first));
        }
        offset += escape_length(rest)?;
        let character = match rest.as_bytes()[1] {
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            _ => char::REPLACEMENT_CHARACTER,
        };
        Some((start, character))
    })
}

/// The text that a string's inside stands for. One with a lone surrogate is left as it is.
pub(super) fn unescape(inside: &str) -> String {
    serde_json::from_str(&format!("\"{inside}\"")).unwrap_or_else(|_| inside.into())
}

/// The text of a key.
pub(super) fn key(json: &str, range: Range<usize>) -> String {
    unescape(&json[range.start + 1..range.end - 1])
}

/// The JSON Schema name of the type whose values start with `byte`.
pub(super) fn type_started_by(byte: u8) -> &'static str {
    match byte {
        b'"' => "string",
        b'{' => "object",
        b'[' => "array",
        b't' | b'f' => "boolean",
        b'n' => "null",
        _ => "number",
    }
}

/// One argument of a call.
pub(super) struct Member<'a> {
    pub key: String,
    /// As much of its JSON as there is.
    pub value: &'a str,
    pub is_whole: bool,
}

/// The arguments in `json`. A number or a literal at its very end counts as whole.
pub(super) fn members(json: &str) -> Vec<Member<'_>> {
    let (mut lexer, mut members, mut start) = (Lexer::default(), Vec::new(), 0);
    while let Some(token) = lexer.next(json) {
        match (token, members.last_mut()) {
            ((Token::Key(range), 1), _) => members.push(Member {
                key: key(json, range),
                value: "",
                is_whole: false,
            }),
            ((Token::Start(at), 1), Some(member)) => {
                start = at;
                member.value = &json[at..];
                member.is_whole = lexer.state == State::Scalar;
            }
            ((Token::End(end), 1), Some(member)) => {
                member.value = &json[start..end];
                member.is_whole = true;
            }
            _ => {}
        }
    }
    members
}

/// `json` with a space before each value and key but the first of its array or object, as models
/// write it.
pub(super) fn spaced(json: &str) -> String {
    let (mut lexer, mut text, mut copied) = (Lexer::default(), String::new(), 0);
    while let Some((token, _)) = lexer.next(json) {
        if let Token::Key(Range { start, .. }) | Token::Start(start) = token
            && json[..start].ends_with([',', ':'])
        {
            text.extend([&json[copied..start], " "]);
            copied = start;
        }
    }
    text + &json[copied..]
}
