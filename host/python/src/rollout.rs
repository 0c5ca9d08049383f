//! A conversation as token ids, which grows without changing any id that the model sampled.
//!
//! Rendering a sampled turn again would change its spacing and its tokens. So the template is given
//! a stand-in for that turn, and only the text that it writes after the stand-in is encoded.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use toolsift::{Message, ToolCall};
use toolsift_api::{InputMessage, Request, past_call};
use toolsift_template::PromptSettings;

use crate::convert;
use crate::errors::from_stream;
use crate::model::{Model, local_seconds};
use crate::output::Output;

/// The last words of a stand-in.
const STAND_IN: &str = "T7standIn";

/// A conversation as token ids, which grows without changing any id that the model sampled.
#[pyclass(module = "toolsift")]
pub struct Rollout {
    model: Model,
    /// With a stand-in for each sampled turn.
    request: Request,
    /// The date that the template sees, which must not change at midnight.
    local_seconds: i64,
    /// The text of the first messages, which the template must not change later.
    opening: String,
    /// The text that the next completion follows. Absent between a completion and the next messages.
    prompt: Option<String>,
    /// The prompt, and all that was sampled and added since.
    #[pyo3(get)]
    ids: Vec<u32>,
    /// For each id, whether the model sampled it.
    #[pyo3(get)]
    mask: Vec<bool>,
}

impl Rollout {
    pub fn new(model: Model, request: Request) -> PyResult<Self> {
        let mut rollout = Self {
            model,
            request,
            local_seconds: local_seconds(),
            opening: String::new(),
            prompt: None,
            ids: Vec::new(),
            mask: Vec::new(),
        };
        let prompt = rollout.render(&[], false)?;
        let finished = rollout.render(&[], true)?;
        let same = prompt.bytes().zip(finished.bytes());
        let shared_bytes = same.take_while(|(left, right)| left == right).count();
        rollout.opening =
            before_open_tag(&prompt[..prompt.floor_char_boundary(shared_bytes)]).into();
        rollout.append(&rollout.model.encode(&prompt)?, false);
        rollout.prompt = Some(prompt);
        Ok(rollout)
    }

    fn append(&mut self, ids: &[u32], is_sampled: bool) {
        self.ids.extend(ids);
        self.mask.resize(self.ids.len(), is_sampled);
    }

    fn render(&self, added: &[InputMessage], finished: bool) -> PyResult<String> {
        let mut request = self.request.clone();
        request.messages.extend_from_slice(added);
        let settings = PromptSettings {
            finished,
            local_seconds: self.local_seconds,
        };
        self.model.prompt(&request, settings)
    }

    /// The ids that lead from the sampled turn through `added` to the next turn, and the whole
    /// conversation's text.
    fn continuation(&self, added: &[InputMessage]) -> PyResult<(Vec<u32>, String)> {
        let before = self.render(&[], true)?;
        let stand_ins = before.matches(STAND_IN).count();
        let turn_end = after_stand_in(&before, stand_ins)?;
        let control = self.model.inner().control_tokens();
        let (closing, stop_text) = turn_end.split_at(control.before_end(turn_end).len());

        let marks = Vec::from_iter((0..added.len()).map(|index| format!("T7added{index}x")));
        let marked = Vec::from_iter(added.iter().zip(&marks).map(with_text));
        let probe = self.render(&marked, false)?;
        let probe = after_stand_in(&probe, stand_ins)?;
        if !marks.iter().all(|mark| probe.contains(mark)) {
            return Err(cannot_extend(
                "does not write them all after the sampled turn",
            ));
        }

        let prompt = self.render(added, false)?;
        if !prompt.starts_with(&self.opening) {
            return Err(cannot_extend("then rewrites the first messages"));
        }
        let rest = after_stand_in(&prompt, stand_ins)?
            .strip_prefix(closing.trim_end())
            .ok_or_else(|| cannot_extend("then closes the sampled turn in another way"))?;
        let ids = self.after_sampled_stop(rest, stop_text)?;
        Ok((ids, prompt))
    }

