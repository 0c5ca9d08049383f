//! What the conversation suggests about the next call.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use toolsift_api::{InputMessage, Request};
use toolsift_schema::{Branch, Property, Schema, Schemas};

/// How much of the conversation's end is searched for values.
const MAX_CONTEXT_BYTES: usize = 4096;

pub(super) struct PromptHints {
    /// The user's last message, then what has happened since, then earlier messages.
    pub context: String,
    /// Stretches of the context that look like values, in its order.
    pub phrases: Vec<Phrase>,
    /// The stems of the user's last message.
    stems: HashSet<String>,
    tool_weights: HashMap<String, f32>,
}

pub(super) struct Phrase {
    pub text: String,
    pub kind: Kind,
    /// The stems of the words just before it and just after it.
    pub neighbours: Vec<String>,
    /// Whether the user's last message has it.
    pub asked: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Quoted,
    /// Capitalised words inside a sentence.
    Name,
    /// One word with digits or signs in it: an id, a path, an address, a date.
    Code,
    Number,
}

impl PromptHints {
    pub(super) fn new(request: &Request, schemas: &Schemas) -> Self {
        let messages = &request.messages;
        let last_user = messages
            .iter()
            .rposition(|message| matches!(message, InputMessage::User(_)));
        let (earlier, latest) = messages.split_at(last_user.unwrap_or_default());
        let (mut context, mut phrases, mut asked) = (String::new(), Vec::new(), None);
        for message in latest.iter().chain(earlier.iter().rev()) {
            let text = match message {
                InputMessage::System(text)
                | InputMessage::User(text)
                | InputMessage::Tool { content: text, .. } => text,
                InputMessage::Assistant(reply) => &reply.content,
            };
            let text =
                &text[..text.floor_char_boundary(MAX_CONTEXT_BYTES.saturating_sub(context.len()))];
            find_phrases(text, asked.is_none(), &mut phrases);
            asked.get_or_insert_with(|| stems(text).collect::<HashSet<_>>());
            context.extend([text, if text.is_empty() { "" } else { "\n" }]);
        }
        let stems = asked.unwrap_or_default();
        Self {
            tool_weights: tool_weights(request, schemas, &stems),
            context,
            phrases,
            stems,
        }
    }

    pub(super) fn tool_weight(&self, name: &str) -> f32 {
        self.tool_weights.get(name).copied().unwrap_or(1.0)
    }

    /// Whether the user's last message shares a word with `text`.
    pub(super) fn mentions(&self, text: &str) -> bool {
        stems(text).any(|stem| self.stems.contains(&stem))
    }

    /// The chance that the model fills in an optional property.
    pub(super) fn chance_of(&self, property: &Property, schema: &Schema, output: &str) -> f32 {
        let branches = schema.branches(property.value);
        let constants = branches.iter().filter_map(Branch::constants).flatten();
        let mut constants = constants.filter_map(Value::as_str);
        let is_numeric = matches!(
            branches.first().map(Branch::type_name),
            Some("integer" | "number")
        );
        let spare_number = |phrase: &Phrase| {
            phrase.asked && phrase.kind == Kind::Number && !output.contains(&phrase.text)
        };
        let suggested = self.mentions(&property.key)
            || output.contains(&property.key)
            || constants.any(|constant| self.mentions(constant))
            || is_numeric && self.phrases.iter().any(spare_number);
        if suggested { 0.85 } else { 0.45 }
    }
}

/// Words in lower case, cut short so that most of their forms agree.
pub(super) fn stems(text: &str) -> impl Iterator<Item = String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(|word| {
        word.to_lowercase()
            .trim_end_matches('s')
            .chars()
            .take(5)
            .collect()
    })
}

