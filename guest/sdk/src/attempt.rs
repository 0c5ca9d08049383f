//! Reading what may turn out not to be a call, and what becomes of a form that goes wrong.

use std::future::poll_fn;
use std::task::Poll;

use crate::byte_set::ByteSet;
use crate::failure::{Failure, Reading};
use crate::fault::{Fault, quote};
use crate::form::Form;
use crate::mend::{self, Verdict};
use crate::pattern::{self, usual};
use crate::reader::{Reader, Suspicion};
use crate::wit::{DiagnosticKind, FinishReason};
use crate::writer::{Sink, Stage};

/// How far after a marker the name of a tool shows that a call was meant.
const HEADER_BYTES: usize = 128;
/// How far after a call's arguments its closing tag is looked for.
const MAX_LEFTOVER_BYTES: usize = 1 << 20;

/// What came of an attempt to read calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// Nothing was settled.
    Missed,
    /// The form was read to its end.
    Whole,
    /// It broke off inside a call.
    Broken,
}

/// Reads `form` at the position. Goes back over whatever it does not settle.
pub async fn read(reader: &Reader, form: &Form<'_>) -> Outcome {
    let start = reader.position();
    if !reader.is_looking_ahead() {
        reader.input.start_form();
    }
    reader.writer.borrow_mut().calls_started = 0;
    let outcome = loop {
        if let Some(outcome) = read_once(reader, form, start).await {
            break outcome;
        }
    };
    reader.input.forget_form();
    let has_calls = {
        let writer = &mut *reader.writer.borrow_mut();
        if outcome == Outcome::Whole && !writer.mends.is_empty() {
            writer.report_mends(&mut reader.reply.borrow_mut(), usize::MAX);
        }
        writer.mends.clear();
        writer.diversions.clear();
        let is_text = matches!(writer.sink, Sink::Text);
        if !reader.is_looking_ahead() {
            writer.sink = Sink::Client;
        }
        writer.calls_started > 0 && !is_text
    };
    if has_calls && outcome == Outcome::Whole {
        while reader.skip_tag(&reader.lexicon.closers).await.is_ok() {
            reader.settle();
        }
    }
    outcome
}

/// `None` if the input was mended, and must be read again.
async fn read_once(reader: &Reader, form: &Form<'_>, start: usize) -> Option<Outcome> {
    reader.start_attempt(form.trust());
    let mut reading = form.grammar.read(reader);
    let result = loop {
        let suspicion = match until_suspicion(reader, &mut reading).await {
            Ok(result) => break result,
            Err(suspicion) => suspicion,
        };
        match search(reader, form, Some(suspicion)).await {
            Verdict::Mended(_) => return None,
            Verdict::Ambiguous => return Some(Box::pin(give_up(reader, Verdict::Ambiguous)).await),
            Verdict::Nothing => {}
        }
    };
    let is_closed =
        reader.stage() == Stage::NoCall && reader.attempt.missing_closer.get().is_empty();
    if result.is_ok() && is_closed {
        return Some(Outcome::Whole);
    }
    if result.is_err() && reader.input.settled.get() <= start && reader.stage() == Stage::NoCall {
        reader.rewind(start);
        return Some(Outcome::Missed);
    }
    Box::pin(conclude(reader, form, result)).await
}

/// Runs a grammar until it ends, or until it suspects a wrong delimiter.
fn until_suspicion(
    reader: &Reader,
    reading: &mut Reading<'_>,
) -> impl Future<Output = Result<Result<(), Failure>, Suspicion>> {
    poll_fn(move |context| match reading.as_mut().poll(context) {
        Poll::Ready(result) => Poll::Ready(Ok(result)),
        Poll::Pending => match reader.attempt.suspicion.take() {
            Some(suspicion) => Poll::Ready(Err(suspicion)),
            None => Poll::Pending,
        },
    })
}

async fn search(reader: &Reader, form: &Form<'_>, suspicion: Option<Suspicion>) -> Verdict {
    let settled = reader.input.settled.get();
    if suspicion != Some(Suspicion::Tag) && reader.tried_at.replace(settled) == settled {
        return Verdict::Nothing;
    }
    let verdict = Box::pin(mend::search(reader, &[form], suspicion)).await;
    if verdict != Verdict::Nothing {
        reader.tried_at.take();
    }
    verdict
}

/// Deals with a form that did not end with its closing tag.
async fn conclude(
    reader: &Reader,
    form: &Form<'_>,
    result: Result<(), Failure>,
) -> Option<Outcome> {
    let is_live = matches!(reader.writer.borrow().sink, Sink::Client);
    if reader.stage() == Stage::Open {
        if result == Err(Failure::Cut) {
            report_cut(reader);
            reader.settle_rest();
            reader.abandon_call();
            return Some(Outcome::Broken);
        }
        return match search(reader, form, None).await {
            Verdict::Mended(_) => None,
            verdict => Some(give_up(reader, verdict).await),
        };
    }
    if result.is_err() {
        reader.rewind(0);
    }
    let missing = reader.attempt.missing_closer.get();
    let is_unconfirmed = reader.stage() != Stage::NoCall;
    if is_live && reader.sees(&reader.lexicon.openers).await.is_ok() {
        if is_unconfirmed && !missing.is_empty() {
            reader.added_closer(usual(missing));
        }
    } else if is_live {
        let verdict = match !missing.is_empty() || reader.sees_leftover().await {
            true => search(reader, form, None).await,
            false => Verdict::Nothing,
        };
        match verdict {
            Verdict::Mended(_) => return None,
            _ if !is_unconfirmed => {}
            Verdict::Nothing if !has_lost_arguments(reader).await => {}
            _ => return Some(give_up(reader, verdict).await),
        }
    }
    reader.confirm_call();
    Some(Outcome::Whole)
}

