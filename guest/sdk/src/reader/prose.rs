//! Writing reasoning and content.

use std::cell::Ref;

use super::output::Prose;
use super::{Channel, Reader};
use crate::ByteSet;
use crate::wit::{Pass, Promise, Target};

impl Reader {
    /// The channel that text goes to.
    pub fn channel(&self) -> Channel {
        self.channel.get()
    }

    /// Settles what was read as markup, after which text goes to `channel`.
    pub fn switch(&self, channel: Channel) {
        self.markup();
        self.channel.set(channel);
        self.markup();
    }

    /// Settles what was read as markup that stands between two runs of text.
    pub fn markup(&self) {
        self.prose.borrow_mut()[self.channel() as usize].markup();
        let mut input = self.input.borrow_mut();
        input.settled = input.position;
    }

    /// Settles what was read as text of the current channel.
    pub fn text(&self) {
        let mut input = self.input.borrow_mut();
        if input.settled < input.position {
            let prose = &mut self.prose.borrow_mut()[self.channel() as usize];
            let text = input.between(input.settled, input.position);
            prose.write(text, input.position, &mut self.events.borrow_mut());
            input.settled = input.position;
        }
    }

    /// Whether `channel` has had anything but whitespace.
    pub fn has_text(&self, channel: Channel) -> bool {
        self.prose(channel).begun
    }

    /// Puts `separator`, which is not in the input, after any text that the channel has had.
    pub fn separate(&self, separator: &str) {
        let prose = &mut self.prose.borrow_mut()[self.channel() as usize];
        if prose.begun {
            prose.write(separator, self.position(), &mut self.events.borrow_mut());
        }
    }

    /// Waits for more input after [`text`](Self::text). Until one of `stops` arrives, the host may
    /// send it to the current channel itself.
    pub fn more_text(&self, stops: ByteSet) -> impl Future<Output = bool> {
        self.more_text_doubling(stops, b"")
    }

    /// As [`more_text`](Self::more_text). Those of `stops` that are `doubled` stop only in pairs.
    pub(crate) fn more_text_doubling(
        &self,
        stops: ByteSet,
        doubled: &[u8],
    ) -> impl Future<Output = bool> + use<'_> {
        let prose = self.prose(self.channel());
        let promise =
            if prose.is_fresh() || prose.held_bytes() > 0 || self.input.borrow().held_bytes() > 0 {
                self.holding(&ByteSet::SPACE.complement())
            } else {
                let target = match self.channel() {
                    Channel::Reasoning => Target::Reasoning,
                    Channel::Content => Target::Content,
                };
                Promise::Pass(Pass {
                    target,
                    stop_bytes: stops.to_wit(),
                    withheld_bytes: ByteSet::SPACE.without(stops).and(doubled).to_wit(),
                    second_bytes: ByteSet::of(doubled).to_wit(),
                })
            };
        self.wait(Some(promise))
    }

    pub(crate) fn prose(&self, channel: Channel) -> Ref<'_, Prose> {
        Ref::map(self.prose.borrow(), |prose| &prose[channel as usize])
    }

    /// Releases the whitespace that ends the input.
    pub fn finish_prose(&self) {
        self.prose.borrow_mut()[self.channel() as usize].finish(&mut self.events.borrow_mut());
    }
}
