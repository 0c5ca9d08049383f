//! Calls inside a wrapper.

use super::form::{Grammar, Markers};
use crate::failure::{Failure, Reading};
use crate::pattern::{self, Patterns, usual};
use crate::reader::{Reader, Trust};
use crate::setters::setters;
use crate::wit::Framing;

/// The most tags in a row that are dropped as meaningless.
const MAX_STRAY_TAGS: usize = 4;

/// An opening marker, one or more calls, and a closing marker. Either marker may be absent.
#[derive(Clone, Copy)]
pub struct Section {
    open: Patterns,
    close: Patterns,
    /// It ends with a tag, and not with a bracket or nothing.
    has_closing_tag: bool,
    bodies: &'static [&'static dyn Grammar],
    separators: Patterns,
    between: Option<&'static str>,
    wraps_each_call: bool,
    parallel: bool,
}

impl Section {
    /// A wrapper that the model writes once around all calls. A call is read by the first of
    /// `bodies` that fits.
    pub const fn all(
        open: Patterns,
        close: Patterns,
        bodies: &'static [&'static dyn Grammar],
    ) -> Self {
        pattern::check(open, None);
        pattern::check(close, None);
        let separators: Patterns = if close.is_empty() { &[] } else { &[","] };
        Self {
            open,
            close,
            has_closing_tag: pattern::is_tag(usual(close)),
            bodies,
            separators,
            between: None,
            wraps_each_call: false,
            parallel: true,
        }
    }

    /// A wrapper that the model writes around each call.
    pub const fn each(
        open: Patterns,
        close: Patterns,
        bodies: &'static [&'static dyn Grammar],
    ) -> Self {
        Self {
            wraps_each_call: true,
            ..Self::all(open, close, bodies)
        }
    }

    setters! {
        /// Sets the marks that may stand between two calls. With a closing marker the default is a comma.
        separators(separators: Patterns) => separators = separators;
        /// Sets what the model usually writes between two calls.
        between(between: &'static str) => between = Some(between);
        /// Says that the model writes one call a turn.
        single() => parallel = false;
    }

    async fn read_calls(&self, reader: &Reader) -> Result<(), Failure> {
        let has_call = self.read_call(reader).await?
            || Box::pin(self.read_after_strays(reader, false)).await? == Some(Next::Call);
        if !has_call {
            return Err(Failure::Mismatch);
        }
        while !reader.close(self.close).await {
            let end = reader.position();
            let is_separated = reader.skip_tag(self.separators).await.is_ok();
            if is_separated && reader.close(self.close).await {
                break;
            }
            let may_go_on = is_separated || !self.close.is_empty();
            if may_go_on && self.read_call(reader).await? {
                continue;
            }
            reader.rewind(end);
            if !self.has_closing_tag
                || Box::pin(self.read_after_strays(reader, true))
                    .await?
                    .is_none()
            {
                reader.missed_closer(self.close);
                break;
            }
        }
        Ok(())
    }

    async fn read_call(&self, reader: &Reader) -> Result<bool, Failure> {
        let start = reader.position();
        let mends = reader.writer.borrow().mends.len();
        for body in self.bodies {
            match body.read(reader).await {
                Ok(()) => return Ok(true),
                Err(failure) if reader.input.settled.get() > start => return Err(failure),
                Err(_) => reader.rewind(start),
            }
            reader.writer.borrow_mut().mends.truncate(mends);
        }
        Ok(false)
    }

    /// Passes over tags that mean nothing here, if a call follows them, or `may_close` and the
    /// closing tag does. The call is read, and the closing tag is not.
    async fn read_after_strays(
        &self,
        reader: &Reader,
        may_close: bool,
    ) -> Result<Option<Next>, Failure> {
        let start = reader.position();
        let mends = reader.writer.borrow().mends.len();
        let has_marker = pattern::is_tag(usual(self.open)) && !reader.is_doubtful();
        for _ in 0..MAX_STRAY_TAGS {
            // A stray tag is never what a diagnostic should ask for.
            let fault = reader.fault.clone();
            let is_stray = has_marker
                && !reader.is_looking_ahead()
                && (reader.skip_tag(self.open).await.is_ok()
                    || reader.skip_tag(&reader.lexicon.closers).await.is_ok()
                    || reader.skip_tag(&["<{id}>"]).await.is_ok());
            reader.fault.restore(&fault);
            if !is_stray {
                break;
            }
            reader.mended_markup("dropped a stray tag inside the call's wrapper");
            if may_close && reader.sees(self.close).await != Err(Failure::Mismatch) {
                return Ok(Some(Next::Closer));
            } else if self.read_call(reader).await? {
                return Ok(Some(Next::Call));
            }
        }
        reader.writer.borrow_mut().mends.truncate(mends);
        reader.rewind(start);
        Ok(None)
    }
}

/// What came after stray tags.
#[derive(PartialEq)]
enum Next {
    Call,
    Closer,
}

impl Grammar for Section {
    fn markers(&self) -> Markers {
        let mut markers = Markers::new(self.open, self.close);
        for body in self.bodies.iter().map(|body| body.markers()) {
            if self.open.is_empty() {
                markers.openers.extend(&body.openers);
            }
            markers = markers.around(body);
        }
        markers
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move {
            let attempt = &reader.attempt;
            if !self.open.is_empty() {
                reader.skip_tag(self.open).await?;
                if attempt.trust.get() == Trust::Marked {
                    attempt.trust.set(Trust::Wrapped);
                }
            }
            let outer = attempt.wrapper_closers.get();
            if self.has_closing_tag {
                attempt.wrapper_closers.set(self.close);
            }
            let outcome = self.read_calls(reader).await;
            attempt.wrapper_closers.set(outer);
            outcome
        })
    }

    fn framing(&self) -> Option<Framing> {
        let mut framing = self.bodies.first()?.framing()?;
        let (open, close) = match self.wraps_each_call {
            true => (&mut framing.call_open, &mut framing.call_close),
            false => (&mut framing.calls_open, &mut framing.calls_close),
        };
        open.insert_str(0, &pattern::written(usual(self.open)));
        close.push_str(&pattern::written(usual(self.close)));
        framing.call_separator = self.between.map_or(framing.call_separator, String::from);
        framing.parallel &= self.parallel;
        Some(framing)
    }
}
