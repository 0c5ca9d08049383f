//! Values inside other text: a held literal, and an object that is encoded as a string.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::string;
use super::syntax::Syntax;
use super::values::{read_members, read_value};
use crate::failure::{Failure, Reading};
use crate::json_text::scalar::to_json;
use crate::lexicon::Lexicon;
use crate::reader::Reader;
use crate::wit::FinishReason;
use crate::writer::Diversion;

/// A reader of text that is not the stream's input.
fn inner_reader() -> Reader {
    thread_local! {
        static NO_TAGS: Rc<Lexicon> = Rc::default();
    }
    let inner = Reader::new(NO_TAGS.with(Rc::clone), Rc::default(), String::new());
    inner.writer.borrow_mut().divert(Diversion::Inner);
    inner
}

/// Takes what an inner reader has written.
fn written(inner: &Reader) -> String {
    inner.reply.borrow_mut().clear();
    std::mem::take(&mut inner.writer.borrow_mut().diversions[0].1)
}

fn step<T>(reading: Pin<&mut impl Future<Output = T>>) -> Poll<T> {
    reading.poll(&mut Context::from_waker(Waker::noop()))
}

/// `text` as JSON, if all of it is one JSON value or Python literal.
pub fn literal(text: &str) -> Option<String> {
    let text = text.trim_ascii();
    if !text.starts_with(['{', '[', '(', '"', '\'']) {
        return to_json(text).map(String::from);
    }
    let inner = inner_reader();
    inner.input.append(text, std::iter::empty());
    inner.input.end.set(Some(FinishReason::Stop));
    let outcome = step(pin!(read_value(&inner, Syntax::JsonOrPython)));
    (outcome == Poll::Ready(Ok(())) && inner.available() == 0).then(|| written(&inner))
}

/// Reads a call's arguments and writes their members: an object, a string that holds one, null or `[]`.
#[inline(never)]
pub fn read_arguments(reader: &Reader, syntax: Syntax) -> Reading<'_> {
    Box::pin(async move {
        match reader.skip_space().await {
            Ok(b'{') => read_members(reader, syntax).await,
            Ok(b'"' | b'\'') => Box::pin(read_encoded_members(reader, syntax)).await,
            _ => {
                reader.note_expected_byte(b'{');
                reader.skip_tag(&["null", "None", "[ ]"]).await?;
                reader.mended("read null or `[]` as no arguments");
                Ok(())
            }
        }
    })
}

/// Reads a string that holds an object, and writes the object's members as they arrive.
async fn read_encoded_members(reader: &Reader, syntax: Syntax) -> Result<(), Failure> {
    let start = reader.position();
    let quote = string::open(reader, syntax).await?;
    let quote = quote.ok_or(Failure::Mismatch)?;
    let inner = inner_reader();
    let mut members = pin!(read_members(&inner, Syntax::Json));
    let mut is_blank = true;
    loop {
        let mut part = String::new();
        let has_ended = string::read_part(reader, syntax, quote, &mut part).await?;
        let first = part.trim_ascii_start().bytes().next();
        if is_blank && first.is_some_and(|first| first != b'{') {
            reader.rewind(start);
            reader.note_expected_byte(b'{');
            return Err(Failure::Mismatch);
        }
        is_blank &= first.is_none();
        if has_ended || !is_blank {
            let change = "decoded arguments that were written as a string";
            reader.writer.borrow_mut().note_mend(start, change.into());
        }
        if has_ended {
            return match is_blank {
                true => Ok(()),
                false => Err(reader.expected("the rest of the encoded arguments")),
            };
        } else if is_blank {
            continue;
        }
        inner.input.append(&part, std::iter::empty());
        let outcome = step(members.as_mut());
        // The input after the object's end, or after its fault, has not been read.
        if outcome.is_ready() {
            let read = inner.position().max(inner.input.furthest.get());
            let unread = match outcome {
                Poll::Ready(Ok(())) => inner.available(),
                _ => inner.input.length() - read,
            };
            reader.rewind(reader.position().saturating_sub(unread));
        }
        reader.write(&written(&inner));
        if let Poll::Ready(outcome) = outcome {
            outcome.map_err(|_| reader.expected("JSON inside the string"))?;
            let end = reader.position();
            if reader.expect(quote.first_byte()).await.is_err() {
                reader.rewind(end);
            }
            return Ok(());
        }
    }
}