/// A word that the question shares with a tool counts for more, the fewer tools have it.
fn tool_weights(
    request: &Request,
    schemas: &Schemas,
    asked: &HashSet<String>,
) -> HashMap<String, f32> {
    let shared = |text: &str| {
        stems(text)
            .filter(|stem| stem.len() > 2 && asked.contains(stem))
            .collect::<HashSet<_>>()
    };
    let tools = request.callable_tools();
    let words: Vec<_> = tools
        .iter()
        .map(|tool| {
            let objects = schemas
                .tool(&tool.name)
                .into_iter()
                .flat_map(Schema::objects);
            let properties = objects.flat_map(|object| &object.properties);
            let mut described = shared(tool.description.as_deref().unwrap_or_default());
            described.extend(properties.flat_map(|property| shared(&property.key)));
            (shared(&tool.name), described)
        })
        .collect();
    let mut holders: HashMap<&String, f32> = HashMap::new();
    for stem in words
        .iter()
        .flat_map(|(named, described)| named.union(described))
    {
        *holders.entry(stem).or_default() += 1.0;
    }
    let score = |stems: &HashSet<String>| stems.iter().map(|stem| 1.0 / holders[stem]).sum::<f32>();
    let weight = |(named, described)| (1.5 * score(named) + score(described)).min(20.0).exp();
    let weights = words
        .iter()
        .map(|(named, described)| weight((named, described)));
    tools
        .iter()
        .map(|tool| tool.name.clone())
        .zip(weights)
        .collect()
}

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”')];
const TRAILING_SIGNS: [char; 11] = ['.', ',', ';', ':', '?', '!', ')', '}', ']', '"', '\''];

fn find_phrases(text: &str, asked: bool, phrases: &mut Vec<Phrase>) {
    let mut start = 0;
    while let Some(offset) =
        text[start..].find(|c: char| !c.is_whitespace() && !"({[$#".contains(c))
    {
        start += offset;
        let (before, rest) = text.split_at(start);
        let word = rest.split(char::is_whitespace).next().unwrap_or_default();
        let found = phrase_at(before, rest, word.trim_end_matches(TRAILING_SIGNS));
        let length = found.map_or(0, |(phrase, kind)| {
            phrase.len() + if kind == Kind::Quoted { 1 } else { 0 }
        });
        let end = rest.ceil_char_boundary(length);
        let end = end
            + rest[end..]
                .find(char::is_whitespace)
                .unwrap_or(rest.len() - end);
        if let Some((phrase, kind)) = found {
            let near = before
                .split_whitespace()
                .rev()
                .take(2)
                .chain(rest[end..].split_whitespace().take(1));
            phrases.push(Phrase {
                text: phrase.into(),
                kind,
                neighbours: near.flat_map(stems).collect(),
                asked,
            });
        }
        start += end;
    }
}

/// The phrase that starts `rest`, whose first `word` is given without its punctuation.
fn phrase_at<'a>(before: &str, rest: &'a str, word: &'a str) -> Option<(&'a str, Kind)> {
    let quoted = QUOTES.iter().find_map(|&(open, close)| {
        let inside = rest.strip_prefix(open)?;
        let ends_quote = |&(end, _): &(usize, &str)| {
            !inside[end + close.len_utf8()..].starts_with(char::is_alphanumeric)
        };
        Some(&inside[..inside.match_indices(close).find(ends_quote)?.0])
    });
    if let Some(quoted) = quoted {
        return Some((quoted, Kind::Quoted));
    }
    let digits = word.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
    if digits.contains(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok() {
        return Some((digits, Kind::Number));
    }
    if word.len() > 1 && word.contains(|c: char| c.is_ascii_digit() || "@/._".contains(c)) {
        return Some((word, Kind::Code));
    }
    let starts_sentence = before
        .trim_end()
        .chars()
        .next_back()
        .is_none_or(|last| ".?!".contains(last));
    let is_capitalised =
        |word: &str| word.starts_with(char::is_uppercase) && word != "I" && !word.starts_with("I'");
    if starts_sentence || !is_capitalised(word) {
        return None;
    }
    let mut end = word.len();
    while let Some(next) = rest[end..].strip_prefix(' ').and_then(|more| {
        more.split_whitespace()
            .next()
            .filter(|next| more.starts_with(next))
    }) {
        let next = next.trim_end_matches(TRAILING_SIGNS);
        if !is_capitalised(next) {
            break;
        }
        end += 1 + next.len();
    }
    Some((rest[..end].trim_end_matches("'s"), Kind::Name))
}
