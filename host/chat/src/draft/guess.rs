//! A walk that reads the output for as long as there is any, and then goes on by guessing.

/// No draft is longer than this.
const MAX_GUESS_BYTES: usize = 240;

/// The walk stops with `None`: the output went another way, or there is no more to guess.
pub(super) type Step<T = ()> = Option<T>;

/// Text that may come next.
#[derive(Default)]
pub(super) struct Guessed {
    pub text: String,
    /// Offsets in `text`, and the chance that the guess made there is right.
    doubts: Vec<(usize, f32)>,
}

impl Guessed {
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
            doubts: self.doubts.iter().map(shift).collect(),
            text: escape(&self.text),
        }
    }

    /// What is left of the guess if the model has written its `start`.
    pub(super) fn after(self, start: &str) -> Option<Self> {
        let shift =
            |(offset, chance): (usize, f32)| Some((offset.checked_sub(start.len())?, chance));
        Some(Self {
            text: self.text.strip_prefix(start)?.into(),
            doubts: self.doubts.into_iter().filter_map(shift).collect(),
        })
    }

    /// The chance that the first `length` bytes are right.
    pub(super) fn odds_through(&self, length: usize) -> f32 {
        self.doubts
            .iter()
            .filter(|(offset, _)| *offset < length)
            .map(|(_, chance)| chance)
            .product()
    }
}

pub(super) struct Walk<'a> {
    /// The output that has not been read yet.
    pub unread: &'a str,
    pub guessed: Guessed,
}

impl<'a> Walk<'a> {
    pub(super) fn new(output: &'a str) -> Self {
        Self {
            unread: output,
            guessed: Guessed::default(),
        }
    }

    /// Notes that what is guessed next has this chance of being right.
    pub(super) fn doubt(&mut self, chance: f32) {
        self.guessed.doubts.push((self.guessed.text.len(), chance));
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
    pub(super) fn choose(&mut self, options: &[(String, f32)], other: f32) -> Step<usize> {
        let fitting = options
            .iter()
            .enumerate()
            .filter_map(|(index, (text, weight))| {
                let (unread, missing) = align(self.unread, text)?;
                Some((index, unread, missing, *weight))
            });
        let fitting: Vec<_> = fitting.collect();
        // An option that the output holds in full is no guess. Of several, the longest is meant.
        let whole = fitting.iter().filter(|(index, unread, missing, _)| {
            missing.is_empty() && !(unread.is_empty() && options[*index].0.trim().is_empty())
        });
        if let Some(&(index, unread, ..)) = whole.min_by_key(|(_, unread, ..)| unread.len()) {
            self.unread = unread;
            return Some(index);
        }
        let &(index, _, missing, _) = fitting.iter().rev().max_by(|a, b| a.3.total_cmp(&b.3))?;
        self.unread = "";

        // Each rival drops out where it parts from the choice, and takes its weight with it.
        let shared = |rival: &str| {
            rival
                .bytes()
                .zip(missing.bytes())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let rivals = fitting.iter().filter(|rival| rival.0 != index);
        let mut rivals: Vec<_> = rivals
            .map(|&(_, _, text, weight)| (shared(text), weight))
            .chain([(0, other)])
            .collect();
        rivals.sort_by_key(|&(offset, _)| offset);
        let mut total: f32 = fitting.iter().map(|option| option.3).sum::<f32>() + other;
        for (offset, weight) in rivals {
            self.guessed
                .doubts
                .push((self.guessed.text.len() + offset, (total - weight) / total));
            total -= weight;
        }
        self.write(missing).map(|()| index)
    }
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