    /// Encodes `rest`, which starts with the token that ends the turn, less that token if the model
    /// has sampled it. A template may write `stop_text` there in a last turn, and another token in
    /// earlier ones.
    fn after_sampled_stop(&self, rest: &str, stop_text: &str) -> PyResult<Vec<u32>> {
        let control = self.model.inner().control_tokens();
        let ids = self.model.encode(rest.trim_start())?;
        let Some(&written) = ids.first().filter(|&&id| control.text(id).is_some()) else {
            return Err(cannot_extend("ends a turn with no special token"));
        };
        let is_sampled = self.ids.last().is_some_and(|&last| {
            let is_usual_stop = |text| stop_text.starts_with(text);
            last == written || control.text(last).is_some_and(is_usual_stop)
        });
        Ok(ids[usize::from(is_sampled)..].to_vec())
    }
}

#[pymethods]
impl Rollout {
    /// Appends the ids that the model sampled, its stop id included, and parses them.
    fn add_completion<'py>(&mut self, ids: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let prompt = self.prompt.as_deref().ok_or_else(|| {
            PyValueError::new_err("the rollout ends with a completion, so add messages first")
        })?;
        let output = Output::extract(ids)?;
        let sampled = (output.ids())
            .ok_or_else(|| PyTypeError::new_err("expected the sampled token ids, not text"))?;
        let mut setup = self.model.setup(prompt)?;
        setup.options.tools = Some(self.request.tools.as_slice().into());
        setup.options.earlier_calls = self.request.earlier_calls();
        let parsed = setup.parse(&output, None).map_err(from_stream)?;

        self.append(sampled, true);
        self.request.messages.push(stand_in(&parsed.message));
        self.prompt = None;
        parsed.to_python(ids.py())
    }

    /// Appends tool results or a user's message, and the start of the model's next turn.
    fn add_messages(&mut self, messages: &Bound<'_, PyAny>) -> PyResult<()> {
        if self.prompt.is_some() {
            return Err(PyValueError::new_err(
                "the rollout ends with a prompt, so add a completion first",
            ));
        }
        let added = convert::request(messages, None, None)?.messages;
        if (added.iter()).any(|message| matches!(message, InputMessage::Assistant(_))) {
            return Err(PyValueError::new_err(
                "the model's own turns are added as ids, with `add_completion`",
            ));
        }
        let (ids, prompt) = self.continuation(&added)?;
        self.append(&ids, false);
        self.request.messages.extend(added);
        self.prompt = Some(prompt);
        Ok(())
    }
}

/// A turn with the same calls as `message`, which ends with [`STAND_IN`].
fn stand_in(message: &Message) -> InputMessage {
    let arguments = format!(r#"{{"key": "{STAND_IN}"}}"#);
    let call = |call: &ToolCall| past_call(call.id.clone(), call.name.clone(), arguments.clone());
    InputMessage::Assistant(Message {
        content: match message.tool_calls[..] {
            [] => STAND_IN.into(),
            _ => String::new(),
        },
        tool_calls: message.tool_calls.iter().map(call).collect(),
        ..Message::default()
    })
}

/// What follows the `count`th [`STAND_IN`] in `text`.
fn after_stand_in(text: &str, count: usize) -> PyResult<&str> {
    let after = text.splitn(count + 1, STAND_IN).nth(count);
    after
        .filter(|_| count > 0)
        .ok_or_else(|| cannot_extend("leaves a sampled turn out"))
}

fn with_text((message, text): (&InputMessage, &String)) -> InputMessage {
    match message {
        InputMessage::Tool { call_id, .. } => InputMessage::Tool {
            call_id: call_id.clone(),
            content: text.clone(),
        },
        InputMessage::System(_) => InputMessage::System(text.clone()),
        _ => InputMessage::User(text.clone()),
    }
}

/// `text` less any start of a tag at its end.
fn before_open_tag(text: &str) -> &str {
    match text.rsplit_once('<') {
        Some((before, tag)) if !tag.contains('>') => before,
        _ => text,
    }
}

fn cannot_extend(reason: &str) -> PyErr {
    PyValueError::new_err(format!(
        "the rollout cannot be extended with these messages: the chat template {reason}"
    ))
}
