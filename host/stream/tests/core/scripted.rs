//! A guest that gives prepared answers and records what it is sent.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use toolsift_stream::guest::{
    Component, Event, EventKind, Fault, Input, Instance, Output, Passed, Piece, Promise, Settings,
    TypedAdapter, TypedInstance,
};
use toolsift_stream::{
    CallIdRule, Catalog, Description, Dialect, FinishReason, Message, Options, Stream,
};

#[derive(Clone)]
pub struct Scripted {
    pub description: Description,
    answers: Arc<Mutex<VecDeque<Output>>>,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Scripted {
    /// After the last answer it answers with nothing.
    pub fn new(answers: impl IntoIterator<Item = Output>) -> Self {
        let dialect = Dialect {
            name: "scripted".into(),
            aliases: vec!["rehearsed".into()],
            models: String::new(),
            fallback: false,
            call_id: CallIdRule::Any,
            reasoning: Vec::new(),
            framing: None,
        };
        let description = Description {
            name: "test".into(),
            version: "1".into(),
            dialects: vec![dialect],
            reasoning_styles: Vec::new(),
        };
        Self {
            description,
            answers: Arc::new(Mutex::new(answers.into_iter().collect())),
            calls: Arc::default(),
        }
    }

    pub fn with_ids(mut self, rule: CallIdRule) -> Self {
        self.description.dialects[0].call_id = rule;
        self
    }

    pub fn catalog(&self) -> Catalog {
        Catalog::new([Arc::new(self.clone()) as Arc<dyn Component>], || 7)
    }

    pub fn open(&self, options: &Options) -> Stream {
        self.catalog()
            .find("scripted")
            .unwrap()
            .open(options)
            .unwrap()
    }

    /// Each call's input: `(3 c)` for three bytes passed, the last being `c`, and `#0` for a marker.
    pub fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }
}

impl Component for Scripted {
    fn description(&self) -> &Description {
        &self.description
    }

    fn plugin_file(&self) -> Option<&str> {
        None
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault> {
        Ok(Box::new(TypedAdapter::new(self.clone())))
    }
}

impl TypedInstance for Scripted {
    fn select_markers(
        &mut self,
        _: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        Ok((0..)
            .zip(added_tokens)
            .filter(|(_, text)| **text == "<m>")
            .map(|(index, _)| index)
            .collect())
    }

    fn open(&mut self, _: &Settings<'_>) -> Result<(), Fault> {
        Ok(())
    }

    fn push(&mut self, passed: Option<Passed>, input: Input<'_>) -> Result<Output, Fault> {
        let passed = passed.map_or_else(String::new, |passed| {
            format!("({} {})", passed.bytes, char::from(passed.last_byte))
        });
        let show = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Marker(index) => format!("#{index}"),
        };
        let text = input.pieces().map_or_else(
            || input.text().to_owned(),
            |pieces| pieces.map(show).collect(),
        );
        self.calls.lock().unwrap().push(passed + &text);
        Ok(self.answers.lock().unwrap().pop_front().unwrap_or_default())
    }

    fn finish(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        _: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        Ok(self.push(passed, input)?.events)
    }
}

pub fn answer(kinds: impl IntoIterator<Item = EventKind>, promise: Option<Promise>) -> Output {
    Output {
        events: kinds
            .into_iter()
            .map(|kind| Event { kind, span: None })
            .collect(),
        promise,
    }
}

pub fn start(id: Option<&str>) -> EventKind {
    EventKind::CallStart {
        name: "f".into(),
        id: id.map(Into::into),
    }
}

pub fn arguments(text: &str) -> EventKind {
    EventKind::Arguments(text.into())
}

pub fn push_all(stream: &mut Stream, chunks: &[&str]) -> Message {
    let mut message = Message::default();
    for chunk in chunks {
        message.extend(stream.push_text(chunk).unwrap());
    }
    message
}
