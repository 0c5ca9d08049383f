//! Writing the members of one object or array.

use std::collections::BTreeSet;

use crate::failure::Failure;
use crate::json_text::slices;
use crate::reader::Reader;
use crate::types::Types;
use crate::writer::Diversion;

/// So many keys are searched faster in a list than in a tree.
const LISTED_KEYS: usize = 16;

/// Writes commas and keys. Of two equal keys the first wins, and the other's value is dropped.
#[derive(Default)]
pub struct Members {
    last_key: Option<String>,
    first_keys: Vec<String>,
    later_keys: BTreeSet<String>,
    count: usize,
    /// They are a call's arguments, and not those of an object inside them.
    are_arguments: bool,
    value: ValueFate,
}

#[derive(Clone, Copy, Default)]
enum ValueFate {
    #[default]
    Written,
    Dropped,
    /// Decoded, if it is a string that holds one of these types.
    Decoded(Types),
}

/// The declared arguments that a call has yet to give, where there is little to them.
pub(crate) enum StillDue {
    Nothing,
    OneScalar,
}

impl Members {
    /// Whether nothing has been written.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// How many members have been started.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether this key has been given.
    pub fn has(&self, key: &str) -> bool {
        let mut listed = self.last_key.iter().chain(&self.first_keys);
        listed.any(|given| given == key) || self.later_keys.contains(key)
    }

    pub(crate) fn last_key(&self) -> &str {
        self.last_key.as_deref().unwrap_or_default()
    }

    /// Whether these are a call's arguments, and its tool declares `key`, which is yet to be given.
    pub fn awaits(&self, reader: &Reader, key: &str) -> bool {
        self.awaited(reader).any(|awaited| awaited == key)
    }

    pub(crate) fn are_arguments(&self) -> bool {
        self.are_arguments
    }

    pub(crate) fn awaited<'a>(&'a self, reader: &'a Reader) -> impl Iterator<Item = &'a str> {
        let tool = reader.tool().filter(|_| self.are_arguments);
        let declared = tool.into_iter().flat_map(|tool| tool.keys());
        declared.filter(|key| !self.has(key))
    }

    pub(crate) fn still_due(&self, reader: &Reader) -> Option<StillDue> {
        let tool = reader.tool().filter(|_| self.are_arguments)?;
        // Nearly always the keys given are declared ones, and a wrong guess costs only time.
        match tool.key_count().saturating_sub(self.count) {
            0 => Some(StillDue::Nothing),
            1 => {
                let types = tool.argument_types(self.awaited(reader).next()?);
                (!types.allows(Types::STRING)).then_some(StillDue::OneScalar)
            }
            _ => None,
        }
    }

    /// Starts a member of an object. Write its value, then call [`end_value`](Self::end_value).
    pub fn key(&mut self, reader: &Reader, key: String) {
        if self.is_empty() && reader.is_at_first_argument() {
            self.are_arguments = true;
            reader.watch_for_wrapping(&key);
        }
        if self.has(&key) {
            reader.mended_markup("dropped the later value of a repeated key");
            reader.writer.borrow_mut().divert(Diversion::Dropped);
            self.value = ValueFate::Dropped;
            return reader.settle();
        }
        self.open_key(reader, &key);
        reader.write("\": ");
        if self.are_arguments
            && let Some(types) = reader.watch_for_encoding(&key)
        {
            self.value = ValueFate::Decoded(types);
        }
        match self.last_key.replace(key) {
            Some(earlier) if self.count <= LISTED_KEYS => self.first_keys.push(earlier),
            Some(earlier) => drop(self.later_keys.insert(earlier)),
            None => {}
        }
        self.count += 1;
    }

    /// As [`key`](Self::key), for one read from `start` on. What there is of a key that was cut
    /// off is written, not lost.
    pub(crate) fn key_or_cut(
        &mut self,
        reader: &Reader,
        start: usize,
        key: Result<String, Failure>,
    ) -> Result<(), Failure> {
        if key == Err(Failure::Cut) && !reader.writer.borrow().is_capturing() {
            reader.with_since(start, |key| {
                self.open_key(reader, key.trim_ascii_start().trim_matches(['"', '\'']));
            });
            reader.settle();
        }
        key.map(|key| self.key(reader, key))
    }

    fn open_key(&self, reader: &Reader, key: &str) {
        reader.add(if self.is_empty() { "\"" } else { ", \"" });
        reader.add_escaped(key);
    }

    /// Starts an item of an array.
    pub fn item(&mut self, reader: &Reader) {
        reader.write(if self.is_empty() { "" } else { ", " });
        self.count += 1;
    }

    /// Ends the value of the last key.
    pub fn end_value(&mut self, reader: &Reader) {
        match std::mem::take(&mut self.value) {
            ValueFate::Written => {}
            ValueFate::Dropped => drop(reader.writer.borrow_mut().undivert(Diversion::Dropped)),
            ValueFate::Decoded(types) => reader.decode_value(types),
        }
    }

    /// Writes members that [`Reader::capture`] returned.
    pub fn write_captured(&mut self, reader: &Reader, members: &str) {
        for (key, value) in slices::members(&["{", members, "}"].concat()) {
            self.key(reader, key.into_owned());
            reader.write(value);
            self.end_value(reader);
        }
    }
}
