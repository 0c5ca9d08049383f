//! What running text is inside of: a code fence, or JSON that is data. A form that also occurs as
//! prose or data is no call there.

use crate::{ByteSet, Reader};

pub(super) const FENCES: [&str; 2] = ["```", "~~~"];

#[derive(Default)]
pub(super) struct Context {
    /// The character and length of the open fence.
    fence: Option<(char, usize)>,
    data_is_next: bool,
    data_depth: usize,
    in_string: bool,
}

impl Context {
    pub(super) fn is_quoting(&self) -> bool {
        self.fence.is_some() || self.data_depth > 0
    }

    /// Says that a bracket at the position opens data.
    pub(super) fn expect_data(&mut self) {
        self.data_is_next = true;
    }

    /// The bytes that the nesting of data depends on.
    pub(super) fn stops(&self) -> &'static [u8] {
        match (self.data_depth, self.in_string) {
            (0, _) => b"",
            (_, true) => b"\"\\\n",
            (_, false) => b"\"{}[]",
        }
    }

    /// Passes the character at the position as text, and any more that belong with it.
    pub(super) async fn pass_text(&mut self, reader: &Reader) {
        let at_line_start = reader.prose(reader.channel()).at_line_start();
        let character = reader.advance_character().unwrap_or_default();
        reader.text();
        let in_data = std::mem::take(&mut self.data_is_next) || self.data_depth > 0;
        match character {
            '\\' if self.in_string => {
                if matches!(reader.peek().await, Ok(b'"' | b'\\')) {
                    reader.advance(1);
                }
            }
            // No JSON string holds a raw newline, so this was not data after all.
            '\n' if self.in_string => (self.data_depth, self.in_string) = (0, false),
            '"' if self.data_depth > 0 => self.in_string = !self.in_string,
            _ if self.in_string => {}
            '{' | '[' if in_data => self.data_depth += 1,
            '}' | ']' => self.data_depth = self.data_depth.saturating_sub(1),
            '`' => self.pass_fence(reader, character).await,
            '~' if at_line_start => self.pass_fence(reader, character).await,
            _ => {}
        }
    }

    async fn pass_fence(&mut self, reader: &Reader, mark: char) {
        let start = reader.position() - 1;
        while !reader.scan(&ByteSet::of(&[mark as u8]).complement()) {
            reader.text();
            if !reader.more().await {
                return;
            }
        }
        let length = reader.position() - start;
        let ends_word = reader
            .rest()
            .starts_with(|next: char| next.is_ascii_whitespace());
        match self.fence {
            None if length >= 3 => self.fence = Some((mark, length)),
            Some((open, least)) if open == mark && length >= least && ends_word => {
                self.fence = None
            }
            _ => {}
        }
    }
}
