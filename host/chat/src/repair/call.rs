//! One call's arguments on their way to the client: what may go out, and where to go on after a fault.

use serde_json::Value;
use toolsift_stream::Framing;

use super::json::{self, Lexer, Token};
use super::parameters::Parameters;
use super::strings::{self, Markup, Terminators};

/// What is wrong with a call.
#[derive(Clone)]
pub(super) enum CallFault {
    /// The parser could not read it, or a string ended in the wrong place.
    Syntax,
    /// The value at this offset is not of its declared type, or breaks a strict schema.
    Value {
        offset: usize,
        /// Values that would be wrong there too.
        avoid: Vec<Value>,
    },
}

/// The start of a call's arguments, for the model to go on from.
#[derive(Default)]
pub(super) struct Restart {
    /// What is kept of the parser's JSON. It includes all that the client has.
    pub kept: String,
    pub correction: Correction,
    /// The argument to write next.
    pub next_key: Option<String>,
    /// The first character of the next value.
    pub opener: Option<char>,
    /// What that value must not be.
    pub avoid: Vec<Value>,
    /// Whether the model had closed this call and ended its turn, so that it meant to make no other.
    pub is_last_call: bool,
}

/// What is added to the kept arguments.
#[derive(Default, PartialEq)]
pub(super) enum Correction {
    #[default]
    None,
    /// A quote as part of the open string, and the text that followed it.
    EscapeQuote(char, String),
    /// The closing quote of the open string.
    CloseString,
}

impl Restart {
    /// The corrected arguments.
    pub fn json(&self) -> String {
        let mut json = self.kept.clone();
        match &self.correction {
            Correction::None => {}
            Correction::EscapeQuote('"', text) => json += &format!("\\\"{text}"),
            Correction::EscapeQuote(quote, text) => json += &format!("{quote}{text}"),
            Correction::CloseString => json.push('"'),
        }
        if let Some(key) = &self.next_key {
            let before = match json.trim() {
                "" => "{",
                "{" => "",
                _ => ",",
            };
            json += &format!("{before}{}:", Value::from(key.as_str()));
        }
        json.extend(self.opener);
        json
    }
}

/// A string value that is open, or whose closing quote nothing has confirmed yet.
struct StringValue {
    /// The place after its opening quote.
    start: usize,
    closing_quote: Option<usize>,
    markup: Option<Markup>,
}

/// The latest argument.
#[derive(Default)]
struct Argument {
    key: String,
    /// Where the argument before it ends.
    after: usize,
    value_start: usize,
}

/// A call that has started and not ended. Its offsets are into `json`.
pub(super) struct OpenCall {
    pub name: String,
    parameters: Parameters,
    terminators: Terminators,
    json: String,
    lexer: Lexer,
    /// How much the client has.
    sent: usize,
    /// How much no later syntax error can change. This is always a place to go on from: inside a
    /// string, after a value, or after an opening bracket.
    confirmed: usize,
    /// The last such place outside a string, confirmed or not.
    value_end: usize,
    /// Whether nothing goes out until the whole has been validated.
    awaits_validation: bool,
    keys: Vec<String>,
    argument: Argument,
    string: Option<StringValue>,
    /// Whether what has followed `string` could be more of it.
    is_ambiguous: bool,
    /// The start of a string in which a repair has escaped a quote.
    reopened: Option<usize>,
}

impl OpenCall {
    pub fn new(
        name: &str,
        parameters: Parameters,
        framing: Option<&Framing>,
        is_constrained: bool,
    ) -> Self {
        Self {
            name: name.into(),
            terminators: Terminators::new(framing, parameters.keys()),
            awaits_validation: parameters.may_fail_validation(is_constrained),
            parameters,
            json: String::new(),
            lexer: Lexer::default(),
            sent: 0,
            confirmed: 0,
            value_end: 0,
            keys: Vec::new(),
            argument: Argument::default(),
            string: None,
            is_ambiguous: false,
            reopened: None,
        }
    }

    /// The same call with only what the client has, for the next attempt.
    pub fn rewound(
        &self,
        restart: &Restart,
        framing: Option<&Framing>,
        is_constrained: bool,
    ) -> Self {
        let mut call = Self::new(&self.name, self.parameters.clone(), framing, is_constrained);
        // What went out had no fault.
        _ = call.push(self.sent_json());
        (call.sent, call.confirmed) = (self.sent, self.sent);
        call.reopened = match (&restart.correction, &self.string) {
            (Correction::EscapeQuote('"', _), Some(string)) => Some(string.start),
            _ => None,
        };
        call
    }

