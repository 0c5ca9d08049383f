//! Checks a call's arguments as they stream, and escapes text for them.

/// How deep arrays and objects may nest in arguments.
const MAX_DEPTH: usize = 1024;

/// Accepts text for as long as it is the start of one JSON object.
#[derive(Default)]
pub(crate) struct ObjectValidator {
    state: State,
    /// The bracket that closes each open array or object.
    closers: Vec<u8>,
    /// Whether the open string is a key.
    in_key: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    FirstKey,
    Key,
    Colon,
    FirstValue,
    Value,
    AfterValue,
    String,
    Escape,
    HexDigits(u8),
    Literal(&'static [u8]),
    Number(Number),
    Closed,
}

/// The part of a number that was read last.
#[derive(Clone, Copy, PartialEq)]
enum Number {
    Minus,
    Zero,
    Integer,
    Point,
    Fraction,
    ExponentMark,
    ExponentSign,
    Exponent,
}

impl ObjectValidator {
    pub fn reset(&mut self) {
        self.state = State::Start;
        self.closers.clear();
    }

    pub fn is_closed(&self) -> bool {
        self.state == State::Closed
    }

    /// Whether the text so far ends inside a string, and not inside an escape.
    pub fn is_in_string(&self) -> bool {
        self.state == State::String
    }

    /// Reads more text, and returns the part of it that precedes the object's final `}`.
    pub fn read<'a>(&mut self, text: &'a str) -> Result<&'a str, String> {
        let bytes = text.as_bytes();
        let mut end = if self.is_closed() { 0 } else { bytes.len() };
        let mut position = 0;
        loop {
            if self.state == State::String {
                position += plain_prefix(&bytes[position..]);
            }
            let Some(&byte) = bytes.get(position) else {
                return Ok(&text[..end]);
            };
            self.state = self
                .step(byte)
                .ok_or_else(|| self.complaint(text, position))?;
            if self.is_closed() {
                end = end.min(position);
            }
            position += 1;
        }
    }

    fn complaint(&self, text: &str, position: usize) -> String {
        if self.closers.len() > MAX_DEPTH {
            return format!("they nest deeper than {MAX_DEPTH}");
        }
        let found: String = text[text.floor_char_boundary(position)..]
            .chars()
            .take(20)
            .collect();
        format!("unexpected {found:?}")
    }

    fn step(&mut self, byte: u8) -> Option<State> {
        use State::*;
        Some(match (self.state, byte) {
            (String, b'"') if self.in_key => Colon,
            (String, b'"') => AfterValue,
            (String, b'\\') => Escape,
            (Escape, b'u') => HexDigits(4),
            (Escape, _) if is_short_escape(byte) => String,
            (HexDigits(1), _) if byte.is_ascii_hexdigit() => String,
            (HexDigits(left), _) if byte.is_ascii_hexdigit() => HexDigits(left - 1),
            (Literal([last]), _) if byte == *last => AfterValue,
            (Literal([next, rest @ ..]), _) if byte == *next => Literal(rest),
            (String | Escape | HexDigits(_) | Literal(_), _) => return None,
            (Number(part), _) => return self.continue_number(part, byte),
            (state, b' ' | b'\t' | b'\n' | b'\r') => state,
            (Start, b'{') => return self.start_value(byte),
            (FirstKey | Key, b'"') => {
                self.in_key = true;
                String
            }
            (Colon, b':') => Value,
            (AfterValue, b',') if self.closers.last() == Some(&b'}') => Key,
            (AfterValue, b',') => Value,
            (FirstKey | FirstValue | AfterValue, b'}' | b']') => {
                self.closers.pop_if(|closer| *closer == byte)?;
                if self.closers.is_empty() {
                    Closed
                } else {
                    AfterValue
                }
            }
            (FirstValue | Value, _) => return self.start_value(byte),
            _ => return None,
        })
    }

    fn start_value(&mut self, byte: u8) -> Option<State> {
        let mut nest = |closer, state| {
            self.closers.push(closer);
            (self.closers.len() <= MAX_DEPTH).then_some(state)
        };
        match byte {
            b'{' => nest(b'}', State::FirstKey),
            b'[' => nest(b']', State::FirstValue),
            b'"' => {
                self.in_key = false;
                Some(State::String)
            }
            b't' => Some(State::Literal(b"rue")),
            b'f' => Some(State::Literal(b"alse")),
            b'n' => Some(State::Literal(b"ull")),
            b'-' => Some(State::Number(Number::Minus)),
            _ => self.continue_number(Number::Minus, byte),
        }
    }

    fn continue_number(&mut self, part: Number, byte: u8) -> Option<State> {
        use Number::*;
        Some(State::Number(match (part, byte) {
            (Minus, b'0') => Zero,
            (Minus | Integer, b'0'..=b'9') => Integer,
            (Zero | Integer, b'.') => Point,
            (Point | Fraction, b'0'..=b'9') => Fraction,
            (Zero | Integer | Fraction, b'e' | b'E') => ExponentMark,
            (ExponentMark, b'+' | b'-') => ExponentSign,
            (ExponentMark | ExponentSign | Exponent, b'0'..=b'9') => Exponent,
            (Zero | Integer | Fraction | Exponent, _) => {
                self.state = State::AfterValue;
                return self.step(byte);
            }
            _ => return None,
        }))
    }
}

/// Whether a backslash and `byte` are one of JSON's eight two-character escapes.
#[inline]
pub(crate) fn is_short_escape(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')
}

/// How many bytes at the start stand for themselves in a JSON string.
#[inline]
pub fn plain_prefix(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Sets the top bit of the first byte below `limit`. Later bytes may be flagged wrongly.
    let below =
        |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);

    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let special = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, ..b' ' | b'"' | b'\\');
    words.len() * 8 + tail.iter().take_while(is_plain).count()
}

/// Appends `text` as the inside of a JSON string, escaped as JSON requires and no further.
pub(crate) fn push_escaped(json: &mut String, mut text: &str) {
    loop {
        let (plain, rest) = text.split_at(plain_prefix(text.as_bytes()));
        json.push_str(plain);
        match rest.bytes().next() {
            None => return,
            Some(b'"') => json.push_str("\\\""),
            Some(b'\\') => json.push_str("\\\\"),
            Some(0x08) => json.push_str("\\b"),
            Some(0x0C) => json.push_str("\\f"),
            Some(b'\n') => json.push_str("\\n"),
            Some(b'\r') => json.push_str("\\r"),
            Some(b'\t') => json.push_str("\\t"),
            Some(control) => json.push_str(&format!("\\u{control:04x}")),
        }
        text = &rest[1..];
    }
}
