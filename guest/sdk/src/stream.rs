//! One stream: the machine, and the input that drives it.

use std::mem::take;
use std::rc::Rc;
use std::task::{Context, Waker};

use crate::dialect::{Dialect, choose};
use crate::input::ORIGIN;
use crate::interpreter::{Program, Running};
use crate::packed::{Request, decode_reply};
use crate::reader::Reader;
use crate::tokens::Tokens;
use crate::tools::Tools;
use crate::wit::{self, FinishReason, Output, Passed, Piece, Settings, UnknownTools};

/// The most input that a stream holds while its meaning is open. Strings that stream are not held.
pub const MAX_HELD_BYTES: usize = 16 << 20;

pub(crate) const NOT_OPEN: &str = "no stream is open";

/// A stream being parsed. It also runs natively, for tests and fuzzing.
pub struct Stream {
    /// The settings that `program` was compiled for. Of the tools, only their absence is kept.
    settings: Settings,
    may_call: bool,
    program: Rc<dyn Program>,
    reader: Rc<Reader>,
    /// Absent once the stream has ended.
    machine: Option<Running>,
}

impl Stream {
    /// Opens a stream in the one of `dialects` that `settings` names. What was compiled for an
    /// `earlier` stream is used again if it fits.
    pub fn open(
        dialects: &'static [Dialect],
        mut settings: Settings,
        earlier: Option<Self>,
    ) -> Result<Self, String> {
        let dialect = choose(dialects, &settings)?;
        let may_call = settings
            .tools
            .as_ref()
            .is_none_or(|tools| !tools.is_empty());
        let fitting = earlier.filter(|earlier| earlier.fits(&settings, may_call));
        let program = match fitting {
            Some(earlier) => earlier.program,
            None => {
                let markup = dialect.interpreter.markup(&dialect.rules, &settings)?;
                let tokens = Tokens::new(&settings.marker_tokens, dialect.quirks, &markup);
                dialect
                    .interpreter
                    .compile(&dialect.rules, &settings, tokens)?
            }
        };
        let unknown_is_text = match settings.unknown_tools {
            Some(choice) => choice == UnknownTools::Text,
            None => dialect.unknown_is_text,
        };
        let tools = Tools::new(settings.tools.as_mut().map(take), unknown_is_text);
        let reader = Reader::new(program.lexicon(), Rc::new(tools), settings.options.clone());
        reader.reply.borrow_mut().spans = settings.spans;
        let reader = Rc::new(reader);
        let machine = Rc::clone(&program).start(Rc::clone(&reader), settings.reasoning_open);
        Ok(Self {
            settings,
            may_call,
            program,
            reader,
            machine: Some(machine),
        })
    }

    fn fits(&self, settings: &Settings, may_call: bool) -> bool {
        let own = &self.settings;
        own.dialect == settings.dialect
            && own.reasoning_style == settings.reasoning_style
            && own.options == settings.options
            && own.marker_tokens == settings.marker_tokens
            && own.tools.is_some() == settings.tools.is_some()
            && self.may_call == may_call
    }

    /// Forgets the stream so far, and starts another with the same settings.
    fn restart(&mut self) {
        self.machine = None;
        self.reader.reset(ORIGIN);
        let (program, reader) = (Rc::clone(&self.program), Rc::clone(&self.reader));
        self.machine = Some(program.start(reader, self.settings.reasoning_open));
    }

    /// Reads more input, or with a reason to `finish` the last, which releases all that is held.
    pub fn push(
        &mut self,
        passed: Option<Passed>,
        input: wit::Input,
        finish: Option<FinishReason>,
    ) -> Result<Output, String> {
        let (text, tokens) = match input {
            wit::Input::Text(text) => (text, Vec::new()),
            wit::Input::Pieces(pieces) => self.join(pieces)?,
        };
        let passed = passed.unwrap_or(Passed {
            bytes: 0,
            last_byte: 0,
        });
        self.read(passed, &text, &mut tokens.into_iter(), finish)?;
        let output = decode_reply(&self.reader.reply.borrow().bytes);
        output.ok_or_else(|| "the reply is malformed".into())
    }

    /// The text of `pieces`, and the indexes of the marker tokens in it.
    fn join(&self, pieces: Vec<Piece>) -> Result<(String, Vec<usize>), String> {
        let (mut text, mut tokens) = (String::new(), Vec::new());
        for piece in pieces {
            match piece {
                Piece::Text(more) => text.push_str(&more),
                Piece::Marker(index) => {
                    let token = self.settings.marker_tokens.get(index as usize);
                    tokens.push(text.len());
                    text.push_str(token.ok_or("no such marker token")?);
                }
            }
        }
        Ok((text, tokens))
    }

    /// Answers a request of `wit/packed.wit`, and calls `read` with the reply.
    pub(crate) fn exchange<T>(
        &mut self,
        request: Option<Request<'_>>,
        read: impl FnOnce(&[u8]) -> T,
    ) -> T {
        let outcome = match request {
            Some(request) => {
                if request.restarts {
                    self.restart();
                }
                let tokens = &mut request.token_indexes();
                self.read(request.passed, request.text, tokens, request.finish)
            }
            None => Err("the request is malformed".into()),
        };
        let mut reply = self.reader.reply.borrow_mut();
        if let Err(error) = outcome {
            reply.error(&error);
        }
        read(&reply.bytes)
    }

    fn read(
        &mut self,
        passed: Passed,
        text: &str,
        tokens: &mut dyn Iterator<Item = usize>,
        finish: Option<FinishReason>,
    ) -> Result<(), String> {
        let mut machine = self.machine.take().ok_or(NOT_OPEN)?;
        let reader = &self.reader;
        reader.reply.borrow_mut().clear();
        reader.input.skip(passed)?;
        reader.input.append(text, tokens);
        reader.input.end.set(finish);
        let _ = machine
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()));
        if finish.is_some() {
            return Ok(());
        }
        if reader.held_bytes() > MAX_HELD_BYTES {
            return Err("more than 16 MiB of input is held with its meaning still open".into());
        }
        self.machine = Some(machine);
        Ok(())
    }
}
