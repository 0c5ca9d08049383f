//! Gives every call an id that is unique in its message and that the model's template accepts.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};

use fastrand::Rng;

use crate::CallIdRule;
use crate::framing::fill_call;

const MAX_ID_BYTES: usize = 256;
const RANDOM_CHARACTERS: u8 = 24;
const ALPHANUMERIC: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// How many characters one random `u64` yields.
const CHARACTERS_PER_DRAW: u8 = 8;

pub(crate) struct CallIds {
    seed: fn() -> u64,
    /// Seeded on first use, since most streams hold no call.
    random: Option<Rng>,
    next_index: usize,
    /// The id of the latest call.
    latest: String,
    /// A hash of each id given out. If two ids collide, the second is merely replaced.
    used: BTreeSet<u64>,
}

impl CallIds {
    pub fn new(earlier_calls: usize, seed: fn() -> u64) -> Self {
        Self {
            seed,
            random: None,
            next_index: earlier_calls,
            latest: String::new(),
            used: BTreeSet::new(),
        }
    }

    /// The model's own id if that fits `rule` and is new, else a made one.
    pub fn assign(&mut self, rule: &CallIdRule, name: &str, written: Option<&str>) -> &str {
        match written {
            Some(id) if fits(rule, id) && self.used.insert(hash(id)) => {
                id.clone_into(&mut self.latest)
            }
            _ => loop {
                self.make(rule, name);
                if self.used.insert(hash(&self.latest)) {
                    break;
                }
                self.next_index = self.next_index.wrapping_add(1);
            },
        }
        self.next_index = self.next_index.wrapping_add(1);
        &self.latest
    }

    fn make(&mut self, rule: &CallIdRule, name: &str) {
        let (prefix, length) = match rule {
            CallIdRule::Any => ("call_", RANDOM_CHARACTERS),
            CallIdRule::Alphanumeric(length) => ("", *length),
            CallIdRule::Pattern(pattern) => {
                self.latest = fill_call(pattern, name, self.next_index);
                return;
            }
        };
        let random = self
            .random
            .get_or_insert_with(|| Rng::with_seed((self.seed)()));
        self.latest.clear();
        self.latest.reserve(prefix.len() + usize::from(length));
        self.latest.push_str(prefix);
        let mut fraction = 0;
        for index in 0..length {
            if index % CHARACTERS_PER_DRAW == 0 {
                fraction = random.u64(..);
            }
            // The next digit of the fraction in base 62.
            let product = u128::from(fraction) * ALPHANUMERIC.len() as u128;
            fraction = product as u64;
            self.latest
                .push(char::from(ALPHANUMERIC[(product >> 64) as usize]));
        }
    }
}

fn fits(rule: &CallIdRule, id: &str) -> bool {
    match *rule {
        CallIdRule::Alphanumeric(length) => {
            id.len() == usize::from(length) && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        }
        CallIdRule::Any | CallIdRule::Pattern(_) => {
            (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control)
        }
    }
}

fn hash(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(id.as_bytes());
    hasher.finish()
}
