//! One turn in progress: a generator's output goes through stop strings and the parser.

mod stop;
mod validator;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::{Stream, StreamExt};
use toolsift_api::{Error, Event, Request, Usage};
use toolsift_schema::Schemas;
use toolsift_stream::FinishReason;
use toolsift_template::{ControlTokens, Model, Piece};

use self::stop::{StopStrings, Unit};
use self::validator::Validator;
use crate::generator::{Generation, Output};

/// The events of one turn, up to [`Event::Finish`] or an error. A call that is open at either is
/// ended as incomplete first. Dropping a turn cancels it.
pub struct Turn {
    /// Dropped as soon as the turn's end is known, which frees the generator.
    generation: Option<Generation>,
    parsing: Parsing,
    stops: Option<StopStrings>,
    vocabulary: Arc<toolsift_stream::Vocabulary>,
    control: Arc<ControlTokens>,
    /// Whether the parser tells markers by their ids.
    reads_ids: bool,
    matched_stop: Option<String>,
    usage: Usage,
    failure: Option<Error>,
}

struct Parsing {
    parser: toolsift_stream::Stream,
    validator: Validator,
}

impl Parsing {
    fn read(&mut self, unit: Unit) -> Result<(), Error> {
        match unit {
            Unit::Bytes([]) => Ok(()),
            Unit::Bytes(bytes) => self.validator.read(self.parser.push_bytes(bytes)?),
            Unit::Token(id) => self.validator.read(self.parser.push_token(id)?),
        }
    }
}

/// What a turn is made of, besides the generator's output.
pub(crate) struct TurnSetup<'a> {
    pub request: Arc<Request>,
    pub schemas: Arc<Schemas>,
    pub model: &'a Model,
    pub parser: toolsift_stream::Stream,
    pub reads_ids: bool,
    pub prompt_tokens: usize,
    /// Output that was written into the prompt.
    pub forced_opening: &'a str,
}

impl Turn {
    pub(crate) fn new(setup: TurnSetup, generation: Generation) -> Result<Self, Error> {
        let TurnSetup {
            request,
            schemas,
            model,
            parser,
            reads_ids,
            prompt_tokens,
            forced_opening,
        } = setup;
        let stops = StopStrings::new(&request.stop);
        let mut parsing = Parsing {
            parser,
            validator: Validator::new(request, schemas),
        };
        let pieces = match reads_ids && !forced_opening.is_empty() {
            true => model.control_tokens().split(forced_opening),
            false => vec![Piece::Text(forced_opening)],
        };
        for piece in pieces {
            parsing.read(match piece {
                Piece::Text(text) => Unit::Bytes(text.as_bytes()),
                Piece::Token(id) => Unit::Token(id),
            })?;
        }
        Ok(Self {
            generation: Some(generation),
            parsing,
            stops,
            vocabulary: model.vocabulary().clone(),
            control: model.control_tokens().clone(),
            reads_ids,
            matched_stop: None,
            usage: Usage {
                prompt_tokens,
                ..Usage::default()
            },
            failure: None,
        })
    }

    /// The name of the parser that reads this turn.
    pub fn parser(&self) -> &str {
        &self.parsing.parser.parser().dialect().name
    }

    /// The length of the prompt, or zero if only the generator can tell.
    pub fn prompt_tokens(&self) -> usize {
        self.usage.prompt_tokens
    }

    fn advance(&mut self, output: Output) -> Result<(), Error> {
        match output {
            Output::Id(id) => self.read_tokens(&[id])?,
            Output::Ids(ids) => self.read_tokens(&ids)?,
            Output::Text { text, ids } => self.read_text(&text, &ids)?,
            Output::End { stopped, usage } => {
                let or = |theirs, ours| if theirs > 0 { theirs } else { ours };
                self.usage = Usage {
                    prompt_tokens: or(usage.prompt_tokens, self.usage.prompt_tokens),
                    completion_tokens: or(usage.completion_tokens, self.usage.completion_tokens),
                    ..usage
                };
                return self.finish(if stopped {
                    FinishReason::Stop
                } else {
                    FinishReason::Length
                });
            }
        }
        if self.matched_stop.is_some() {
            self.finish(FinishReason::StopString)
        } else if self.parsing.validator.has_its_only_call() {
            self.finish(FinishReason::Abort)
        } else {
            Ok(())
        }
    }

