//! One stream: the machine, and the input that drives it.

use std::mem::take;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use crate::component::choose;
use crate::machine::{Form, Machine};
use crate::reader::{Input, Outline};
use crate::tools::Tools;
use crate::wit::{self, Event, FinishReason, Output, Passed, Piece, Settings, UnknownTools};
use crate::{Channel, Dialect, Reader};

/// The most input that a stream holds while its meaning is open. Strings that stream are not held.
pub const MAX_HELD_BYTES: usize = 16 << 20;

/// A stream being parsed. It also runs natively, for tests and fuzzing.
pub struct Stream {
    reader: Rc<Reader>,
    machine: Pin<Box<dyn Future<Output = ()>>>,
}

impl Stream {
    /// Opens a stream in the one of `dialects` that `settings` names.
    pub fn open(dialects: &'static [Dialect], settings: Settings) -> Result<Self, String> {
        let (dialect, reasoning) = choose(dialects, &settings)?;
        let mut reader = Reader::new(Input::new(settings.marker_tokens, dialect.quirks));
        reader.tools = Tools::new(settings.tools);
        reader.options = settings.options;
        reader.events.get_mut().spans = settings.spans;
        reader.calls.get_mut().unknown_is_text = settings
            .unknown_tools
            .map_or(dialect.unknown_is_text, |choice| {
                choice == UnknownTools::Text
            });

        let mut forms = Vec::new();
        for &grammar in dialect.forms {
            let (scope, markers) = (grammar.scope(), grammar.markers());
            let may_call = if scope.doubtful {
                !reader.tools().is_empty()
            } else {
                !reader.tools.are_forbidden()
            };
            if may_call || scope.structural {
                // A stray bracket or fence is too ordinary to be taken for markup.
                let is_new_tag =
                    |closer: &&str| closer.contains('<') && !reader.closers.contains(closer);
                let closers: Vec<&str> = markers.closers.into_iter().filter(is_new_tag).collect();
                reader.closers.extend(closers);
                forms.push(Form::new(grammar, markers.openers));
            }
        }
        let framing = dialect
            .forms
            .first()
            .filter(|_| !reader.tools.are_forbidden())
            .and_then(|form| form.framing());
        if let Some([first_call, next_call]) = framing.as_ref().map(Outline::of_calls) {
            reader.foresee_outline(first_call);
            reader.next_call = Some(next_call);
        }
        let reader = Rc::new(reader);
        let machine = Machine::new(Rc::clone(&reader), forms, dialect, reasoning);
        Ok(Self {
            reader,
            machine: Box::pin(machine.run(settings.reasoning_open)),
        })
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
        // The machine waits for nothing but input, and ends only when the input has.
        let _ = self
            .machine
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()));
        Ok(take(&mut self.reader.events.borrow_mut().list))
    }
}
