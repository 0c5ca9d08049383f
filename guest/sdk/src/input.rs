//! The part of a stream's input that is still needed.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use crate::bytes::append_text;
use crate::excerpt::Excerpt;
use crate::wit::{FinishReason, Passed};

/// The offset of a stream's first byte. A mend may lengthen the text before a fault, and this
/// leaves it room to do so without moving the offsets after the fault.
pub(crate) const ORIGIN: usize = 1 << 20;
/// The most markup of one form that is kept for mending.
const MAX_SKELETON_BYTES: usize = 64 << 10;
/// Less settled text than this is not worth dropping.
const SLACK_BYTES: usize = 4 << 10;
/// What stands in a skeleton for the text of a string.
const PLACEHOLDER: char = 'x';

/// The text is borrowed mutably only between two steps of a grammar, never during one.
#[derive(Default)]
pub(crate) struct Input {
    buffer: RefCell<Excerpt>,
    /// An offset less this is its index in the buffer.
    base: Cell<usize>,
    /// Before this offset, the buffer has at most a skeleton of the input.
    whole_from: Cell<usize>,
    byte_before_whole: Cell<u8>,
    /// How much settled text the buffer was left with when some was last dropped.
    kept_bytes: Cell<usize>,
    /// The index at which the form being read starts, and the strings of it that have gone out.
    form_start: Cell<Option<usize>>,
    strings: RefCell<Vec<Range<usize>>>,
    pub(crate) position: Cell<usize>,
    /// Everything before this offset has been emitted or found to be markup.
    pub(crate) settled: Cell<usize>,
    /// Settled text from this offset on is kept, because it will be read again.
    pub(crate) pinned: Cell<Option<usize>>,
    /// The furthest position that was given up.
    pub(crate) furthest: Cell<usize>,
    pub(crate) end: Cell<Option<FinishReason>>,
}

impl Input {
    /// Starts again with no text, at `offset`.
    pub(crate) fn reset(&self, offset: usize) {
        let mut buffer = self.buffer.borrow_mut();
        if buffer.text.capacity() > 4 * SLACK_BYTES {
            *buffer = Excerpt::default();
        }
        buffer.clear();
        self.go_to_start(offset);
        self.forget_form();
        self.pinned.set(None);
        self.end.set(None);
    }

    fn go_to_start(&self, offset: usize) {
        self.base.set(offset);
        self.whole_from.set(offset);
        self.position.set(offset);
        self.settled.set(offset);
        self.furthest.set(offset);
        self.byte_before_whole.set(b'\n');
        self.kept_bytes.set(0);
    }

    #[inline]
    fn index(&self, offset: usize) -> usize {
        offset - self.base.get()
    }

    /// The offset after the last byte that has arrived.
    #[inline]
    pub(crate) fn length(&self) -> usize {
        self.base.get() + self.buffer.borrow().text.len()
    }

    /// Calls `read` with the buffer and the index of the position in it.
    #[inline]
    pub(crate) fn with_buffer<T>(&self, read: impl FnOnce(&Excerpt, usize) -> T) -> T {
        read(&self.buffer.borrow(), self.index(self.position.get()))
    }

    #[inline]
    pub(crate) fn with_bytes<T>(&self, from: usize, read: impl FnOnce(&[u8]) -> T) -> T {
        read(&self.buffer.borrow().text.as_bytes()[self.index(from)..])
    }

    #[inline]
    pub(crate) fn with_text<T>(&self, part: Range<usize>, read: impl FnOnce(&str) -> T) -> T {
        read(&self.buffer.borrow().text[self.index(part.start)..self.index(part.end)])
    }

    pub(crate) fn has_whole(&self, offset: usize) -> bool {
        offset >= self.whole_from.get()
    }

    pub(crate) fn byte_before(&self, offset: usize) -> u8 {
        match offset > self.whole_from.get() {
            true => self.with_bytes(offset - 1, |bytes| bytes[0]),
            false => self.byte_before_whole.get(),
        }
    }

    pub(crate) fn is_token_at(&self, offset: usize) -> bool {
        self.has_whole(offset) && self.buffer.borrow().is_token_at(self.index(offset))
    }

    /// The last offset up to `offset` that has arrived and splits no character.
    pub(crate) fn boundary(&self, offset: usize) -> usize {
        let text = &self.buffer.borrow().text;
        self.base.get() + text.floor_char_boundary(self.index(offset))
    }

    fn needed_from(&self) -> usize {
        self.pinned.get().unwrap_or(self.settled.get())
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.length() - self.needed_from()
    }

    /// Appends `text`, in which marker tokens start at the indexes `tokens`.
    pub(crate) fn append(&self, text: &str, tokens: impl Iterator<Item = usize>) {
        self.drop_settled();
        let buffer = &mut *self.buffer.borrow_mut();
        let length = buffer.text.len();
        for token in tokens {
            buffer.tokens.push(length + token);
        }
        append_text(&mut buffer.text, text);
    }

