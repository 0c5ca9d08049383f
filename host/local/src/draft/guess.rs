//! A walk that reads the output for as long as there is any, and then goes on by guessing.

/// No draft is longer than this.
const MAX_GUESS_BYTES: usize = 240;

/// The walk stops with `None`: the output went another way, or there is no more to guess.
pub(super) type Step<T = ()> = Option<T>;

/// Text that may come next.
#[derive(Default)]
pub(super) struct Guess {
    pub text: String,
    /// Offsets in `text`, and the chance that the guess made there is right.
    confidences: Vec<(usize, f32)>,
}

impl Guess {
    /// The same guess as the inside of a JSON string.
    pub(super) fn escaped(self) -> Self {
        let escape = |text: &str| {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let shift = |&(offset, chance): &(usize, f32)| {
            (
                escape(&self.text[..self.text.floor_char_boundary(offset)]).len(),
                chance,
            )
        };
        Self {
            confidences: self.confidences.iter().map(shift).collect(),
            text: escape(&self.text),
        }
    }

    /// What is left of the guess if the model has written its `start`.
    pub(super) fn after(self, start: &str) -> Option<Self> {
        let shift =
            |(offset, chance): (usize, f32)| Some((offset.checked_sub(start.len())?, chance));
        Some(Self {
            text: self.text.strip_prefix(start)?.into(),
            confidences: self.confidences.into_iter().filter_map(shift).collect(),
        })
    }

    /// The chance that the first `length` bytes are right.
    pub(super) fn probability_of_first(&self, length: usize) -> f32 {
        self.confidences
            .iter()
            .filter(|(offset, _)| *offset < length)
            .map(|(_, chance)| chance)
            .product()
    }
}

pub(super) struct Walk<'a> {
    /// The output that has not been read yet.
    pub unread: &'a str,
    pub guessed: Guess,
}

impl<'a> Walk<'a> {
    pub(super) fn new(output: &'a str) -> Self {
        Self {
            unread: output,
            guessed: Guess::default(),
        }
    }

    /// Notes that what is guessed next has this chance of being right.
    pub(super) fn note_confidence(&mut self, chance: f32) {
        self.guessed
            .confidences
            .push((self.guessed.text.len(), chance));
    }

    /// Guesses `text`, once the output has been read.
    pub(super) fn write(&mut self, text: &str) -> Step {
        self.guessed.text.push_str(text);
        (self.guessed.text.len() < MAX_GUESS_BYTES).then_some(())
    }

    /// Reads as much of `markup` as the output has, and guesses the rest.
    pub(super) fn expect(&mut self, markup: &str) -> Step {
        let (unread, missing) = align(self.unread, markup)?;
        self.unread = unread;
        self.write(missing)
    }

    /// Takes the heaviest of the weighted texts that the output allows, and returns its index.
    /// `other` is the weight of anything else.
    pub(super) fn choose<'o>(&mut self, options: &'o [(String, f32)], other: f32) -> Step<usize> {
        let fit = |(index, (text, weight)): (usize, &'o (String, f32))| {
            let (unread, missing) = align(self.unread, text)?;
            Some(Candidate {
                index,
                unread,
                missing,
                weight: *weight,
            })
        };
        let candidates: Vec<_> = options.iter().enumerate().filter_map(fit).collect();
        // An option that the output holds in full is no guess. Of several, the longest is meant.
        let whole = candidates.iter().filter(|candidate| {
            let is_blank = options[candidate.index].0.trim().is_empty();
            candidate.missing.is_empty() && !(candidate.unread.is_empty() && is_blank)
        });
        if let Some(longest) = whole.min_by_key(|candidate| candidate.unread.len()) {
            self.unread = longest.unread;
            return Some(longest.index);
        }
        let by_weight = |a: &&Candidate, b: &&Candidate| a.weight.total_cmp(&b.weight);
        let &Candidate { index, missing, .. } = candidates.iter().rev().max_by(by_weight)?;
        self.unread = "";

        // The guess may go wrong wherever another option starts to differ from it.
        let shared = |rival: &str| {
            let pairs = rival.bytes().zip(missing.bytes());
            pairs.take_while(|(a, b)| a == b).count()
        };
        let rivals = candidates.iter().filter(|rival| rival.index != index);
        let mut rivals: Vec<_> = rivals
            .map(|rival| (shared(rival.missing), rival.weight))
            .chain([(0, other)])
            .collect();
        rivals.sort_by_key(|&(offset, _)| offset);
        let mut total = candidates.iter().map(|option| option.weight).sum::<f32>() + other;
        for (offset, weight) in rivals {
            let position = self.guessed.text.len() + offset;
            self.guessed
                .confidences
                .push((position, (total - weight) / total));
            total -= weight;
        }
        self.write(missing).map(|()| index)
    }
}

/// An option that the output allows.
struct Candidate<'a, 'o> {
    index: usize,
    /// The output that follows it.
    unread: &'a str,
    /// Its end, which the output does not have yet.
    missing: &'o str,
    weight: f32,
}

/// Matches the starts of both, passing over whitespace that only one has, and returns what is
/// left of each. One of those is empty.
fn align<'a, 'b>(mut output: &'a str, mut markup: &'b str) -> Option<(&'a str, &'b str)> {
    while let (Some(written), Some(expected)) = (output.chars().next(), markup.chars().next()) {
        if written == expected || !expected.is_ascii_whitespace() {
            if written != expected && !written.is_ascii_whitespace() {
                return None;
            }
            output = &output[written.len_utf8()..];
        }
        if written == expected || expected.is_ascii_whitespace() {
            markup = &markup[expected.len_utf8()..];
        }
    }
    Some((output, markup))
}
