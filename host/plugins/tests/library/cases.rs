//! Every line of `tests/cases`, whole and under several chunkings, with the lane on and off.

use std::collections::HashSet;
use std::fs;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolsift::{
    Deltas, Error, FinishReason, Message, Options, Stream, Tool, UnknownTools, Vocabulary,
};
use toolsift_hub::ModelFiles;

use crate::BUILTIN;

static GRANITE: LazyLock<Arc<Vocabulary>> = LazyLock::new(|| {
    let files = ModelFiles::locate("ibm-granite/granite-4.0-350m").unwrap();
    let path = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(files.file("tokenizer.json"));
    Arc::new(Vocabulary::from_tokenizer_json(&fs::read(path.unwrap()).unwrap()).unwrap())
});

#[derive(Deserialize)]
struct Case {
    id: String,
    parser: String,
    reasoning_parser: Option<String>,
    options: Option<Box<RawValue>>,
    tools: Option<Arc<[Tool]>>,
    unknown_tools: Option<UnknownTools>,
    #[serde(default)]
    reasoning_open: bool,
    #[serde(default)]
    finish: FinishReason,
    text: Option<String>,
    chunks: Option<Vec<String>>,
    token_ids: Option<Vec<u32>>,
    expect: Expected,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Expected {
    reasoning: String,
    content: String,
    tool_calls: Vec<Value>,
}

fn cases() -> Vec<Case> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases");
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    let lines: String = files
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

impl Case {
    fn run<T>(
        &self,
        no_lane: bool,
        pushes: &[T],
        push: impl for<'a> Fn(&'a mut Stream, &'a T) -> Result<Deltas<'a>, Error>,
    ) -> Message {
        let options = Options {
            tools: self.tools.clone(),
            unknown_tools: self.unknown_tools,
            reasoning_open: self.reasoning_open,
            reasoning_style: self.reasoning_parser.clone(),
            dialect_options: self.options.as_ref().map(|json| json.to_string()),
            vocabulary: self.token_ids.as_ref().map(|_| GRANITE.clone()),
            no_lane,
            ..Options::default()
        };
        let mut stream = BUILTIN.find(&self.parser).unwrap().open(&options).unwrap();
        let mut message = Message::default();
        for input in pushes {
            message.extend(push(&mut stream, input).expect(&self.id));
        }
        message.extend(stream.finish(self.finish).expect(&self.id));
        message
    }

    /// The message under each way of cutting the input, the whole first.
    fn messages(&self, no_lane: bool) -> Vec<Message> {
        if let Some(ids) = &self.token_ids {
            let batched = cuttings(ids)
                .into_iter()
                .map(|cut| self.run(no_lane, &cut, |stream, ids| stream.push_tokens(ids)));
            return batched
                .chain([self.run(no_lane, ids, |stream, &id| stream.push_token(id))])
                .collect();
        }
        let chunks = self
            .chunks
            .clone()
            .unwrap_or_else(|| self.text.iter().cloned().collect());
        let text = chunks.concat();
        let cut = cuttings(text.as_bytes())
            .into_iter()
            .map(|cut| self.run(no_lane, &cut, |stream, bytes| stream.push_bytes(bytes)));
        cut.chain([self.run(no_lane, &chunks, |stream, text| stream.push_text(text))])
            .collect()
    }

    fn check(&self) {
        let messages = [self.messages(false), self.messages(true)].concat();
        let whole = &messages[0];
        assert_eq!(self.comparable(whole), self.expect.tidied(), "{}", self.id);
        let ids: HashSet<_> = whole.tool_calls.iter().map(|call| &call.id).collect();
        assert_eq!(
            ids.len(),
            whole.tool_calls.len(),
            "{} repeats a call id",
            self.id
        );
        for message in &messages {
            assert_eq!(
                without_ids(message),
                without_ids(whole),
                "{} depends on the chunking or the lane",
                self.id
            );
        }
    }

    fn comparable(&self, message: &Message) -> Expected {
        let calls = message.tool_calls.iter().map(|call| {
            let arguments = serde_json::from_str::<Value>(&call.arguments);
            assert_eq!(arguments.is_ok(), call.complete, "{}: {call:?}", self.id);
            match arguments {
                Ok(arguments) => json!({"name": call.name, "arguments": arguments}),
                Err(_) => json!({"name": call.name, "incomplete": true}),
            }
        });
        let (reasoning, content) = (message.reasoning.clone(), message.content.clone());
        Expected {
            reasoning,
            content,
            tool_calls: calls.collect(),
        }
        .tidied()
    }
}

impl Expected {
    /// Cases pin down neither the ends of a text, nor its whitespace around calls, nor how a number
    /// is spelt.
    fn tidied(&self) -> Self {
        let tidy = |text: &str| match self.tool_calls[..] {
            [] => text.trim().to_owned(),
            _ => text.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let tool_calls = self
            .tool_calls
            .iter()
            .map(whole_floats_as_integers)
            .collect();
        Self {
            reasoning: tidy(&self.reasoning),
            content: tidy(&self.content),
            tool_calls,
        }
    }
}

fn whole_floats_as_integers(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(whole_floats_as_integers).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, value)| (key.clone(), whole_floats_as_integers(value)))
            .collect(),
        Value::Number(number) if number.is_f64() => {
            let integer = number
                .as_f64()
                .filter(|&float| float as i64 as f64 == float);
            integer.map_or_else(|| value.clone(), |float| json!(float as i64))
        }
        _ => value.clone(),
    }
}

fn without_ids(message: &Message) -> Message {
    let mut message = message.clone();
    message
        .tool_calls
        .iter_mut()
        .for_each(|call| call.id.clear());
    message
}

/// Whole, one by one, and at random into short and into long pieces.
fn cuttings<T>(input: &[T]) -> Vec<Vec<&[T]>> {
    let mut random = fastrand::Rng::with_seed(input.len() as u64);
    let mut cut = |longest| {
        let mut rest = input;
        let next = || {
            rest.split_off(..random.usize(1..=longest).min(rest.len()))
                .filter(|piece| !piece.is_empty())
        };
        std::iter::from_fn(next).collect()
    };
    vec![vec![input], cut(1), cut(6), cut(40)]
}

#[test]
fn text_cases_pass_however_they_are_cut() {
    let mut cases = cases();
    cases.retain(|case| case.token_ids.is_none());
    cases.iter().for_each(Case::check);
    assert!(cases.len() > 1000);
}

#[test]
fn auto_reads_what_every_template_writes() {
    let lines = include_str!("../../../../tests/cases/templates.jsonl").lines();
    let cases: Vec<Case> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(cases.len() > 1000);
    for case in cases {
        let parser = "auto".to_owned();
        Case { parser, ..case }.check();
    }
}

#[test]
fn token_cases_pass_however_they_are_cut() {
    let mut cases = cases();
    cases.retain(|case| case.token_ids.is_some());
    cases.iter().for_each(Case::check);
    assert!(cases.len() > 10);
}
