//! Numbers, `true`, `false` and `null`.

use super::syntax::Syntax;
use crate::byte_set::ByteSet;
use crate::failure::Failure;
use crate::json_text::scalar::to_json;
use crate::reader::Reader;

const WORD_END: ByteSet = ByteSet::SPACE.and(b",:;={}[]()<\"'");

/// Reads a value that has no brackets or quotes.
pub(super) async fn read(reader: &Reader, syntax: Syntax) -> Result<(), Failure> {
    let start = reader.position();
    let ending = reader.skip_until(&WORD_END).await;
    if write(reader, syntax, start) {
        return Ok(());
    }
    match ending {
        Ok(()) => {
            // The fault may be anywhere in the word.
            let end = reader.position();
            reader.rewind(start);
            let failure = reader.expected("a value");
            reader.fault.reached.update(|reached| reached.max(end));
            Err(failure)
        }
        Err(cut) => {
            reader.add("\"");
            reader.write_since(start, true);
            Err(cut)
        }
    }
}

/// Writes the input from `start` to the position, if that is a scalar.
pub(super) fn write(reader: &Reader, syntax: Syntax, start: usize) -> bool {
    reader.with_since(start, |word| {
        let word = word.trim_ascii_end();
        let Some(json) = to_json(word) else {
            return false;
        };
        if json != word {
            syntax.note_slip(reader, "spelt a Python value as JSON");
        }
        reader.write(&json);
        true
    })
}
