//! The calls of a trial reading, as one string, so that two readings are easy to compare.

/// No name and no JSON holds these.
const NAME: char = '\u{1}';
const ARGUMENTS: char = '\u{2}';
const END: char = '\u{3}';

/// What a trial of a mend has read.
#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) text: String,
    /// The calls that a closing tag has ended by this offset are not on trial.
    starts_at: usize,
    /// A closing tag that ends at this offset or later ends the trial.
    closes_from: usize,
    /// The offset after that closing tag.
    pub(crate) closed_at: Option<usize>,
    /// The reading needs some other mend to its markup, so it is no reading with one.
    pub(crate) is_spoilt: bool,
}

impl Transcript {
    pub(crate) fn new(starts_at: usize, closes_from: usize) -> Self {
        Self {
            starts_at,
            closes_from,
            ..Self::default()
        }
    }

    /// The bytes that the start of a call takes up, and its end.
    pub(crate) fn start_length(name: &str) -> usize {
        name.len() + 2
    }
    pub(crate) const END_LENGTH: usize = 1;

    pub(crate) fn start_call(&mut self, name: &str) {
        if self.closed_at.is_none() {
            self.text.push(NAME);
            self.text.push_str(name);
            self.text.push(ARGUMENTS);
        }
    }

    pub(crate) fn add_arguments(&mut self, json: &str) {
        if self.closed_at.is_none() {
            self.text.push_str(json);
        }
    }

    pub(crate) fn end_call(&mut self) {
        if self.closed_at.is_none() {
            self.text.push(END);
        }
    }

    pub(crate) fn spoil(&mut self) {
        self.is_spoilt |= self.closed_at.is_none();
    }

    /// Notes a closing tag that ends at `offset`, with no call open.
    pub(crate) fn close(&mut self, offset: usize) {
        if offset <= self.starts_at {
            self.is_spoilt = false;
        } else if offset >= self.closes_from {
            self.closed_at.get_or_insert(offset);
        }
    }
}

/// The length of the start of `transcript` that holds only ended calls.
pub(crate) fn ended_length(transcript: &str) -> usize {
    let last_end = transcript.bytes().rposition(|byte| byte == END as u8);
    last_end.map_or(0, |end| end + 1)
}

/// The name and the arguments of each call.
pub(crate) fn calls(transcript: &str) -> impl Iterator<Item = (&str, &str)> {
    let calls = transcript.split(NAME);
    calls.filter_map(|call| call.strip_suffix(END).unwrap_or(call).split_once(ARGUMENTS))
}
