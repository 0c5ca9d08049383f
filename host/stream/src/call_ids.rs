//! Gives every call an id that is unique in its message and that the model's template accepts.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::CallIdRule;
use crate::framing::fill_call;

const MAX_ID_BYTES: usize = 256;
const RANDOM_CHARACTERS: u8 = 24;

pub(crate) struct CallIds {
    rule: CallIdRule,
    seed: fn() -> u64,
    /// Seeded on first use, since most streams hold no call.
    random: Option<Rng>,
    next_index: usize,
    used: BTreeSet<String>,
}

impl CallIds {
    pub fn new(rule: CallIdRule, earlier_calls: usize, seed: fn() -> u64) -> Self {
        Self {
            rule,
            seed,
            random: None,
            next_index: earlier_calls,
            used: BTreeSet::new(),
        }
    }

    /// Hands `keep` the model's own id if that is fit and new, else a made one.
    pub fn assign<T>(
        &mut self,
        name: &str,
        written: Option<String>,
        keep: impl FnOnce(&str) -> T,
    ) -> T {
        let mut id = match written {
            Some(id) if self.is_fit(&id) => id,
            _ => self.make(name),
        };
        while self.used.contains(&id) {
            id = self.make(name);
            if self.used.contains(&id) {
                self.next_index = self.next_index.wrapping_add(1);
            }
        }
        self.next_index = self.next_index.wrapping_add(1);
        let kept = keep(&id);
        self.used.insert(id);
        kept
    }

    fn is_fit(&self, id: &str) -> bool {
        match self.rule {
            CallIdRule::Alphanumeric(length) => {
                id.len() == usize::from(length)
                    && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
            }
            CallIdRule::Any | CallIdRule::Pattern(_) => {
                (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control)
            }
        }
    }

    fn make(&mut self, name: &str) -> String {
        let (prefix, length) = match &self.rule {
            CallIdRule::Any => ("call_", RANDOM_CHARACTERS),
            CallIdRule::Alphanumeric(length) => ("", *length),
            CallIdRule::Pattern(pattern) => return fill_call(pattern, name, self.next_index),
        };
        let random = self
            .random
            .get_or_insert_with(|| Rng::with_seed((self.seed)()));
        let mut id = String::with_capacity(prefix.len() + usize::from(length));
        id.push_str(prefix);
        id.extend((0..length).map(|_| random.alphanumeric()));
        id
    }
}
