//! One stream: the machine, and the input that drives it.

use std::mem::take;
use std::rc::Rc;
use std::task::{Context, Waker};

use crate::component::choose;
use crate::reader::Input;
use crate::tools::Tools;
use crate::wit::{self, Event, FinishReason, Output, Passed, Piece, Settings, UnknownTools};
use crate::{Channel, Dialect, Reader, Running};

/// The most input that a stream holds while its meaning is open. Strings that stream are not held.
pub const MAX_HELD_BYTES: usize = 16 << 20;

/// A stream being parsed. It also runs natively, for tests and fuzzing.
pub struct Stream {
    reader: Rc<Reader>,
    machine: Running,
}

impl Stream {
    /// Opens a stream in the one of `dialects` that `settings` names.
    pub fn open(dialects: &'static [Dialect], mut settings: Settings) -> Result<Self, String> {
        let dialect = choose(dialects, &settings)?;
        let mut reader = Reader::new(Input::new(
            take(&mut settings.marker_tokens),
            dialect.quirks,
        ));
        reader.tools = Tools::new(settings.tools.take());
        reader.options = settings.options.clone();
        reader.events.get_mut().spans = settings.spans;
        reader.calls.get_mut().unknown_is_text = settings
            .unknown_tools
            .map_or(dialect.unknown_is_text, |choice| {
                choice == UnknownTools::Text
            });

        let (reader, machine) = dialect.interpreter.start(dialect, &settings, reader)?;
        Ok(Self { reader, machine })
    }

    /// Reads more input.
    pub fn push(&mut self, passed: Option<Passed>, input: wit::Input) -> Result<Output, String> {
        let events = self.read(passed, input)?;
        let blank = [Channel::Reasoning, Channel::Content]
            .map(|channel| self.reader.prose(channel).held_bytes());
        if self.reader.input.borrow().held_bytes() + blank[0] + blank[1] > MAX_HELD_BYTES {
            return Err(format!(
                "more than {} MiB of input is held with its meaning still open",
                MAX_HELD_BYTES >> 20
            ));
        }
        Ok(Output {
            events,
            promise: self.reader.promise.take(),
        })
    }

    /// Reads the last input and releases all that is held.
    pub fn finish(
        mut self,
        passed: Option<Passed>,
        input: wit::Input,
        reason: FinishReason,
    ) -> Result<Vec<Event>, String> {
        self.reader.input.borrow_mut().end = Some(reason);
        self.read(passed, input)
    }

    fn read(&mut self, passed: Option<Passed>, more: wit::Input) -> Result<Vec<Event>, String> {
        {
            let mut input = self.reader.input.borrow_mut();
            input.compact();
            passed.map_or(Ok(()), |passed| input.skip(passed))?;
            match more {
                wit::Input::Text(text) => input.append(text),
                wit::Input::Pieces(pieces) => {
                    for piece in pieces {
                        match piece {
                            Piece::Text(text) => input.append(text),
                            Piece::Marker(index) => input.append_token(index)?,
                        }
                    }
                }
            }
        }
        let _ = self
            .machine
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()));
        Ok(take(&mut self.reader.events.borrow_mut().list))
    }
}
