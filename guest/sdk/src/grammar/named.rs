//! A call whose name stands in a header.

use super::{Arguments, Grammar, Markers, Reading, usual};
use crate::pattern::Patterns;
use crate::reader::Trust;
use crate::setters::setters;
use crate::wit::Framing;
use crate::{Failure, Reader, Tool};

/// A header with a `{name}` slot and perhaps an `{id}`, then the arguments, then a closing tag.
#[derive(Clone, Copy)]
pub struct Named {
    open: Patterns,
    arguments: &'static [&'static dyn Arguments],
    close: Patterns,
    is_distinctive: bool,
    is_closed_by_stop: bool,
    between: &'static str,
    rename: fn(String) -> Option<String>,
}

impl Named {
    /// The arguments are read by the first of `arguments` that opens after the header.
    pub const fn new(
        open: Patterns,
        arguments: &'static [&'static dyn Arguments],
        close: Patterns,
    ) -> Self {
        Self {
            open,
            arguments,
            close,
            is_distinctive: false,
            is_closed_by_stop: false,
            between: "",
            rename: Some,
        }
    }

    setters! {
        /// Says that a whole header never occurs in prose, so the call is certain whatever follows.
        distinctive() => is_distinctive = true;
        /// Says that the closing tag ends the turn, so a turn that stops after the header has closed it.
        closed_by_stop() => is_closed_by_stop = true;
        /// Sets what the model usually writes between two calls.
        between(between: &'static str) => between = between;
        /// Sets how the tool's name is got from the `{name}` slot. `None` means that this is no call.
        rename(rename: fn(String) -> Option<String>) => rename = rename;
    }

    /// Reads the rest of a call whose header has been read. Unless it `is_certain`, the call
    /// starts only once arguments or a closing tag follow.
    pub async fn read_body(
        &self,
        reader: &Reader,
        name: &str,
        id: Option<&str>,
        is_certain: bool,
    ) -> Result<(), Failure> {
        if is_certain {
            reader.start_call(name, id)?;
            if let Some(arguments) = self.arguments.first() {
                arguments.foresee(reader);
            }
        }
        let is_known = is_certain || reader.offered(name).is_some();
        let wrapper_close = reader.wrapper_closers.get().iter();
        let wrapper_close = wrapper_close.filter(|tag| is_known && tag.contains('<'));
        let ends: Vec<&'static str> = self.close.iter().chain(wrapper_close).copied().collect();
        let arguments = self.find_arguments(reader, &ends).await;
        let is_spent =
            arguments.is_err() && reader.has_ended() && reader.rest().trim_ascii().is_empty();
        let is_whole = is_spent
            && reader.turn_stopped()
            && (self.is_closed_by_stop
                || reader.offered(name).is_some_and(Tool::takes_no_arguments));
        if !is_certain {
            // At the very end of the input, the name may be the start of a longer one.
            let is_cut_after_name = matches!(arguments, Err(Failure::Cut))
                && !is_spent
                && reader.offered(name).is_some();
            if arguments.is_err() && !is_whole && !is_cut_after_name {
                return Err(Failure::Mismatch);
            }
            reader.start_call(name, id)?;
        }
        if !is_whole && let Some(arguments) = arguments? {
            arguments.read(reader, &ends).await?;
        }
        reader.end_call();
        reader.close(self.close).await;
        Ok(())
    }

    /// The arguments that open next, or `None` if the call ends without any.
    async fn find_arguments(
        &self,
        reader: &Reader,
        ends: &[&str],
    ) -> Result<Option<&'static dyn Arguments>, Failure> {
        let mut failure = Failure::Mismatch;
        for &arguments in self.arguments {
            match reader.peek_tag(&arguments.markers().openers).await {
                Ok(_) => return Ok(Some(arguments)),
                Err(Failure::Cut) => failure = Failure::Cut,
                Err(Failure::Mismatch) => {}
            }
        }
        match reader.peek_tag(ends).await {
            Ok(_) => Ok(None),
            Err(Failure::Mismatch) => Err(failure),
            Err(cut) => Err(cut),
        }
    }
}

impl Grammar for Named {
    fn markers(&self) -> Markers {
        let parts = self.arguments.iter().map(|arguments| arguments.markers());
        parts.fold(Markers::new(self.open, self.close), Markers::around)
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move {
            let tag = reader.tag(self.open).await?;
            let header = self.open[tag.index].trim_ascii();
            let name = (self.rename)(tag.name).ok_or(Failure::Mismatch)?;
            let id = Some(tag.detail.as_str()).filter(|id| !id.is_empty());
            if header.ends_with("/>") {
                reader.start_call(&name, id)?;
                reader.end_call();
                return Ok(());
            }
            let trust = reader.calls.borrow().trust;
            let is_certain = match header.ends_with("{name}") {
                true => {
                    trust != Trust::Doubtful
                        && reader.rest().starts_with('\n')
                        && reader.offered(&name).is_some()
                }
                false => self.is_distinctive || trust == Trust::Wrapped,
            };
            self.read_body(reader, &name, id, is_certain).await
        })
    }

    fn framing(&self) -> Option<Framing> {
        let (before, arguments, after) = self.arguments.first()?.framing();
        Some(Framing {
            calls_open: String::new(),
            call_open: [usual(self.open), before].concat(),
            arguments,
            call_close: [after, usual(self.close)].concat(),
            call_separator: self.between.into(),
            calls_close: String::new(),
            parallel: true,
        })
    }
}
