//! Deletes or doubles each delimiter of some calls in turn. The result must be the original calls,
//! or else lack the damaged call and have a diagnostic: never a complete call that differs.

use std::ops::Range;

use serde_json::json;
use toolsift_stream::{ArgumentStyle, DiagnosticKind, Framing, Message};

use crate::case::Expected;
use crate::generate::TOOL_NAMES;
use crate::invariants::examine;
use crate::turn::{Turn, raw_string_frame};
use crate::{Finding, Subject, Verdict};

pub(crate) const CHECK: &str = "delimiters";
/// How many of the failing changes a report lists.
const LISTED: usize = 8;

/// One delimiter, deleted or doubled.
struct Slip<'a> {
    original: &'a str,
    place: Range<usize>,
    is_doubled: bool,
}

impl Slip<'_> {
    fn delimiter(&self) -> &str {
        &self.original[self.place.clone()]
    }

    fn before(&self) -> &str {
        &self.original[..self.place.start]
    }

    fn after(&self) -> &str {
        &self.original[self.place.end..]
    }

    /// The tags that lead up to the name of the damaged call.
    fn markers_of_call(&self) -> Vec<Range<usize>> {
        let name_at = |name: &str| self.original.find(name);
        let first_name = name_at(TOOL_NAMES[0]).unwrap_or_default();
        let tags = tags(self.original);
        let header = match name_at(TOOL_NAMES[1]) {
            Some(name) if (first_name..name).contains(&self.place.start) => first_name..name,
            _ => 0..first_name,
        };
        Vec::from_iter(tags.into_iter().filter(|tag| header.contains(&tag.start)))
    }

    fn text(&self) -> String {
        let (before, after) = (self.before(), self.after());
        if self.is_doubled {
            return [before, self.delimiter(), self.delimiter(), after].concat();
        }
        // A tag that has a line to itself takes that line with it.
        let next_line = after.strip_prefix('\n').filter(|_| before.ends_with('\n'));
        [before, next_line.unwrap_or(after)].concat()
    }

    fn describe(&self) -> String {
        let change = if self.is_doubled {
            "doubled"
        } else {
            "deleted"
        };
        format!(
            "{:?} at byte {} {change}",
            self.delimiter(),
            self.place.start
        )
    }
}

/// What a format makes unavoidable: the damaged text is also a correct way to write something else.
#[derive(Clone, Copy)]
enum Exception {
    /// `<arg>>tea</arg>` is how the format writes the value `>tea`, and `<q><q>tea</q>` the value
    /// `<q>tea`.
    PartOfValue,
    /// Without its opening tag, an optional argument is the end of the string before it, which may
    /// hold a closing tag.
    JoinsEarlierValue,
    /// Without the marker after it, a name runs into the next word, as in `to=findanalysis`. That is a
    /// call to an unknown tool, and has that diagnostic.
    LongerName,
    /// In `{"name": "f", "arguments": {"a": {"b": 1, "c": 2}}`, the lost brace could be the inner
    /// object's or the call's. Where no closer follows and the turn ends, it is taken to be the call's.
    BorrowedBrace,
    /// Nothing is left that marks the call, so its text is prose like any other and gets no
    /// diagnostic. That is so of every slip in raw JSON and Python calls, and of a call that loses
    /// its only marker. It still gives no wrong call.
    Unmarked,
}

impl Exception {
    const ALL: [Self; 5] = [
        Self::PartOfValue,
        Self::JoinsEarlierValue,
        Self::LongerName,
        Self::BorrowedBrace,
        Self::Unmarked,
    ];

