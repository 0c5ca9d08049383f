//! A call whose name stands in a header.

use super::arguments::{Arguments, Opening};
use super::form::{Grammar, Markers};
use crate::failure::{Failure, Reading};
use crate::pattern::{self, Patterns, SlotKind, usual};
use crate::reader::{Reader, Suspicion, Trust};
use crate::setters::setters;
use crate::tools::Tool;
use crate::wit::Framing;

type ArgumentStyles = &'static [&'static dyn Arguments];

/// A header with a `{name}` slot and perhaps an `{id}`, then the arguments, then a closing tag.
#[derive(Clone, Copy)]
pub struct Named {
    open: Patterns,
    arguments: ArgumentStyles,
    neighbours: ArgumentStyles,
    close: Patterns,
    is_distinctive: bool,
    is_closed_by_stop: bool,
    between: &'static str,
    rename: fn(String) -> Option<String>,
}

impl Named {
    /// The arguments are read by the first of `arguments` that opens after the header.
    ///
    /// A pattern that cannot work stops the build:
    ///
    /// ```compile_fail,E0080
    /// use toolsift_sdk::grammar::{JsonObject, Named};
    /// const CALL: Named = Named::new(&["<call {tool}>"], &[&JsonObject], &["</call>"]);
    /// ```
    pub const fn new(open: Patterns, arguments: ArgumentStyles, close: Patterns) -> Self {
        assert!(!open.is_empty(), "a call needs a header");
        pattern::check(open, Some(SlotKind::Name));
        pattern::check(close, None);
        Self {
            open,
            arguments,
            neighbours: &[],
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
        /// Sets other formats' arguments that the model sometimes writes. They count only for an
        /// offered tool, and are reported as a mend.
        neighbours(neighbours: ArgumentStyles) => neighbours = neighbours;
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
                arguments.anticipate(reader);
            }
        }
        let arguments = self.find_arguments(reader, name, is_certain).await;
        let is_spent = arguments.is_err() && reader.has_ended() && reader.rest_is_blank();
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
            arguments.read(reader, self.close).await?;
        }
        reader.end_call();
        if !reader.close(self.close).await {
            if usual(self.close) == "}" {
                // The brace may be missing further in, and then the arguments are not as read.
                reader.suspect(Suspicion::Delimiter).await;
            }
            reader.missed_closer(self.close);
        }
        Ok(())
    }

    /// The arguments that open next, or `None` if the call ends without any.
    async fn find_arguments(
        &self,
        reader: &Reader,
        name: &str,
        is_certain: bool,
    ) -> Result<Option<&'static dyn Arguments>, Failure> {
        let mut failure = Failure::Mismatch;
        for (index, &arguments) in self.arguments.iter().chain(self.neighbours).enumerate() {
            let is_neighbour = index >= self.arguments.len();
            let opens = match arguments.opening() {
                _ if is_neighbour && reader.offered(name).is_none() => break,
                Opening::Whole(patterns) => reader.sees(patterns).await,
                Opening::Start(patterns) => reader.sees_start(patterns).await,
            };
            match opens {
                Ok(_) if is_neighbour => {
                    reader.mended("read arguments that were written in a neighbouring format");
                    return Ok(Some(arguments));
                }
                Ok(_) => return Ok(Some(arguments)),
                Err(Failure::Cut) => failure = Failure::Cut,
                Err(Failure::Mismatch) => {}
            }
        }
        let ends = match is_certain || reader.offered(name).is_some() {
            true => reader.sees_call_end(self.close).await,
            false => reader.sees(self.close).await.map(drop),
        };
        match ends {
            Ok(()) => Ok(None),
            Err(Failure::Mismatch) => Err(failure),
            Err(cut) => Err(cut),
        }
    }
}

impl Grammar for Named {
    fn markers(&self) -> Markers {
        let styles = self.arguments.iter().chain(self.neighbours);
        let parts = styles.map(|arguments| arguments.markers());
        parts.fold(Markers::new(self.open, self.close), Markers::around)
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move {
            let tag = reader.tag(self.open).await?;
            let header = self.open[tag.index].trim_ascii_end().as_bytes();
            let name = (self.rename)(tag.name).ok_or(Failure::Mismatch)?;
            let id = Some(tag.detail.as_str()).filter(|id| !id.is_empty());
            let trust = reader.attempt.trust.get();
            let is_certain = match header {
                [.., b'/', b'>'] => {
                    reader.start_call(&name, id)?;
                    reader.end_call();
                    reader.closed();
                    return Ok(());
                }
                [.., b'{', b'n', b'a', b'm', b'e', b'}'] => {
                    trust != Trust::Doubtful
                        && reader.next_byte() == Some(b'\n')
                        && reader.offered(&name).is_some()
                }
                _ => self.is_distinctive || trust == Trust::Wrapped,
            };
            self.read_body(reader, &name, id, is_certain).await
        })
    }

    fn framing(&self) -> Option<Framing> {
        let (before, arguments, after) = self.arguments.first()?.framing();
        Some(Framing {
            calls_open: String::new(),
            call_open: pattern::written(usual(self.open)) + before,
            arguments,
            call_close: [after, &pattern::written(usual(self.close))].concat(),
            call_separator: self.between.into(),
            calls_close: String::new(),
            parallel: true,
        })
    }
}
