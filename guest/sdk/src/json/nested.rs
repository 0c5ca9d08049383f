//! Values inside other text: a held literal, and an object that is encoded as a string.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use super::{Syntax, read_members, read_value, scalar, string};
use crate::wit::{EventKind, FinishReason};
use crate::{Failure, Reader};

/// A reader of all of `text`, which is not the stream's input.
fn whole_reader(text: &str) -> Reader {
    let inner = Reader::default();
    inner.input.borrow_mut().append(text.to_owned());
    inner.input.borrow_mut().end = Some(FinishReason::Stop);
    inner
}

/// Takes what an inner reader has written, which always runs on as one event.
fn written(inner: &Reader) -> String {
    match inner.events.borrow_mut().list.pop().map(|event| event.kind) {
        Some(EventKind::Arguments(json)) => json,
        _ => String::new(),
    }
}

fn step<T>(reading: Pin<&mut impl Future<Output = T>>) -> Poll<T> {
    reading.poll(&mut Context::from_waker(Waker::noop()))
}

/// `text` as JSON, if all of it is one JSON value or Python literal.
pub fn literal(text: &str) -> Option<String> {
    let text = text.trim_ascii();
    if !text.starts_with(['{', '[', '(', '"', '\'']) {
        return scalar::to_json(text).map(String::from);
    }
    let inner = whole_reader(text);
    let outcome = step(pin!(read_value(&inner, Syntax::JsonOrPython)));
    (outcome == Poll::Ready(Ok(())) && inner.rest().is_empty()).then(|| written(&inner))
}

/// The text of a JSON string.
pub(super) fn decode(json: &str) -> Option<String> {
    match step(pin!(string::read_text(&whole_reader(json), Syntax::Json))) {
        Poll::Ready(text) => text.ok(),
        Poll::Pending => None,
    }
}

/// Reads a string that holds an object, and writes the object's members as they arrive.
pub(super) async fn read_encoded_members(reader: &Reader, syntax: Syntax) -> Result<(), Failure> {
    reader.skip_space().await?;
    let quote = string::open(reader, syntax)
        .await?
        .ok_or(Failure::Mismatch)?;
    reader.mended("arguments encoded as a string");
    let inner = Reader::default();
    let mut members = pin!(read_members(&inner, Syntax::Json));
    let mut is_blank = true;
    loop {
        let mut part = String::new();
        if string::read_part(reader, syntax, quote, &mut part).await? {
            return is_blank.then_some(()).ok_or(Failure::Mismatch);
        }
        is_blank &= part.trim_ascii().is_empty();
        inner.input.borrow_mut().compact();
        inner.input.borrow_mut().append(part);
        let outcome = step(members.as_mut());
        // The input after the object's end, or after its fault, has not been read.
        if outcome.is_ready() {
            reader.rewind(reader.position().saturating_sub(inner.rest().len()));
        }
        reader.write(&written(&inner));
        if let Poll::Ready(outcome) = outcome {
            outcome?;
            let end = reader.position();
            if reader.expect(quote.first_byte()).await.is_err() {
                reader.rewind(end);
            }
            return Ok(());
        }
    }
}