    fn read_tokens(&mut self, ids: &[u32]) -> Result<(), Error> {
        for &id in ids {
            if self.matched_stop.is_none() {
                self.usage.completion_tokens += 1;
                self.read(Unit::Token(id))?;
            }
        }
        Ok(())
    }

    /// Cuts the added tokens that `ids` confirm out of `text`.
    fn read_text(&mut self, mut text: &str, ids: &[u32]) -> Result<(), Error> {
        self.usage.completion_tokens += ids.len().max(usize::from(!text.is_empty()));
        for &id in ids {
            let parts = self
                .control
                .text(id)
                .and_then(|token| text.split_once(token));
            if let Some((before, after)) = parts {
                self.read(Unit::Bytes(before.as_bytes()))?;
                self.read(Unit::Token(id))?;
                text = after;
            }
        }
        self.read(Unit::Bytes(text.as_bytes()))
    }

    fn read(&mut self, unit: Unit) -> Result<(), Error> {
        let is_end = matches!(unit, Unit::Token(id) if self.control.end_ids().contains(&id));
        if is_end || self.matched_stop.is_some() {
            return Ok(());
        }
        if self.reads_ids && self.stops.is_none() {
            return self.parsing.read(unit);
        }
        let (bytes, added) = match unit {
            Unit::Bytes(bytes) => (bytes, None),
            Unit::Token(id) => match self.vocabulary.bytes(id) {
                Some(bytes) => (
                    bytes,
                    (self.reads_ids && self.vocabulary.is_added(id)).then_some(id),
                ),
                // The parser's stream reports an id that is not in the vocabulary.
                None => return self.parsing.read(unit),
            },
        };
        let Some(stops) = &mut self.stops else {
            return self.parsing.read(Unit::Bytes(bytes));
        };
        self.matched_stop = stops.push(bytes, added, |unit| self.parsing.read(unit))?;
        Ok(())
    }

    /// Releases what the stop strings and the parser still hold.
    fn drain(&mut self, reason: FinishReason) -> Result<(), Error> {
        self.generation = None;
        if let Some(mut stops) = self.stops.take() {
            stops.flush(|unit| self.parsing.read(unit))?;
        }
        self.parsing
            .validator
            .read(self.parsing.parser.finish(reason)?)
    }

    fn finish(&mut self, reason: FinishReason) -> Result<(), Error> {
        self.drain(reason)?;
        let stop_string = self.matched_stop.take();
        self.parsing
            .validator
            .finish(reason, stop_string, self.usage)
    }

    /// The generator failed. What it wrote until then is delivered, followed by its error.
    fn abort(&mut self, error: Error) -> Result<(), Error> {
        self.drain(FinishReason::Abort).ok();
        Err(error)
    }
}

impl Stream for Turn {
    type Item = Result<Event, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let turn = self.get_mut();
        loop {
            if let Some(event) = turn.parsing.validator.events.pop_front() {
                return Poll::Ready(Some(Ok(event)));
            }
            let Some(generation) = &mut turn.generation else {
                return Poll::Ready(turn.failure.take().map(Err));
            };
            let step = match ready!(generation.poll_next_unpin(context)) {
                Some(Ok(output)) => turn.advance(output),
                Some(Err(error)) => turn.abort(error),
                None => turn.abort(Error::Upstream {
                    status: 502,
                    code: None,
                    message: "the completion was cut off before its end".into(),
                }),
            };
            if let Err(error) = step {
                turn.generation = None;
                turn.parsing.validator.abandon();
                turn.failure = Some(error);
            }
        }
    }
}
