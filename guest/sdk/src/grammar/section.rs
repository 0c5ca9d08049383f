//! Calls inside a wrapper.

use super::{Grammar, Markers, Reading, usual};
use crate::pattern::Patterns;
use crate::reader::Trust;
use crate::setters::setters;
use crate::wit::Framing;
use crate::{Failure, Reader};

/// An opening marker, one or more calls, and a closing marker. Either marker may be absent.
#[derive(Clone, Copy)]
pub struct Section {
    open: Patterns,
    close: Patterns,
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
        let separators: Patterns = if close.is_empty() { &[] } else { &[","] };
        Self {
            open,
            close,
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
        if !self.read_call(reader).await? {
            return Err(Failure::Mismatch);
        }
        while !reader.close(self.close).await {
            let end = reader.position();
            let is_separated = reader.tag(self.separators).await.is_ok();
            if is_separated && reader.close(self.close).await {
                break;
            }
            let may_go_on = is_separated || !self.close.is_empty();
            if !may_go_on || !self.read_call(reader).await? {
                reader.rewind(end);
                break;
            }
        }
        Ok(())
    }

    async fn read_call(&self, reader: &Reader) -> Result<bool, Failure> {
        let start = reader.position();
        for body in self.bodies {
            match body.read(reader).await {
                Ok(()) => return Ok(true),
                Err(failure) if reader.input.borrow().settled > start => return Err(failure),
                Err(_) => reader.rewind(start),
            }
        }
        Ok(false)
    }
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
            if !self.open.is_empty() {
                reader.tag(self.open).await?;
                let trust = &mut reader.calls.borrow_mut().trust;
                if *trust == Trust::Marked {
                    *trust = Trust::Wrapped;
                }
            }
            let outer = reader.wrapper_closers.replace(self.close);
            let outcome = self.read_calls(reader).await;
            reader.wrapper_closers.set(outer);
            outcome
        })
    }

    fn framing(&self) -> Option<Framing> {
        let mut framing = self.bodies.first()?.framing()?;
        let (open, close) = match self.wraps_each_call {
            true => (&mut framing.call_open, &mut framing.call_close),
            false => (&mut framing.calls_open, &mut framing.calls_close),
        };
        open.insert_str(0, usual(self.open));
        close.push_str(usual(self.close));
        framing.call_separator = self.between.map_or(framing.call_separator, String::from);
        framing.parallel &= self.parallel;
        Some(framing)
    }
}
