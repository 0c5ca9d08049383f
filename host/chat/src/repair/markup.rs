//! Finds calls that the parser gave as content: those that broke before their name, and those in
//! another model's syntax.

use toolsift_stream::Tool;

use super::parameters::Parameters;
use crate::plan::Plan;

/// The most content that is held while it may be such a call, in bytes.
const MAX_HELD_BYTES: usize = 512;

/// The longest name of a tag that may open a call, in bytes.
const MAX_TAG_NAME_BYTES: usize = 32;

/// Every format's tags for calls have one of these in their names.
const CALL_WORDS: [&str; 3] = ["call", "function", "invoke"];

/// Follows a turn's content, and holds back what may be a call.
#[derive(Clone, Default)]
pub(super) struct ContentWatcher {
    held: String,
    /// Whether the parser said that the held text starts with one of its markers.
    is_marked: bool,
    /// Whether a call to an unknown tool has begun. A tag after that may be inside its arguments.
    is_off: bool,
    code: CodeTracker,
}

/// What the held content has turned out to be.
enum Verdict {
    Open,
    Text,
    /// A call to one of these tools.
    Call(Vec<String>),
    /// A call to a tool that was not offered.
    UnknownCall,
}

impl ContentWatcher {
    /// Notes that the next content is a call that the parser could not read.
    pub fn expect_broken_call(&mut self) {
        self.is_marked |= self.held.is_empty() && !self.code.is_open();
    }

    /// Reads `text` if it is all plainly text, as nearly every token is.
    pub fn pass(&mut self, text: &str) -> bool {
        let is_plain = self.held.is_empty() && !self.is_marked && !text.contains('<');
        if is_plain {
            text.chars().for_each(|character| self.code.read(character));
        }
        is_plain
    }

    /// Reads more content, and adds what is surely text to `released`. If a call follows that, gives
    /// the tools that it may be to.
    pub fn push(&mut self, text: &str, plan: &Plan, released: &mut String) -> Option<Vec<String>> {
        self.held.push_str(text);
        self.settle(plan, false, released)
    }

    /// The same, when no more content follows.
    pub fn finish(&mut self, plan: &Plan, released: &mut String) -> Option<Vec<String>> {
        self.settle(plan, true, released)
    }

    /// Gives up on what is held, and returns it.
    pub fn release(&mut self) -> String {
        self.is_marked = false;
        std::mem::take(&mut self.held)
    }

    fn settle(&mut self, plan: &Plan, is_over: bool, released: &mut String) -> Option<Vec<String>> {
        let mut start = 0;
        let mut call = None;
        while let Some(first) = self.held[start..].chars().next() {
            let rest = &self.held[start..];
            if !self.is_off && (self.is_marked || first == '<' && !self.code.is_open()) {
                match judge(rest, self.is_marked, is_over, plan) {
                    Verdict::Open => break,
                    Verdict::Text => self.is_marked = false,
                    Verdict::UnknownCall => self.is_off = true,
                    Verdict::Call(names) => {
                        call = Some(names);
                        break;
                    }
                }
            }
            self.code.read(first);
            start += first.len_utf8();
        }
        released.extend(self.held.drain(..start));
        call
    }
}

fn judge(text: &str, is_marked: bool, is_over: bool, plan: &Plan) -> Verdict {
    let is_over = is_over || text.len() > MAX_HELD_BYTES;
    let text = text[..text.floor_char_boundary(MAX_HELD_BYTES)].trim_start();
    if !is_marked {
        let name = tag_name(text);
        let may_grow =
            name.len() == text.len() && name.len() <= MAX_TAG_NAME_BYTES && !name.starts_with("</");
        if name.starts_with("</") || !CALL_WORDS.iter().any(|word| name.contains(word)) {
            return if may_grow && !is_over {
                Verdict::Open
            } else {
                Verdict::Text
            };
        }
    }
    if is_mentioned_in_prose(text) {
        return Verdict::Text;
    }
    match first_name(text, &plan.request.callable_tools()) {
        Name::Offered(name) => Verdict::Call(vec![name]),
        Name::Unknown => Verdict::UnknownCall,
        Name::None if !is_over => Verdict::Open,
        Name::None => judge_by_keys(text, plan),
    }
}

