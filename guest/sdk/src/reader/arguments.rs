//! Writing a call's arguments.

use super::Reader;
use crate::byte_set::ByteSet;
use crate::failure::Failure;
use crate::json_text::escapes::escape_into;
use crate::json_text::slices;
use crate::stops::Stops;
use crate::types::Types;
use crate::wit::Target;
use crate::writer::{Diversion, Next, Sink};

/// The keys under which models nest all the real arguments.
const WRAPPING_KEYS: [&str; 2] = ["arguments", "input"];

impl Reader {
    /// Adds JSON to the arguments, and settles nothing.
    pub(crate) fn add(&self, json: &str) {
        if !json.is_empty() {
            let source = self.input.settled.get()..self.position();
            let reply = &mut self.reply.borrow_mut();
            self.writer.borrow_mut().add_arguments(reply, json, source);
        }
    }

    pub(crate) fn add_escaped(&self, text: &str) {
        if ByteSet::JSON_ESCAPED.distance(text.as_bytes()) == text.len() {
            return self.add(text);
        }
        let mut json = String::with_capacity(text.len() + text.len() / 8 + 8);
        escape_into(&mut json, text);
        self.add(&json);
    }

    /// Adds JSON to the arguments, and settles what was read.
    pub fn write(&self, json: &str) {
        self.add(json);
        self.settle();
    }

    /// Adds `text` to the JSON string that is open in the arguments, and settles what was read as
    /// its source.
    pub fn write_escaped(&self, text: &str) {
        self.add_escaped(text);
        self.settle_string();
    }

    /// As [`write_escaped`](Self::write_escaped), for the input from `start` to the position, which
    /// is the inside of a JSON string already unless it is to be escaped.
    pub fn write_since(&self, start: usize, escape: bool) {
        if start < self.position() {
            let add = if escape { Self::add_escaped } else { Self::add };
            self.with_since(start, |text| add(self, text));
            self.settle_string();
        }
    }

    fn settle_string(&self) {
        if self.writer.borrow().diversions.is_empty() {
            self.input.sent_string(self.input.settled.get());
        }
        self.settle();
    }

    /// Runs `reading` with nothing emitted or settled, and returns the JSON that it wrote.
    pub async fn capture(
        &self,
        reading: impl Future<Output = Result<(), Failure>>,
    ) -> Result<String, Failure> {
        let (depth, next) = {
            let mut writer = self.writer.borrow_mut();
            writer.divert(Diversion::Captured);
            (writer.diversions.len(), std::mem::take(&mut writer.next))
        };
        let outcome = reading.await;
        let mut writer = self.writer.borrow_mut();
        writer.diversions.truncate(depth);
        writer.next = next;
        let captured = writer.undivert(Diversion::Captured);
        outcome.map(|()| captured.unwrap_or_default())
    }

    /// Waits for more of a string argument. Until one of `stops` arrives, the host may add the
    /// text to the string itself, less any `withheld` bytes at its end.
    pub fn more_argument(
        &self,
        target: Target,
        stops: &Stops,
        withheld: &ByteSet,
    ) -> impl Future<Output = bool> + use<'_> {
        let writer = self.writer.borrow();
        if writer.is_direct() && self.input.held_bytes() == 0 {
            self.promise_pass(target, stops, withheld);
        } else if !writer.diversions.is_empty() || matches!(writer.sink, Sink::Nowhere) {
            let quote: &[u8] = match target {
                Target::JsonArgument => b"\"",
                _ => b"",
            };
            self.promise_hold(&stops.bytes.and(quote));
        }
        self.more()
    }

    /// Whether the next key is the call's first argument.
    pub(crate) fn is_at_first_argument(&self) -> bool {
        self.writer.borrow().next == Next::FirstKey
    }

    /// Holds the arguments back if `key`, the first, may wrap the real ones.
    pub(crate) fn watch_for_wrapping(&self, key: &str) {
        if WRAPPING_KEYS.contains(&key) && self.tool().is_some_and(|tool| !tool.declares(key)) {
            self.writer.borrow_mut().divert(Diversion::Wrapped);
        }
    }

    pub(super) fn unwrap_arguments(&self) {
        let Some(members) = self.writer.borrow_mut().undivert(Diversion::Wrapped) else {
            return;
        };
        match self.wrapped_members(&["{", &members, "}"].concat()) {
            Some(inner) => {
                self.mended("took the arguments out of the one member that held them");
                self.add(&inner);
            }
            None => self.add(&members),
        }
    }

    /// The members of the one value in `arguments`, if it is an object of declared keys.
    fn wrapped_members(&self, arguments: &str) -> Option<String> {
        let mut members = slices::members(arguments);
        let (Some((_, value)), None) = (members.next(), members.next()) else {
            return None;
        };
        let decoded = slices::string(value).filter(|text| slices::is_json(text));
        let object = decoded.as_deref().unwrap_or(value).trim_ascii();
        let inner = object.strip_prefix('{')?.strip_suffix('}')?.trim_ascii();
        let tool = self.tool()?;
        let fits = match inner {
            "" => tool.takes_no_arguments(),
            _ => slices::members(object).all(|(key, _)| tool.declares(&key)),
        };
        fits.then(|| inner.into())
    }

    /// Holds the value of the argument `key` back if it turns out a string where the schema wants
    /// an array or an object. Returns the types that it may have then.
    pub(crate) fn watch_for_encoding(&self, key: &str) -> Option<Types> {
        let types = self.tool()?.declared_types(key)?;
        let is_container = types.allows(Types::ARRAY | Types::OBJECT);
        (is_container && !types.allows(Types::STRING)).then(|| {
            self.writer.borrow_mut().next = Next::Container;
            types & (Types::ARRAY | Types::OBJECT)
        })
    }

    pub(crate) fn decode_value(&self, types: Types) {
        let Some(string) = self.writer.borrow_mut().undivert(Diversion::Encoded) else {
            return;
        };
        self.add(&self.decoded(&string, types).unwrap_or(string));
    }

    /// The value inside the JSON string `string`, if it is one of `types`.
    pub(crate) fn decoded(&self, string: &str, types: Types) -> Option<String> {
        let text = slices::string(string)?;
        let json = text.trim_ascii();
        (slices::is_json(json) && types.allows(Types::of(json))).then(|| {
            self.mended("decoded a value that was written as a JSON string");
            json.into()
        })
    }

    /// Writes what was held back from a call that will not be completed.
    pub(super) fn release_arguments(&self) {
        loop {
            let Some((reason, text)) = self.writer.borrow_mut().diversions.pop() else {
                return;
            };
            if reason != Diversion::Captured {
                self.add(&text);
            }
        }
    }
}