    /// Whether `slip` is of this kind, and `message` is what that makes of it.
    fn explains(self, slip: &Slip<'_>, framing: &Framing, fault: Fault, message: &Message) -> bool {
        let (before, delimiter, after) = (slip.before(), slip.delimiter(), slip.after());
        let is_deleted = !slip.is_doubled;
        let has_argument = |part: &str| {
            let mut calls = message.tool_calls.iter();
            calls.any(|call| call.arguments.contains(part))
        };
        match (self, fault) {
            (Self::PartOfValue, Fault::WrongCall) => {
                let starts_value = STRINGS.iter().any(|text| after.starts_with(text))
                    || is_unquoted(framing) && after.starts_with(&NUMBER.to_string());
                slip.is_doubled && raw_string_frame(framing).is_some() && starts_value
            }
            (Self::JoinsEarlierValue, Fault::WrongCall) => {
                let Some((frame, _)) = raw_string_frame(framing) else {
                    return false;
                };
                let earlier = before.trim_end().strip_suffix(frame.close.trim());
                let follows_string = earlier.is_some_and(|earlier| {
                    STRINGS
                        .iter()
                        .any(|text| earlier.trim_end().ends_with(text))
                });
                is_deleted && delimiter.len() > 1 && follows_string && has_argument("</")
            }
            (Self::LongerName, Fault::WrongCall) => {
                let mut kinds = message.diagnostics.iter().map(|note| note.kind);
                is_deleted
                    && TOOL_NAMES.iter().any(|name| before.ends_with(name))
                    && kinds.any(|kind| kind == DiagnosticKind::UnknownTool)
            }
            (Self::BorrowedBrace, Fault::WrongCall) => {
                let closers = [framing.call_close.as_str(), &framing.calls_close].concat();
                is_deleted && delimiter == "}" && closers.trim() == "}"
            }
            (Self::Unmarked, Fault::NoDiagnostic) => {
                let is_damaged = |tag: &Range<usize>| is_deleted && tag.end == slip.place.end;
                slip.markers_of_call().iter().all(is_damaged)
            }
            _ => false,
        }
    }
}

/// How a damaged call was misread.
#[derive(Clone, Copy)]
enum Fault {
    WrongCall,
    NoDiagnostic,
}

impl Fault {
    fn find(expected: &Expected, message: &Message) -> Option<Self> {
        let calls = message.tool_calls.iter();
        let complete = Vec::from_iter(calls.filter(|call| call.complete));
        let mut originals = expected.tool_calls.iter();
        if !(complete.iter()).all(|call| originals.any(|original| original.is(call))) {
            return Some(Self::WrongCall);
        }
        let is_lost = complete.len() < expected.tool_calls.len();
        (is_lost && message.diagnostics.is_empty()).then_some(Self::NoDiagnostic)
    }

    fn problem(self) -> &'static str {
        match self {
            Self::WrongCall => "a complete call is not the original one",
            Self::NoDiagnostic => "a call is lost without a diagnostic",
        }
    }
}

// The values of the calls, which hold no delimiter.
const STRINGS: [&str; 2] = ["green tea", "notes.txt"];
const NUMBER: u32 = 42;

/// Whether values stand between tags, with no quotation marks around strings.
fn is_unquoted(framing: &Framing) -> bool {
    raw_string_frame(framing).is_some_and(|(frame, _)| !frame.open.ends_with(&frame.close))
}

fn turns(framing: &Framing) -> Vec<Turn> {
    let [q, path] = STRINGS;
    let limit = NUMBER;
    let mut turns = vec![
        vec![json!({"q": q})],
        vec![json!({"q": q, "limit": limit, "file_path": path})],
    ];
    if framing.parallel {
        turns.push(vec![
            json!({"q": q}),
            json!({"file_path": path, "limit": limit}),
        ]);
    }
    let writes_json =
        !matches!(&framing.arguments, ArgumentStyle::Members(style) if !style.nested_json);
    // The delimiters of JSON between two tags belong to that value, which may also be a string.
    if writes_json && !is_unquoted(framing) {
        turns.push(vec![
            json!({"tags": [q, limit], "name": {"a": limit}, "q": q}),
        ]);
    }
    let turn = |arguments: Vec<serde_json::Value>| {
        let objects = arguments
            .iter()
            .filter_map(|value| value.as_object().cloned());
        Turn {
            calls: TOOL_NAMES.into_iter().zip(objects).collect(),
            ..Turn::default()
        }
    };
    turns.into_iter().map(turn).collect()
}