/// The tag that `text` starts with, up to the end of its name.
fn tag_name(text: &str) -> &str {
    let is_name = |character: char| character.is_alphanumeric() || "</|｜▁_:-".contains(character);
    &text[..text
        .find(|character| !is_name(character))
        .unwrap_or(text.len())]
}

/// What a broken call says of its tool.
enum Name {
    Offered(String),
    Unknown,
    /// Nothing, or nothing yet.
    None,
}

/// The first word of `text` that is not markup is the tool's name, unless the arguments come first.
fn first_name(mut text: &str, tools: &[&Tool]) -> Name {
    let is_word = |character: char| character.is_alphanumeric() || "_-".contains(character);
    while let Some(start) = text.find(|character| character == '<' || is_word(character)) {
        text = &text[start..];
        let is_whole = |name: &&str| {
            text.strip_prefix(name)
                .is_some_and(|rest| rest.starts_with(|next| !is_word(next)))
        };
        let names = tools.iter().map(|tool| tool.name.as_str());
        if let Some(name) = names.clone().filter(is_whole).max_by_key(|name| name.len()) {
            return Name::Offered(name.into());
        }
        let word = match text.starts_with('<') {
            true => tag_name(text),
            false => text
                .split(|character| !is_word(character))
                .next()
                .unwrap_or(text),
        };
        if word.len() == text.len() || names.clone().any(|name| name.starts_with(text)) {
            break;
        }
        let (lower_case, rest) = (word.to_lowercase(), &text[word.len()..]);
        let is_markup = CALL_WORDS
            .iter()
            .chain(&["<", "name", "tool"])
            .any(|own| lower_case.contains(own));
        if !is_markup && rest.starts_with("\":") {
            let after_key = rest.split_once("\"name\":").map_or("", |(_, after)| after);
            return first_name(after_key, tools);
        } else if !is_markup {
            return if rest == "\"" {
                Name::None
            } else {
                Name::Unknown
            };
        }
        text = rest;
    }
    Name::None
}

/// A call without a name is to a tool that declares one of its keys.
fn judge_by_keys(text: &str, plan: &Plan) -> Verdict {
    let has_key = |name: &String| {
        let parameters = Parameters::new(plan, name);
        let mut keys = parameters.keys();
        keys.any(|key| text.contains(&format!("\"{key}\":")))
    };
    let names = plan
        .request
        .callable_tools()
        .into_iter()
        .map(|tool| tool.name.clone());
    let names: Vec<_> = names.filter(has_key).collect();
    if names.is_empty() {
        Verdict::Text
    } else {
        Verdict::Call(names)
    }
}

/// Whether the marker that `text` starts with is followed by more of a sentence.
fn is_mentioned_in_prose(text: &str) -> bool {
    let after = text.split_once(['>', ']']).map_or("", |(_, after)| after);
    let next_word = after.trim_start_matches(' ');
    after.starts_with(['.', ',', ';', ':', ')', '`', '"', '\''])
        || after.starts_with(' ') && next_word.starts_with(char::is_alphabetic)
}

/// Whether Markdown is inside a code span or fence, where a call is only quoted.
#[derive(Clone, Default)]
struct CodeTracker {
    /// The number of backticks that opened it.
    opened_by: usize,
    /// The number of backticks just read.
    backticks: usize,
    follows_newline: bool,
}

impl CodeTracker {
    fn is_open(&self) -> bool {
        self.opened_by != self.backticks
    }

    fn read(&mut self, character: char) {
        if character == '`' {
            self.backticks += 1;
            return;
        }
        let backticks = std::mem::take(&mut self.backticks);
        let ends_paragraph = character == '\n' && self.follows_newline;
        self.follows_newline = character == '\n';
        if self.opened_by == 0 {
            self.opened_by = backticks;
        } else if backticks == self.opened_by || ends_paragraph && self.opened_by < 3 {
            self.opened_by = 0;
        }
    }
}