    pub fn sent_json(&self) -> &str {
        &self.json[..self.sent]
    }

    pub fn into_json(self) -> String {
        self.json
    }

    /// Adds more arguments without looking at them.
    pub fn push_unchecked(&mut self, text: &str) {
        self.json.push_str(text);
    }

    /// Adds more arguments.
    pub fn push(&mut self, text: &str) -> Result<(), CallFault> {
        self.json.push_str(text);
        while let Some(token) = self.lexer.next(&self.json) {
            match token {
                (_, 0) | (Token::Key(_), 2..) => {}
                (Token::Key(range), 1) => self.read_key(json::key(&self.json, range)),
                (Token::Start(at), depth) => self.read_start(at, depth)?,
                (Token::End(end), depth) => self.read_end(end, depth)?,
            }
        }
        self.confirm_string(self.lexer.offset());
        Ok(())
    }

    fn read_key(&mut self, key: String) {
        self.is_ambiguous = self.string.as_ref().is_some_and(|string| {
            let holds_other_key = matches!(&string.markup, Some(Markup::Key(own)) if *own != key);
            holds_other_key || !self.parameters.declares(&key)
        });
        self.confirm();
        self.keys.push(key.clone());
        self.argument = Argument {
            key,
            after: self.value_end,
            value_start: 0,
        };
    }

    fn read_start(&mut self, at: usize, depth: usize) -> Result<(), CallFault> {
        let first = self.json.as_bytes()[at];
        if depth == 1 {
            self.argument.value_start = at;
            // A value that streams is checked before any of it has gone out.
            match first {
                b'"' => self.check_type("\"\"")?,
                b'[' => self.check_type("[]")?,
                b'{' => self.check_type("{}")?,
                _ => {}
            }
        }
        if first == b'{' || first == b'[' {
            self.value_end = at + 1;
        }
        self.confirm();
        if first == b'"' && !self.is_ambiguous {
            self.confirmed = at + 1;
            self.string = Some(StringValue {
                start: at + 1,
                closing_quote: None,
                markup: None,
            });
        }
        Ok(())
    }

    fn read_end(&mut self, end: usize, depth: usize) -> Result<(), CallFault> {
        self.value_end = end;
        self.confirm_string(end - 1);
        if let Some(string) = &mut self.string
            && string.closing_quote.is_none()
        {
            string.closing_quote = Some(end - 1);
            // A model that left an opening quote unescaped may do the same with the closing one.
            if self.reopened == Some(string.start) {
                let value = json::unescape(&self.json[string.start..end - 1]);
                if strings::has_open_quotation(&value, '"') {
                    return Err(CallFault::Syntax);
                }
            }
        }
        match &self.json[self.argument.value_start..end] {
            value if depth == 1 && !value.starts_with('"') => self.check_type(value),
            _ => Ok(()),
        }
    }

    /// Checks `value` as that of the latest argument.
    fn check_type(&self, value: &str) -> Result<(), CallFault> {
        match self.parameters.wrong_type_at(&self.argument.key, value) {
            Some(offset) => self.wrong_value(self.argument.value_start + offset, Vec::new()),
            None => Ok(()),
        }
    }

    /// A value that has begun to go out is past repair.
    fn wrong_value(&self, offset: usize, avoid: Vec<Value>) -> Result<(), CallFault> {
        match offset >= self.sent {
            true => Err(CallFault::Value { offset, avoid }),
            false => Ok(()),
        }
    }

    /// Takes what has just been read as proof that the last value ended where it seemed to.
    fn confirm(&mut self) {
        if !self.is_ambiguous {
            self.confirmed = self.confirmed.max(self.value_end);
            self.string = None;
        }
    }

    /// Confirms the open string up to `end`, less anything that may be the markup after it.
    fn confirm_string(&mut self, end: usize) {
        if let Some(string) = &mut self.string
            && string.closing_quote.is_none()
            && string.markup.is_none()
        {
            let inside = &self.json[self.confirmed..end];
            let (length, markup) = self.terminators.certain_length(inside);
            self.confirmed += length;
            string.markup = markup;
        }
    }