/// Whatever stands in angle brackets, and a word in capitals in square ones.
fn tags(text: &str) -> Vec<Range<usize>> {
    let in_angles = text.match_indices('<').filter_map(|(start, _)| {
        let end = start + 1 + text[start + 1..].find(['<', '>', '\n'])?;
        // MiniMax's `]<]minimax[>[` is one token.
        let edge = usize::from(text[..start].ends_with(']') && text[end..].starts_with(">["));
        text[end..]
            .starts_with('>')
            .then_some(start - edge..end + 1 + edge)
    });
    let in_squares = text.match_indices('[').filter_map(|(start, _)| {
        let is_outside = |letter: char| !letter.is_ascii_uppercase() && letter != '_';
        let end = start + 1 + text[start + 1..].find(is_outside)?;
        (end > start + 1 && text[end..].starts_with(']')).then_some(start..end + 1)
    });
    in_angles.chain(in_squares).collect()
}

/// Each tag, each tag's closing bracket, and each bracket, comma and colon outside the tags.
fn delimiters(text: &str) -> Vec<Range<usize>> {
    let tags = tags(text);
    let punctuation = text
        .match_indices(['{', '}', '[', ']', '(', ')', ',', ':'])
        .filter(|(at, _)| !tags.iter().any(|tag| tag.contains(at)))
        .map(|(at, _)| at..at + 1);
    let tag_ends = tags.iter().map(|tag| tag.end - 1..tag.end);
    let tag_ends = tag_ends.filter(|end| &text[end.clone()] != "[");
    tags.iter()
        .cloned()
        .chain(tag_ends)
        .chain(punctuation)
        .collect()
}

pub(crate) fn check(subject: &Subject, framing: &Framing) -> Finding {
    let (mut tried, mut failures) = (0, Vec::new());
    for turn in turns(framing) {
        let (original, expected) = (subject.turn_sample(&turn).text(), turn.expected());
        let calls_start = original.len() - turn.render_content(subject.parser.dialect()).len();
        let (reasoning, original) = original.split_at(calls_start);
        for (place, is_doubled) in delimiters(original)
            .into_iter()
            .flat_map(|place| [(place.clone(), false), (place, true)])
        {
            let slip = Slip {
                original,
                place,
                is_doubled,
            };
            tried += 1;
            let sample = subject.sample(reasoning.to_owned() + &slip.text());
            let outcome = examine(&subject.parser, &sample).and_then(|message| {
                let is_unexplained = |&fault: &Fault| {
                    let mut exceptions = Exception::ALL.into_iter();
                    !exceptions.any(|exception| exception.explains(&slip, framing, fault, &message))
                };
                match Fault::find(&expected, &message).filter(is_unexplained) {
                    Some(fault) => Err(expected.violation(fault.problem(), &message)),
                    None => Ok(()),
                }
            });
            failures.extend(
                outcome
                    .err()
                    .map(|violation| (slip.describe(), sample, violation)),
            );
        }
    }
    let count = failures.len();
    let listed: Vec<_> = failures
        .iter()
        .take(LISTED)
        .map(|(slip, ..)| slip.clone())
        .collect();
    let Some((_, sample, violation)) = failures.into_iter().next() else {
        return Finding::new(
            CHECK,
            Verdict::Passed,
            format!("{tried} calls with one deleted or doubled"),
        );
    };
    let mut finding = violation.finding(CHECK, sample.to_line(&subject.parser));
    finding.detail = format!(
        "{count} of {tried} fail, such as {}\nin the first, {}",
        listed.join(", "),
        finding.detail
    );
    finding
}
