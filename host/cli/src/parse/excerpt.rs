//! Shows a place in the model's output: its line, with a caret under it.

use encoding_rs::{Decoder, UTF_8};
use unicode_width::UnicodeWidthStr;

/// How many characters of a long line are shown on each side of the place.
const CONTEXT_CHARACTERS: usize = 50;

/// The input so far.
pub struct Transcript {
    text: String,
    /// The offset of each line feed.
    line_ends: Vec<usize>,
    /// For tokens, which may hold a part of a character.
    decoder: Decoder,
}

impl Transcript {
    pub fn new() -> Self {
        Self {
            text: String::new(),
            line_ends: Vec::new(),
            decoder: UTF_8.new_decoder_without_bom_handling(),
        }
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        let start = self.text.len();
        let most = self.decoder.max_utf8_buffer_length(bytes.len());
        let mut decoded = String::with_capacity(most.unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut decoded, false);
        self.text.push_str(&decoded);
        let line_ends = decoded.match_indices('\n');
        self.line_ends.extend(line_ends.map(|(at, _)| start + at));
    }

    /// Two lines that are safe to print: the numbered line at `offset`, and a caret.
    pub fn excerpt(&self, offset: u64) -> String {
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        // The end of the input is shown after its last visible line.
        let last_line_end = self.text.strip_suffix('\n').unwrap_or(&self.text).len();
        let place = self.text.floor_char_boundary(offset.min(last_line_end));
        let line = self.line_ends.partition_point(|&end| end < place);
        let start = line
            .checked_sub(1)
            .map_or(0, |line| self.line_ends[line] + 1);
        let end = self.line_ends.get(line).copied().unwrap_or(self.text.len());

        let before = &self.text[start..place];
        let before = match before.char_indices().nth_back(CONTEXT_CHARACTERS) {
            Some((at, cut)) => format!("…{}", escaped(&before[at + cut.len_utf8()..])),
            None => escaped(before),
        };
        let after = &self.text[place..end];
        let after = after.strip_suffix('\r').unwrap_or(after);
        let after = match after.char_indices().nth(CONTEXT_CHARACTERS) {
            Some((at, _)) => format!("{}…", escaped(&after[..at])),
            None => escaped(after),
        };
        let number = (line + 1).to_string();
        let margin = " ".repeat(number.len());
        let indent = " ".repeat(before.width());
        format!("  {number} | {before}{after}\n  {margin} | {indent}^")
    }
}

/// Escapes what could command a terminal or reorder the line.
fn escaped(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