    pub(crate) fn append_excerpt(&self, excerpt: &Excerpt) {
        self.append(&excerpt.text, excerpt.tokens.iter().copied());
    }

    /// Accounts for text that the host served. It does so only when nothing is held here.
    pub(crate) fn skip(&self, passed: Passed) -> Result<(), String> {
        if passed.bytes == 0 {
            return Ok(());
        }
        let bytes = usize::try_from(passed.bytes).ok();
        let end = bytes.and_then(|bytes| self.length().checked_add(bytes));
        let end = end.filter(|_| self.held_bytes() == 0);
        let end = end.ok_or("text was passed without a promise")?;
        let mut buffer = self.buffer.borrow_mut();
        if self.form_start.get().is_some() {
            buffer.text.push(PLACEHOLDER);
            self.add_string(buffer.text.len() - 1..buffer.text.len());
        } else {
            buffer.clear();
            self.kept_bytes.set(0);
        }
        self.base.set(end - buffer.text.len());
        self.whole_from.set(end);
        self.position.set(end);
        self.settled.set(end);
        self.byte_before_whole.set(passed.last_byte);
        Ok(())
    }

    /// Drops the text that is no longer needed, once that is half of it, which keeps the cost linear.
    fn drop_settled(&self) {
        let needed_from = self.needed_from();
        let unneeded = self
            .index(needed_from)
            .saturating_sub(self.kept_bytes.get());
        if unneeded < SLACK_BYTES || unneeded * 2 < self.buffer.borrow().text.len() {
            return;
        }
        let mut kept = Excerpt::default();
        let mut strings = Vec::new();
        match self.write_skeleton(&mut kept, &mut strings) {
            Some(()) => {
                let moved = |start: usize| start.saturating_sub(self.index(needed_from));
                self.form_start.set(self.form_start.get().map(moved));
            }
            None => {
                kept.clear();
                strings.clear();
                self.form_start.set(None);
            }
        }
        self.strings.replace(strings);
        self.kept_bytes.set(kept.text.len());
        self.byte_before_whole.set(self.byte_before(needed_from));
        self.whole_from.set(needed_from);
        self.replace_up_to(needed_from, kept);
    }

    fn replace_up_to(&self, offset: usize, mut start: Excerpt) {
        let base = offset - start.text.len();
        start.push_from(&self.buffer.borrow(), self.index(offset));
        self.buffer.replace(start);
        self.base.set(base);
    }

    /// Keeps the markup from the position on, so that the form that starts here can be read again.
    pub(crate) fn start_form(&self) {
        self.forget_form();
        self.form_start.set(Some(self.index(self.position.get())));
    }

    pub(crate) fn forget_form(&self) {
        self.form_start.set(None);
        self.strings.borrow_mut().clear();
    }

    /// Notes that the input from `start` to the position went out as the text of a string.
    pub(crate) fn sent_string(&self, start: usize) {
        let text = self.index(start)..self.index(self.position.get());
        if !text.is_empty() && self.form_start.get().is_some() {
            self.add_string(text);
        }
    }

    fn add_string(&self, text: Range<usize>) {
        let mut strings = self.strings.borrow_mut();
        match strings.last_mut() {
            Some(last) if last.end >= text.start => last.end = text.end,
            _ => strings.push(text),
        }
    }

    /// The settled part of the form being read, with a placeholder for each string that has gone
    /// out, and the offset at which it ends. The host serves most of a string itself, so only this
    /// much is known however the input was cut.
    pub(crate) fn skeleton(&self) -> Option<(Excerpt, usize)> {
        let mut skeleton = Excerpt::default();
        self.write_skeleton(&mut skeleton, &mut Vec::new())?;
        let form_start = self.base.get() + self.form_start.get()?;
        Some((skeleton, self.settled.get().max(form_start)))
    }

    fn write_skeleton(&self, to: &mut Excerpt, strings: &mut Vec<Range<usize>>) -> Option<()> {
        let buffer = self.buffer.borrow();
        let mut copied = self.form_start.get()?;
        for string in self.strings.borrow().iter() {
            to.push(&buffer, copied..string.start);
            strings.push(to.text.len()..to.text.len() + 1);
            to.text.push(PLACEHOLDER);
            copied = string.end;
        }
        to.push(&buffer, copied..self.index(self.settled.get()).max(copied));
        (to.text.len() <= MAX_SKELETON_BYTES).then_some(())
    }

    /// A copy of a part of the input.
    pub(crate) fn excerpt(&self, part: Range<usize>) -> Excerpt {
        let mut excerpt = Excerpt::default();
        let part = self.index(part.start)..self.index(part.end);
        excerpt.push(&self.buffer.borrow(), part);
        excerpt
    }

    /// Puts `mended` in place of all input before `end`, and goes back to its start.
    pub(crate) fn read_again(&self, mended: Excerpt, end: usize) {
        self.replace_up_to(end, mended);
        self.go_to_start(self.base.get());
        self.start_form();
    }
}
