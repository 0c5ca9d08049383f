//! The choices after the first, for a request with `n`. Each is a turn of its own.

use std::task::{Context, Poll};

use futures::future::try_join_all;
use toolsift_api::{Error, Event, Finish};

use super::{Phase, Turn, TurnSetup};

pub(super) struct OtherChoices {
    turns: Vec<Turn>,
    /// How each choice ended, the first included.
    finishes: Vec<Option<Finish>>,
    /// The choice that gave the last event. The others go before it next time.
    last: usize,
}

impl OtherChoices {
    /// Starts all the choices, and gives the first, which holds the others.
    pub async fn start_all(setup: TurnSetup) -> Result<Turn, Error> {
        let start = |index: u32| {
            let mut setup = setup.clone();
            let seed = &mut setup.settings.sampling.seed;
            *seed = seed.map(|seed| seed.wrapping_add(index.into()));
            setup.trace.take_if(|_| index > 0);
            Turn::start_one(setup)
        };
        let mut turns = try_join_all((0..setup.plan.request.choices).map(start)).await?;
        let finishes = vec![None; turns.len()];
        let mut first = turns.remove(0);
        first.others = Some(Box::new(Self {
            turns,
            finishes,
            last: 0,
        }));
        Ok(first)
    }

    /// The next event of any choice. The finish of `first` waits for all others, and an error ends them all.
    pub fn poll_with(
        &mut self,
        first: &mut Turn,
        context: &mut Context,
    ) -> Poll<Option<Result<Event, Error>>> {
        let count = self.finishes.len();
        for index in (self.last + 1..count).chain(0..count.min(self.last + 1)) {
            let turn = if index == 0 {
                &mut *first
            } else {
                &mut self.turns[index - 1]
            };
            let event = match turn.poll_own(context) {
                Poll::Ready(Some(Ok(event))) => event,
                Poll::Ready(Some(Err(error))) => {
                    first.phase = Phase::Over;
                    self.turns.clear();
                    self.finishes.clear();
                    return Poll::Ready(Some(Err(error)));
                }
                Poll::Ready(None) | Poll::Pending => continue,
            };
            self.last = index;
            match (index, event) {
                (0, Event::Finish(finish)) => self.finishes[0] = Some(finish),
                (0, event) => return Poll::Ready(Some(Ok(event))),
                (_, event) => {
                    if let Event::Finish(finish) = &event {
                        self.finishes[index] = Some(finish.clone());
                    }
                    return Poll::Ready(Some(Ok(Event::OtherChoice(index, event.into()))));
                }
            }
        }
        match self.finishes.iter().all(Option::is_some) {
            true => Poll::Ready(self.take_finish().map(|finish| Ok(Event::Finish(finish)))),
            false => Poll::Pending,
        }
    }

    fn take_finish(&mut self) -> Option<Finish> {
        let mut finishes = self.finishes.drain(..).flatten();
        let mut first = finishes.next()?;
        for other in finishes {
            first.usage.completion_tokens += other.usage.completion_tokens;
            first.other_choices.push(other);
        }
        Some(first)
    }
}
