//! The pass-through lane: the host handles the tokens that a guest's promise covers, and saves the
//! cost of calling it. `wit/promises.wit` is the reference.

use crate::Delta;
use crate::checker::Checker;
use crate::delta::DeltaBuffer;
use crate::guest::{ByteSet, Input, Passed, Promise, Target};
use crate::json::{is_short_escape, push_escaped};
use crate::pending::{Pending, SLICE_BYTES};

/// The bytes that do not stand for themselves in a JSON string.
const JSON_SPECIAL: ByteSet = ByteSet([0xFFFF_FFFF | 1 << b'"', 1 << (b'\\' - 64), 0, 0]);

/// What a `*` in an expected text stands for a run of.
const WORD: ByteSet =
    ByteSet::of(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");

/// The promise in force.
#[derive(Default)]
pub(crate) struct Lane {
    mode: Mode,
    /// The expected text of a hold promise. It is kept here so that its buffer is reused.
    expected: Vec<u8>,
    /// The hold that takes over when the pass promise ends.
    after_pass: Option<Hold>,
    /// What was served under that pass promise, once it has.
    passed: Option<Passed>,
}

#[derive(Default)]
enum Mode {
    #[default]
    Closed,
    Pass(Pass),
    Hold(Hold),
}

/// While this is in force, [`Pending`] holds only the withheld bytes.
struct Pass {
    target: Target,
    call_index: usize,
    stop_bytes: ByteSet,
    /// The stop bytes and those that need escaping. Most tokens have none.
    special_bytes: ByteSet,
    withheld_bytes: ByteSet,
    second_bytes: ByteSet,
    /// The withheld text ends with a backslash that starts an escape.
    in_escape: bool,
    passed: Passed,
}

struct Hold {
    /// How many bytes of the expected text have arrived.
    matched: usize,
    /// A `*` has taken a byte, so whitespace now ends its run.
    in_run: bool,
    stop_bytes: ByteSet,
}

impl Lane {
    /// Honours `promise` unless that could make the output invalid.
    #[inline]
    pub fn open(&mut self, promise: &Promise<impl AsRef<str>>, checker: &Checker) {
        self.mode = match *promise {
            Promise::Pass { target, .. } if !checker.admits(target) => Mode::Closed,
            Promise::Pass {
                target,
                stop_bytes,
                withheld_bytes: ByteSet([low, high, ..]),
                second_bytes,
            } => Mode::Pass(Pass {
                target,
                call_index: checker.call_index(),
                stop_bytes,
                special_bytes: match target {
                    Target::Reasoning | Target::Content => stop_bytes,
                    Target::RawArgument | Target::JsonArgument => stop_bytes | JSON_SPECIAL,
                },
                // Withholding a byte that is not ASCII would split a character.
                withheld_bytes: ByteSet([low, high, 0, 0]),
                second_bytes,
                in_escape: false,
                passed: Passed {
                    bytes: 0,
                    last_byte: 0,
                },
            }),
            Promise::Hold {
                ref expected,
                stop_bytes,
            } => Mode::Hold(self.new_hold(stop_bytes, expected.as_ref())),
        };
    }

    /// Has the input held by these terms once the next pass promise no longer covers it.
    #[inline]
    pub fn hold_after_pass(&mut self, stop_bytes: ByteSet, expected: &str) {
        self.after_pass = Some(self.new_hold(stop_bytes, expected));
    }

    #[inline]
    fn new_hold(&mut self, stop_bytes: ByteSet, expected: &str) -> Hold {
        self.expected.clear();
        self.expected.extend_from_slice(expected.as_bytes());
        Hold {
            matched: 0,
            in_run: false,
            stop_bytes,
        }
    }

    /// Ends the promise, and tells what was served under it.
    #[inline]
    pub fn close(&mut self) -> Option<Passed> {
        let passed = match &self.mode {
            Mode::Pass(pass) if pass.passed.bytes > 0 => Some(pass.passed),
            _ => self.passed.take(),
        };
        self.mode = Mode::Closed;
        self.after_pass = None;
        passed
    }

    /// The kind of delta that `text` is as it stands, if it can go out so. Most tokens can.
    #[inline(always)]
    pub fn pass_unchanged(&mut self, text: &str, pending: &Pending) -> Option<Delta<()>> {
        let (Mode::Pass(pass), Some(last)) = (&mut self.mode, text.bytes().next_back()) else {
            return None;
        };
        // A backslash whose escape is still open is withheld too.
        if !pending.text.is_empty()
            || pass.withheld_bytes.contains(last)
            || text.bytes().any(|byte| pass.special_bytes.contains(byte))
        {
            return None;
        }
        Some(pass.count(text.len(), last, ()))
    }

    /// Serves `input` if the promise covers all of it. Otherwise the lane must be closed.
    #[inline(always)]
    pub fn serve(
        &mut self,
        input: Input<'_>,
        pending: &mut Pending,
        released: &mut DeltaBuffer,
    ) -> bool {
        match &mut self.mode {
            Mode::Pass(pass) => {
                input.markers.is_empty() && pass.serve(input.text, &mut pending.text, released)
                    || self.start_holding(input, pending)
            }
            Mode::Hold(hold) => hold.serve(&self.expected, input, pending),
            Mode::Closed => false,
        }
    }

    /// Goes over from the pass promise to the hold after it, if that covers `input`.
    fn start_holding(&mut self, input: Input<'_>, pending: &mut Pending) -> bool {
        let Some(mut hold) = self.after_pass.take() else {
            return false;
        };
        let withheld = pending.text.as_bytes();
        let is_held = hold.follow(&self.expected, withheld) == Some(withheld.len())
            && hold.serve(&self.expected, input, pending);
        if is_held {
            self.passed = self.close();
            self.mode = Mode::Hold(hold);
        }
        is_held
    }
}

impl Pass {
    /// Serves text that needs escaping or withholding, or follows withheld text.
    fn serve(&mut self, text: &str, withheld: &mut String, released: &mut DeltaBuffer) -> bool {
        let Some(settled) = self.settled_bytes(withheld.bytes().next_back(), text.as_bytes())
        else {
            return false;
        };
        let (settled, open) = text.split_at(settled);
        if let Some(last) = settled.bytes().next_back() {
            for part in [withheld.as_str(), settled] {
                match self.target {
                    Target::RawArgument => push_escaped(&mut released.text, part),
                    _ => released.text.push_str(part),
                }
            }
            let delta = self.count(withheld.len() + settled.len(), last, 0..released.text.len());
            released.deltas.push(delta);
            withheld.clear();
        } else if withheld.len() > SLICE_BYTES {
            return false;
        }
        withheld.push_str(open);
        true
    }

    /// How much of `bytes` can go out now, or `None` if the guest must see them.
    fn settled_bytes(&mut self, mut previous: Option<u8>, bytes: &[u8]) -> Option<usize> {
        let is_json = self.target == Target::JsonArgument;
        let mut settled = 0;
        for (index, &byte) in bytes.iter().enumerate() {
            // A stop byte gets this far only if it is withheld.
            let follows_stop = previous
                .replace(byte)
                .is_some_and(|first| self.stop_bytes.contains(first));
            if follows_stop && self.second_bytes.contains(byte)
                || self.stop_bytes.contains(byte) && !self.withheld_bytes.contains(byte)
            {
                return None;
            } else if self.in_escape {
                is_short_escape(byte).then_some(())?;
                self.in_escape = false;
                settled = index + 1;
            } else if is_json && JSON_SPECIAL.contains(byte) {
                (byte == b'\\').then_some(())?;
                self.in_escape = true;
            } else if !self.withheld_bytes.contains(byte) {
                settled = index + 1;
            }
        }
        Some(settled)
    }

    /// Notes the input that was passed, and makes its delta.
    #[inline(always)]
    fn count<S>(&mut self, input_bytes: usize, last_byte: u8, text: S) -> Delta<S> {
        self.passed.bytes += input_bytes as u64;
        self.passed.last_byte = last_byte;
        match self.target {
            Target::Reasoning => Delta::Reasoning(text),
            Target::Content => Delta::Content(text),
            Target::RawArgument | Target::JsonArgument => Delta::Arguments {
                index: self.call_index,
                text,
            },
        }
    }
}

impl Hold {
    /// How many of `bytes` the expected text takes, or `None` if they differ from it.
    #[inline(always)]
    fn follow(&mut self, expected: &[u8], bytes: &[u8]) -> Option<usize> {
        let (mut followed, mut matched) = (0, self.matched);
        while let (Some(&byte), Some(&wanted)) = (bytes.get(followed), expected.get(matched)) {
            if wanted == b'*' {
                if WORD.contains(byte) {
                    self.in_run = true;
                } else if self.in_run || !byte.is_ascii_whitespace() {
                    self.in_run = false;
                    matched += 1;
                    continue;
                }
            } else if byte == wanted {
                matched += 1;
            } else if !byte.is_ascii_whitespace() {
                return None;
            }
            followed += 1;
        }
        self.matched = matched;
        Some(followed)
    }

    #[inline(always)]
    fn serve(&mut self, expected: &[u8], input: Input<'_>, pending: &mut Pending) -> bool {
        let bytes = input.text.as_bytes();
        let Some(followed) = self.follow(expected, bytes) else {
            return false;
        };
        let covered = pending.unsent_bytes() + bytes.len() <= SLICE_BYTES
            && (input.markers.last()).is_none_or(|at| at.end - input.offset <= followed)
            && !bytes[followed..]
                .iter()
                .any(|&byte| self.stop_bytes.contains(byte));
        if covered {
            pending.append(input);
        }
        covered
    }
}