    /// Checks a call that the parser has completed.
    pub fn check_whole(&self) -> Result<(), CallFault> {
        match self.string.as_ref().and_then(|value| value.markup.as_ref()) {
            Some(Markup::Key(key)) if self.missing_key() == Some(key) => Err(CallFault::Syntax),
            _ => match self.parameters.validate(&self.json) {
                Ok(()) => Ok(()),
                Err(fault) => self.wrong_value(fault.offset, fault.avoid),
            },
        }
    }

    fn missing_key(&self) -> Option<&str> {
        self.parameters.missing_key(&self.keys)
    }

    /// Takes the arguments that no repair would change and that the client does not have yet.
    pub fn release_confirmed(&mut self) -> &str {
        self.release(if self.awaits_validation {
            0
        } else {
            self.confirmed
        })
    }

    /// Takes all that the client does not have yet.
    pub fn release_all(&mut self) -> &str {
        self.release(self.json.len())
    }

    fn release(&mut self, end: usize) -> &str {
        let start = self.sent;
        self.sent = start.max(end);
        &self.json[start..self.sent]
    }

    /// Where to go on after `fault`. `output` is the model's own text of the call.
    pub fn restart(&self, fault: &CallFault, output: &str) -> Restart {
        match (fault, &self.string) {
            (CallFault::Syntax, Some(string)) => self.restart_at_quote(string, output),
            (CallFault::Syntax, None) => {
                // The last argument is written again if nothing of its value is confirmed.
                let Argument { key, after, .. } = &self.argument;
                let is_dropped = !self.keys.is_empty() && self.confirmed <= *after;
                let next_key =
                    (is_dropped && self.parameters.declares(key)).then_some(key.as_str());
                self.keep(self.confirmed, Correction::None, next_key)
            }
            (CallFault::Value { offset: 0, .. }, _) => match self.missing_key() {
                Some(key) => self.keep(self.value_end, Correction::None, Some(key)),
                None => Restart::default(),
            },
            (CallFault::Value { offset, avoid }, _) => Restart {
                avoid: avoid.clone(),
                ..self.keep(
                    self.json[..*offset].trim_end().len(),
                    Correction::None,
                    None,
                )
            },
        }
    }

    fn restart_at_quote(&self, string: &StringValue, output: &str) -> Restart {
        let Some(quote_at) = string.closing_quote.filter(|_| string.markup.is_none()) else {
            return self.restart_in_string(string);
        };
        let found = strings::find_quote(&self.json[..quote_at], output);
        let Some((quote, following)) = found.filter(|_| quote_at >= self.sent) else {
            return self.keep(quote_at + 1, Correction::None, None);
        };

        // In `"a, "key": 1`, the quote opens the next key.
        let held = self.json[self.confirmed.min(quote_at)..quote_at].trim_end();
        let (word, after_word) = following.split_once(quote).unwrap_or_default();
        if let Some(closers) = held.strip_suffix(',')
            && after_word.trim_start().starts_with(':')
            && self.parameters.keys().any(|key| key == word)
            && !self.keys.iter().any(|key| key == word)
        {
            let end = self.confirmed + closers.len();
            return self.keep(end, Correction::CloseString, Some(word));
        }
        let value = json::unescape(&self.json[string.start..quote_at]);
        if self.terminators.is_text(&value, quote, following) {
            let text = strings::plain_start(following, quote).into();
            return self.keep(quote_at, Correction::EscapeQuote(quote, text), None);
        }
        self.keep(quote_at + 1, Correction::None, None)
    }

    /// For a string that was not closed in time. Of what is held, its own brackets belong to it.
    fn restart_in_string(&self, string: &StringValue) -> Restart {
        let held = &self.json[self.confirmed..self.lexer.offset().max(self.confirmed)];
        let value = json::unescape(&self.json[string.start..self.confirmed]);
        let closers = strings::closers_of(&value, held);
        let has_ended = string.markup.is_some() || held[closers..].contains('}');
        let correction = match has_ended {
            true => Correction::CloseString,
            false => Correction::None,
        };
        let next_key = match &string.markup {
            Some(Markup::Key(key)) if !self.keys.contains(key) => Some(key.as_str()),
            _ => None,
        };
        let is_last_call = has_ended && self.terminators.only_ends_call(&json::unescape(held));
        Restart {
            is_last_call,
            ..self.keep(self.confirmed + closers, correction, next_key)
        }
    }

    fn keep(&self, length: usize, correction: Correction, next_key: Option<&str>) -> Restart {
        Restart {
            kept: self.json[..length.max(self.sent)].into(),
            correction,
            next_key: next_key.map(String::from),
            ..Restart::default()
        }
    }
}
