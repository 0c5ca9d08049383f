//! Writing reasoning and content.

use super::Reader;
use crate::byte_set::ByteSet;
use crate::prose::{Channel, Prose};
use crate::stops::Stops;
use crate::wit::Target;

impl Reader {
    /// The channel that text goes to.
    pub fn channel(&self) -> Channel {
        self.channel.get()
    }

    pub(crate) fn is_looking_ahead(&self) -> bool {
        self.input.pinned.get().is_some()
    }

    /// Settles what was read as markup, after which text goes to `channel`.
    pub fn switch(&self, channel: Channel) {
        self.markup();
        if !self.is_looking_ahead() {
            self.channel.set(channel);
            self.is_for_user.set(false);
            self.markup();
        }
    }

    /// Says that the text up to the next [`switch`](Self::switch) is a message to the user, which
    /// holds no calls.
    pub fn address_user(&self) {
        self.is_for_user
            .update(|old| old || !self.is_looking_ahead());
    }

    pub(crate) fn is_for_user(&self) -> bool {
        self.is_for_user.get()
    }

    /// Settles what was read as markup that stands between two runs of text.
    pub fn markup(&self) {
        if !self.is_looking_ahead() {
            self.prose.borrow_mut()[self.channel() as usize].markup();
        }
        self.input.settled.set(self.position());
    }

    /// Settles what was read as text of the current channel.
    pub fn text(&self) {
        let start = self.input.settled.replace(self.position());
        if start < self.position() && !self.is_looking_ahead() {
            self.with_since(start, |text| self.write_prose(text));
        }
    }

    fn write_prose(&self, text: &str) {
        let prose = &mut self.prose.borrow_mut()[self.channel() as usize];
        prose.write(text, self.position(), &mut self.reply.borrow_mut());
    }

    /// Whether `channel` has had anything but whitespace.
    pub fn has_text(&self, channel: Channel) -> bool {
        self.prose.borrow()[channel as usize].begun
    }

    /// Whether nothing but whitespace has come since the start or the last markup.
    pub fn follows_markup(&self) -> bool {
        self.ask_prose(Prose::is_fresh)
    }

    /// Puts `separator`, which is not in the input, after any text that the channel has had.
    pub fn separate(&self, separator: &str) {
        if self.has_text(self.channel()) {
            self.write_prose(separator);
        }
    }

    /// Waits for more input after [`text`](Self::text). Until one of `stops` arrives, the host may
    /// send it to the current channel itself.
    pub fn more_text(&self, stops: &Stops) -> impl Future<Output = bool> + use<'_> {
        let holds_nothing = self.ask_prose(|prose| !prose.is_fresh() && prose.held_bytes() == 0);
        if holds_nothing && self.input.held_bytes() == 0 {
            let target = match self.channel() {
                Channel::Reasoning => Target::Reasoning,
                Channel::Content => Target::Content,
            };
            self.promise_pass(target, stops, &ByteSet::SPACE);
        } else {
            self.promise_hold(&ByteSet::SPACE.complement());
        }
        self.more()
    }

    /// Asks something of the current channel's text.
    pub(crate) fn ask_prose<T>(&self, ask: impl FnOnce(&Prose) -> T) -> T {
        ask(&self.prose.borrow()[self.channel() as usize])
    }

    /// All the input that is kept because its meaning is open.
    pub(crate) fn held_bytes(&self) -> usize {
        let blank: usize = self.prose.borrow().iter().map(Prose::held_bytes).sum();
        let writer = self.writer.borrow();
        let diverted: usize = writer.diversions.iter().map(|(_, text)| text.len()).sum();
        self.input.held_bytes().max(diverted) + blank
    }

    /// Releases the whitespace that ends the input.
    pub fn finish_prose(&self) {
        self.prose.borrow_mut()[self.channel() as usize].finish(&mut self.reply.borrow_mut());
    }
}
