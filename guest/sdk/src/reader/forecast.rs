//! Forecasts: text that probably comes next and releases nothing, which the host may collect
//! without calling in for each token. A wrong forecast costs time and changes no result.

use super::Input;
use crate::wit::{ArgumentStyle, Framing, Hold, Promise};
use crate::{ByteSet, pattern};

/// What a `*` in a hold promise stands for a run of.
const WORD: ByteSet =
    ByteSet::of(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
/// What ends a run of JSON scalars.
pub(crate) const SCALARS_END: ByteSet = WORD.and(b" ,+").complement();

/// The terms of a hold promise.
#[derive(Clone)]
pub(crate) struct Outline {
    expected: String,
    stops: ByteSet,
}

impl Outline {
    /// Expects `patterns` in turn, up to a name, which is due as soon as it ends. Without `stops`
    /// for what follows them, their last character is left for the parser to see.
    pub(crate) fn new(patterns: &[&str], stops: Option<ByteSet>) -> Self {
        let mut expected = String::with_capacity(64);
        let has_name = patterns
            .iter()
            .any(|pattern| pattern::outline_into(&mut expected, pattern));
        if let (false, Some(stops)) = (has_name, stops) {
            return Self { expected, stops };
        }
        if !expected.ends_with('*') {
            expected.pop();
        }
        if !expected.ends_with('*') {
            return Self {
                expected,
                stops: ByteSet::SPACE.complement(),
            };
        }
        expected.pop();
        Self {
            expected,
            stops: WORD.complement(),
        }
    }

    /// What comes before the first call's name, and between a call's arguments and the next name.
    pub(crate) fn of_calls(framing: &Framing) -> [Self; 2] {
        // Arguments in brackets of their own have been read up to and including the closing one.
        let is_bracketed = matches!(framing.arguments, ArgumentStyle::Members(_));
        let close = framing
            .call_close
            .strip_prefix(['}', ')'])
            .filter(|_| is_bracketed);
        let between = [
            close.unwrap_or(&framing.call_close),
            &framing.call_separator,
            &framing.call_open,
        ];
        [
            Self::new(&[&framing.calls_open, &framing.call_open], None),
            Self::new(&between, None),
        ]
    }

    /// What is left to expect after `text`, or `None` if the host would not have held it.
    pub(crate) fn after(mut self, text: &str) -> Option<Self> {
        let (mut expected, mut text) = (self.expected.as_bytes(), text.as_bytes());
        while let ([wanted, later @ ..], [byte, rest @ ..]) = (expected, text) {
            match wanted {
                b'*' if WORD.contains(*byte) => text = rest,
                b'*' => expected = later,
                _ if wanted == byte => (expected, text) = (later, rest),
                _ if byte.is_ascii_whitespace() => text = rest,
                _ => return None,
            }
        }
        let followed = self.expected.len() - expected.len();
        self.expected.drain(..followed);
        (self.stops.distance(text) == text.len()).then_some(self)
    }

    pub(crate) fn into_promise(self) -> Promise {
        Promise::Hold(Hold {
            expected: self.expected,
            stop_bytes: self.stops.to_wit(),
        })
    }
}

/// A forecast, from an offset of the input.
#[derive(Default)]
pub(crate) enum Forecast {
    #[default]
    None,
    /// Most forecasts are never waited on, so they are outlined late.
    Patterns(usize, [&'static str; 3], Option<&'static ByteSet>),
    Outlined(usize, Outline),
}

impl Forecast {
    /// The promise to make now, if the input has kept to the forecast.
    pub(crate) fn promise(&mut self, input: &Input) -> Option<Promise> {
        let (start, outline) = match std::mem::take(self) {
            Self::Patterns(start, patterns, stops) if input.keeps(start) => {
                (start, Outline::new(&patterns, stops.copied()))
            }
            Self::Outlined(start, outline) if input.keeps(start) => (start, outline),
            _ => return None,
        };
        let outline = outline.after(input.from(start))?;
        *self = Self::Outlined(input.length(), outline.clone());
        Some(outline.into_promise())
    }
}

pub(crate) fn hold_until(stops: ByteSet) -> Promise {
    Outline {
        expected: String::new(),
        stops,
    }
    .into_promise()
}
