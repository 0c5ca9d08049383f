//! JSON in running text that is data. Raw JSON inside it is no call.

use crate::byte_set::ByteSet;
use crate::reader::Reader;

#[derive(Clone, Copy, Default)]
pub(super) struct Data {
    /// A bracket at the position opens data.
    pub(super) is_next: bool,
    depth: usize,
    in_string: bool,
}

impl Data {
    pub(super) fn is_open(self) -> bool {
        self.depth > 0
    }

    /// The bytes that the nesting depends on.
    pub(super) fn stops(self) -> ByteSet {
        match (self.depth, self.in_string) {
            (0, _) => ByteSet::NONE,
            (_, true) => const { ByteSet::of(b"\"\\\n") },
            (_, false) => const { ByteSet::of(b"\"{}[]") },
        }
    }

    /// The state after `byte`, which was just passed as text, and any more that belong with it.
    pub(super) async fn after(mut self, byte: u8, reader: &Reader) -> Self {
        let in_data = std::mem::take(&mut self.is_next) || self.is_open();
        match byte {
            b'\\' if self.in_string => {
                if matches!(reader.peek().await, Ok(b'"' | b'\\')) {
                    reader.advance(1);
                }
            }
            // No JSON string holds a raw newline, so this was not data after all.
            b'\n' if self.in_string => self = Self::default(),
            b'"' if self.is_open() => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' if in_data => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self
    }
}
