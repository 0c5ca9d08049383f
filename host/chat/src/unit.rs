//! Output on its way to the parser.

use toolsift_api::Error;
use toolsift_stream::{Deltas, Stream};
use toolsift_template::{Model, Piece};

/// A piece of a generator's output.
#[derive(Clone, Copy)]
pub(crate) enum Unit<'a> {
    /// Text, which may start or end inside a character.
    Bytes(&'a [u8]),
    /// A token, whose id says more than its text.
    Token(u32),
}

impl<'a> Unit<'a> {
    pub fn push_to(self, parser: &'a mut Stream) -> Result<Deltas<'a>, Error> {
        Ok(match self {
            Self::Bytes(bytes) => parser.push_bytes(bytes)?,
            Self::Token(id) => parser.push_token(id)?,
        })
    }
}

/// Gives `read` output that was written into a prompt, as if the model had generated it.
pub(crate) fn read_prefill(
    prefill: &str,
    model: &Model,
    reads_ids: bool,
    mut read: impl FnMut(Unit) -> Result<(), Error>,
) -> Result<(), Error> {
    if prefill.is_empty() {
        return Ok(());
    }
    for text in model.guard().cut(prefill).pieces {
        let pieces = match reads_ids {
            true => model.control_tokens().split(&text),
            false => vec![Piece::Text(&text)],
        };
        for piece in pieces {
            read(match piece {
                Piece::Text(text) => Unit::Bytes(text.as_bytes()),
                Piece::Token(id) => Unit::Token(id),
            })?;
        }
    }
    Ok(())
}
