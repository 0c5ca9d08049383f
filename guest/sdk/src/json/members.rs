//! Writing the members of one object or array.

use std::collections::BTreeSet;

use super::escape_into;
use crate::{Failure, Reader};

/// Writes commas and keys. Of two equal keys the first wins, and the other's value is dropped.
#[derive(Default)]
pub struct Members {
    keys: BTreeSet<String>,
    count: usize,
    is_dropping: bool,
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
        self.keys.contains(key)
    }

    /// Starts a member of an object. Write its value, then call [`end_value`](Self::end_value).
    pub fn key(&mut self, reader: &Reader, key: String) {
        let mut json = self.opening(&key);
        json.push_str("\": ");
        if !self.keys.insert(key) {
            reader.mended("a repeated key");
            reader.calls.borrow_mut().muted += 1;
            self.is_dropping = true;
        }
        reader.write(&json);
        self.count += 1;
    }

    /// As [`key`](Self::key). What there is of a key that was cut off is written, not lost.
    pub(crate) fn key_or_cut(
        &mut self,
        reader: &Reader,
        key: Result<String, Failure>,
    ) -> Result<(), Failure> {
        if key == Err(Failure::Cut) && reader.calls.borrow().captured.is_none() {
            let settled = reader.input.borrow().settled;
            let json = self.opening(
                reader
                    .since(settled)
                    .trim_ascii_start()
                    .trim_matches(['"', '\'']),
            );
            reader.write(&json);
        }
        key.map(|key| self.key(reader, key))
    }

    fn opening(&self, key: &str) -> String {
        let mut json = String::with_capacity(key.len() + 8);
        json.push_str(if self.is_empty() { "\"" } else { ", \"" });
        escape_into(&mut json, key);
        json
    }

    /// Starts an item of an array.
    pub fn item(&mut self, reader: &Reader) {
        reader.write(if self.is_empty() { "" } else { ", " });
        self.count += 1;
    }

    /// Ends the value of the last key.
    pub fn end_value(&mut self, reader: &Reader) {
        if std::mem::take(&mut self.is_dropping) {
            reader.calls.borrow_mut().muted -= 1;
        }
    }
}