/// Whether the text between a call's arguments and its closing tag, or else the end of the line,
/// is the rest of arguments that ended too early. Brackets alone there are settled, with the tag.
async fn has_lost_arguments(reader: &Reader) -> bool {
    let start = reader.position();
    let missing = reader.attempt.missing_closer.get();
    let has_tag = pattern::is_tag(usual(missing));
    if reader.sees(&["{", ", {"]).await.is_ok() {
        return false;
    }
    let line_end: &[u8] = if has_tag { b"" } else { b"\n" };
    let stops = reader.lexicon.tag_starts.bytes.and(line_end);
    let mut is_at_closer = false;
    while reader.skip_until(&stops).await.is_ok() && reader.position() - start < MAX_LEFTOVER_BYTES
    {
        if reader.next_byte() == Some(b'\n') {
            break;
        }
        is_at_closer = has_tag && reader.sees(missing).await.is_ok();
        if is_at_closer || reader.sees(&reader.lexicon.openers).await.is_ok() {
            break;
        }
        reader.advance_character();
    }
    let is_bounded = reader.position() - start < MAX_LEFTOVER_BYTES;
    let (is_lost, is_only_brackets) = reader.with_since(start, |leftover| {
        const BRACKETS: ByteSet = ByteSet::SPACE.and(b"}]),>");
        let leftover = leftover.trim_ascii();
        let inside = leftover
            .trim_end_matches(|last: char| last.is_ascii() && BRACKETS.contains(last as u8));
        let has_odd = |quote| inside.bytes().filter(|&byte| byte == quote).count() % 2 == 1;
        let is_cut_string = has_odd(b'"') || inside.ends_with('\'') && has_odd(b'\'');
        let has_members = inside.starts_with(',') && inside.contains([':', '=']);
        let is_closed = leftover.ends_with(['}', ']', ')']);
        (
            is_closed && (is_cut_string || has_members),
            inside.is_empty(),
        )
    });
    if is_at_closer && is_only_brackets && is_bounded {
        reader.mended("dropped stray brackets before the closing tag");
        reader.attempt.missing_closer.take();
        reader.close(missing).await;
        return false;
    }
    reader.rewind(start);
    if is_lost && is_bounded {
        reader.fault.clear();
        reader.expected("the end of the call after its arguments");
    } else if is_at_closer && is_bounded {
        let message =
            "text stands between the arguments and the closing tag; it is kept as content";
        reader.diagnose(DiagnosticKind::Other, message.into());
    }
    is_lost && is_bounded
}

/// The fault's offset, and what was expected and found there.
async fn explain(reader: &Reader) -> (usize, String) {
    let input = &reader.input;
    let offset = reader.fault.offset(reader.position());
    let offset = offset.max(input.settled.get());
    while input.length() < offset + Fault::CONTEXT_BYTES && reader.more().await {}
    (offset, reader.fault.describe(input, offset))
}

/// Ends the call as unreadable. What it has not settled is read again as something else.
async fn give_up(reader: &Reader, verdict: Verdict) -> Outcome {
    if matches!(reader.writer.borrow().sink, Sink::Client) {
        let (offset, fault) = explain(reader).await;
        let doubt = match verdict {
            Verdict::Ambiguous => "; it could be mended in more than one way",
            _ => "",
        };
        let message = ["the call cannot be read: ", &fault, doubt].concat();
        reader.diagnose_at(offset, DiagnosticKind::Unreadable, &message);
    }
    reader.rewind(0);
    reader.abandon_call();
    Outcome::Broken
}

fn report_cut(reader: &Reader) {
    if !matches!(reader.writer.borrow().sink, Sink::Client) {
        return;
    }
    let cause = match reader.input.end.get() {
        Some(FinishReason::Length) => "the token limit cut the call off: ",
        Some(FinishReason::StopString) => "a stop string cut the call off: ",
        Some(FinishReason::Abort) => "an abort cut the call off: ",
        Some(FinishReason::Stop) | None => "the turn ended inside the call: ",
    };
    let (input, fault) = (&reader.input, &reader.fault);
    if fault.reached.get() < input.length() {
        fault.clear();
    }
    let offset = fault.offset(input.length()).max(input.settled.get());
    let message = [cause, &fault.describe(input, offset)].concat();
    reader.diagnose_at(offset, DiagnosticKind::Other, &message);
}

/// Deals with a marker of `marker_bytes` at the position, after which each of `forms` has just
/// missed. The call is mended and read if it can be, and otherwise the marker is reported.
pub async fn recover(reader: &Reader, forms: &[&Form<'_>], marker_bytes: usize) -> Outcome {
    let start = reader.position();
    reader.need(marker_bytes + HEADER_BYTES).await;
    let end = reader.input.boundary(start + marker_bytes + HEADER_BYTES);
    let is_meant = reader.input.with_text(start + marker_bytes..end, |after| {
        after.trim_ascii_start().starts_with(['{', '[', '<', '"'])
            || reader
                .tools()
                .iter()
                .any(|tool| after.contains(tool.name()))
    });
    if is_meant {
        reader.input.start_form();
        if let Verdict::Mended(form) = mend::search(reader, forms, None).await {
            return read(reader, forms[form]).await;
        }
        reader.input.forget_form();
    }
    let (offset, fault) = explain(reader).await;
    let marker = reader.input.with_text(start..start + marker_bytes, quote);
    // A marker in prose is no broken call, and nothing should be done about it.
    let kind = match is_meant && reader.fault.reached.get() < reader.input.length() {
        true => DiagnosticKind::Unreadable,
        false => DiagnosticKind::Other,
    };
    reader.diagnose_at(
        offset,
        kind,
        &[&marker, " leads to no call: ", &fault].concat(),
    );
    Outcome::Missed
}
