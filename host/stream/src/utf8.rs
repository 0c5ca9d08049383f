//! Joins the parts of characters that are split across tokens.

/// Decodes UTF-8 that arrives in parts. What cannot be a character becomes U+FFFD, as in a
/// tokenizer's own decoding.
#[derive(Default)]
pub(crate) struct Utf8Decoder {
    /// The start of a character.
    partial: Vec<u8>,
}

impl Utf8Decoder {
    #[inline]
    pub fn is_between_characters(&self) -> bool {
        self.partial.is_empty()
    }

    pub fn decode(&mut self, bytes: &[u8], text: &mut String) {
        self.partial.extend_from_slice(bytes);
        let mut unfinished = 0;
        let mut chunks = self.partial.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            text.push_str(chunk.valid());
            match str::from_utf8(chunk.invalid()) {
                Ok(_) => {}
                Err(error) if error.error_len().is_none() && chunks.peek().is_none() => {
                    unfinished = chunk.invalid().len();
                }
                Err(_) => text.push(char::REPLACEMENT_CHARACTER),
            }
        }
        self.partial.drain(..self.partial.len() - unfinished);
    }

    /// Gives up on an unfinished character.
    pub fn flush(&mut self, text: &mut String) {
        if !self.partial.is_empty() {
            self.partial.clear();
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
}
