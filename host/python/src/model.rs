//! A model's chat template and tokenizer, with the parser that reads its output.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice};
use serde_json::Map;
use toolsift::{Delta, Options, Token, Vocabulary};
use toolsift_api::{InputMessage, Request};
use toolsift_template::{
    Format, Model as Checkpoint, ModelFiles, PromptSettings, Prompter, ends_with_marker,
    open_reasoning,
};

use crate::errors::{from_stream, invalid};
use crate::output::Output;
use crate::parser::{Parser, Parsers, builtin};
use crate::rollout::Rollout;
use crate::stream::{Setup, Stream};
use crate::{batch, convert, files, options};

/// How many characters or tokens at a prompt's end are searched for a reasoning marker.
const PROMPT_END: isize = 64;

struct Shared {
    prompter: Prompter,
    parsers: toolsift::Parsers,
    /// The model's own, but one that knows the stop ids.
    vocabulary: Arc<Vocabulary>,
    dialect_options: Option<String>,
    /// What the template makes of a question, with its default settings.
    usual_prompt: String,
    /// Whether the template asks for reasoning by default, if it has a switch for that.
    reasons_by_default: Option<bool>,
}

/// A model's chat template and tokenizer, with the parser that reads its output.
#[pyclass(frozen, module = "toolsift")]
#[derive(Clone)]
pub struct Model {
    shared: Arc<Shared>,
    parser: Option<String>,
    reasoning_parser: Option<String>,
}

impl Shared {
    fn new(files: &ModelFiles, parsers: toolsift::Parsers) -> Result<Self, toolsift_api::Error> {
        let model = Checkpoint::from_files(files)?;
        let dialect_options = model.template().dialect_options();
        let vocabulary = Arc::new(vocabulary_with_stop_ids(&model));
        let source = parsers.clone();
        let prompter = Prompter::new(model, move || source.catalog())?;
        let format = prompter.format(None, None)?;
        let prompt = |thinking: Option<bool>| {
            let switches = ["enable_thinking", "thinking"].into_iter();
            let request = Request {
                messages: vec![InputMessage::User("Hello.".into())],
                template_kwargs: Map::from_iter(
                    switches.filter_map(|name| Some((name.into(), thinking?.into()))),
                ),
                ..Request::default()
            };
            let prompt = prompter.render(&request, &format, PromptSettings::default());
            prompt.unwrap_or_default()
        };
        let [usual_prompt, on, off] = [None, Some(true), Some(false)].map(prompt);
        Ok(Self {
            reasons_by_default: (on != off).then(|| usual_prompt == on),
            usual_prompt,
            vocabulary,
            dialect_options,
            parsers,
            prompter,
        })
    }
}

fn vocabulary_with_stop_ids(model: &Checkpoint) -> Vocabulary {
    let own = model.vocabulary();
    let tokens = (0..own.size() as u32).filter_map(|id| {
        let (bytes, added) = (own.bytes(id)?, own.is_added(id));
        Some(Token { id, bytes, added })
    });
    let stop_ids = model.control_tokens().end_ids().iter().copied();
    Vocabulary::from_tokens(tokens).with_end_of_turn(stop_ids)
}

impl Model {
    pub fn inner(&self) -> &Checkpoint {
        self.shared.prompter.model()
    }

    /// With the parsers that are loaded now.
    fn format(&self) -> PyResult<Format> {
        let (parser, reasoning_parser) = (self.parser.as_deref(), self.reasoning_parser.as_deref());
        let format = self.shared.prompter.format(parser, reasoning_parser);
        format.map_err(invalid)
    }

    pub fn prompt(&self, request: &Request, settings: PromptSettings) -> PyResult<String> {
        let prompt = (self.shared.prompter).render(request, &self.format()?, settings);
        prompt.map_err(invalid)
    }

    pub fn encode(&self, text: &str) -> PyResult<Vec<u32>> {
        let encoder = self.inner().encoder().expect("it was read from files");
        encoder.encode(text).map_err(invalid)
    }

    /// How to read the output that follows `prompt`.
    pub fn setup(&self, prompt: &str) -> PyResult<Setup> {
        let format = self.format()?;
        Ok(Setup {
            options: Options {
                reasoning_open: open_reasoning(prompt, &format.reasoning).is_some(),
                reasoning_style: format.reasoning_style,
                dialect_options: self.shared.dialect_options.clone(),
                vocabulary: Some(self.shared.vocabulary.clone()),
                ..Options::default()
            },
            parser: format.parser,
            is_model: true,
        })
    }

    fn setup_from(
        &self,
        prompt: Option<&Bound<'_, PyAny>>,
        keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Setup> {
        let mut setup = self.setup(&self.end_of_prompt(prompt)?)?;
        setup.options = options::apply(setup.options, keywords)?;
        Ok(setup)
    }

    fn end_of_prompt(&self, prompt: Option<&Bound<'_, PyAny>>) -> PyResult<String> {
        prompt.map_or_else(
            || Ok(self.shared.usual_prompt.clone()),
            |prompt| self.end_of(prompt),
        )
    }

    /// The last words of a prompt or an output, which is text or token ids.
    fn end_of(&self, prompt: &Bound<'_, PyAny>) -> PyResult<String> {
        let length = prompt.len()? as isize;
        let slice = PySlice::new(prompt.py(), (length - PROMPT_END).max(0), length, 1);
        let end = prompt.get_item(slice)?;
        match Output::extract(&end)?.ids() {
            Some(ids) => Ok(self.decode(ids)),
            None => end.extract(),
        }
    }

    fn decode(&self, ids: &[u32]) -> String {
        let vocabulary = self.inner().vocabulary();
        let tokens = Vec::from_iter(ids.iter().filter_map(|&id| vocabulary.bytes(id)));
        String::from_utf8_lossy(&tokens.concat()).into_owned()
    }

    fn guarded_prompt(
        &self,
        messages: &Bound<'_, PyAny>,
        tools: Option<&Bound<'_, PyAny>>,
        add_generation_prompt: bool,
        variables: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<String> {
        let settings = PromptSettings {
            finished: !add_generation_prompt,
            local_seconds: local_seconds(),
        };
        self.prompt(&convert::request(messages, tools, variables)?, settings)
    }
}

pub fn local_seconds() -> i64 {
    let now = jiff::ZonedDateTime::now();
    now.timestamp().as_second() + i64::from(now.offset().seconds())
}

fn closes_reasoning(text: &str, format: &Format) -> bool {
    let mut closers = format.reasoning.iter().map(|pair| &pair.close);
    closers.any(|close| ends_with_marker(text, close))
}

#[pymethods]
impl Model {
    /// Reads the template and the tokenizer of a hub id or a folder, and detects the format.
    #[staticmethod]
    #[pyo3(signature = (model, *, chat_template=None, parser=None, reasoning_parser=None, parsers=None))]
    fn from_pretrained(
        py: Python<'_>,
        model: PathBuf,
        chat_template: Option<String>,
        parser: Option<String>,
        reasoning_parser: Option<String>,
        parsers: Option<&Parsers>,
    ) -> PyResult<Self> {
        let mut files = files::read(
            py,
            &model,
            &Checkpoint::FILES,
            &Checkpoint::OTHER_TOKENIZER_FILES,
        )?;
        if let Some(template) = chat_template {
            files.retain(|name, _| !name.ends_with(".jinja"));
            files.insert("chat_template.jinja".into(), template);
        }
        Self::from_files(py, files, parsers)?.with_parser(parser, reasoning_parser)
    }

    /// The same, from the text of a checkpoint's files by their names.
    #[staticmethod]
    #[pyo3(signature = (files, *, parsers=None))]
    fn from_files(py: Python<'_>, files: ModelFiles, parsers: Option<&Parsers>) -> PyResult<Self> {
        let parsers = match parsers {
            Some(parsers) => parsers.0.clone(),
            None => builtin(py)?.clone(),
        };
        let shared = py.detach(|| Shared::new(&files, parsers));
        Ok(Self {
            shared: Arc::new(shared.map_err(invalid)?),
            parser: None,
            reasoning_parser: None,
        })
    }

    /// The same model with another parser or reasoning style. `None` means the detected one.
    #[pyo3(signature = (parser=None, reasoning_parser=None))]
    fn with_parser(
        &self,
        parser: Option<String>,
        reasoning_parser: Option<String>,
    ) -> PyResult<Self> {
        let model = Self {
            shared: self.shared.clone(),
            parser,
            reasoning_parser,
        };
        model.format()?;
        Ok(model)
    }

    /// The parser that reads its output now.
    #[getter(parser)]
    fn current_parser(&self) -> PyResult<Parser> {
        Parser::named(&self.shared.parsers, &self.format()?.parser.dialect().name)
    }

    /// The parser that the template calls for, and why.
    #[getter]
    fn detection(&self) -> PyResult<String> {
        let detection = self.shared.prompter.detection().map_err(invalid)?;
        Ok(detection.to_string())
    }

    /// The tokens that end a turn.
    #[getter]
    fn stop_token_ids(&self) -> Vec<u32> {
        self.inner().control_tokens().end_ids().to_vec()
    }

    /// The usual markers around its reasoning, unless it is not known to reason.
    #[getter]
    fn reasoning_markers(&self) -> PyResult<Option<(String, String)>> {
        let format = self.format()?;
        let usual = format.reasoning.first().filter(|_| format.reasons);
        Ok(usual.map(|pair| (pair.open.trim().into(), pair.close.trim().into())))
    }

    /// The token ids of a conversation. No message can spell a control token.
    #[pyo3(signature = (messages, tools=None, *, add_generation_prompt=true, **variables))]
    fn render(
        &self,
        messages: &Bound<'_, PyAny>,
        tools: Option<&Bound<'_, PyAny>>,
        add_generation_prompt: bool,
        variables: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Vec<u32>> {
        self.encode(&self.guarded_prompt(messages, tools, add_generation_prompt, variables)?)
    }

    /// The same as text. A control token that a message spells has a word joiner in it.
    #[pyo3(signature = (messages, tools=None, *, add_generation_prompt=true, **variables))]
    fn render_text(
        &self,
        messages: &Bound<'_, PyAny>,
        tools: Option<&Bound<'_, PyAny>>,
        add_generation_prompt: bool,
        variables: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<String> {
        let prompt = self.guarded_prompt(messages, tools, add_generation_prompt, variables)?;
        Ok(self.inner().guard().cut(&prompt).joined())
    }

    /// Starts a stream.
    #[pyo3(signature = (*, prompt=None, **options))]
    fn stream(
        &self,
        prompt: Option<&Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Stream> {
        Stream::new(self.setup_from(prompt, options)?)
    }

    /// Parses a whole output.
    #[pyo3(signature = (output, *, prompt=None, finish=None, **options))]
    fn parse<'py>(
        &self,
        output: &Bound<'py, PyAny>,
        prompt: Option<&Bound<'py, PyAny>>,
        finish: Option<&str>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.setup_from(prompt, options)?
            .parse_to_python(output, finish)
    }

    /// Parses many outputs on all cores, without the GIL.
    #[pyo3(signature = (outputs, *, prompt=None, finish=None, **options))]
    fn parse_batch<'py>(
        &self,
        outputs: &Bound<'py, PyAny>,
        prompt: Option<&Bound<'py, PyAny>>,
        finish: Option<&str>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        batch::parse(&self.setup_from(prompt, options)?, outputs, finish)
    }

    /// Starts a conversation that keeps every sampled id.
    #[pyo3(signature = (messages, tools=None, **variables))]
    fn rollout(
        &self,
        messages: &Bound<'_, PyAny>,
        tools: Option<&Bound<'_, PyAny>>,
        variables: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Rollout> {
        Rollout::new(self.clone(), convert::request(messages, tools, variables)?)
    }

    /// Whether the output after `prompt` starts with reasoning. `thinking` is the request's switch.
    #[pyo3(signature = (prompt=None, thinking=None))]
    fn expects_reasoning(
        &self,
        prompt: Option<&Bound<'_, PyAny>>,
        thinking: Option<bool>,
    ) -> PyResult<bool> {
        let (format, end) = (self.format()?, self.end_of_prompt(prompt)?);
        let is_switched_on = (self.shared.reasons_by_default)
            .is_some_and(|default| format.reasons && thinking.unwrap_or(default));
        Ok(open_reasoning(&end, &format.reasoning).is_some()
            || is_switched_on && !closes_reasoning(&end, &format))
    }

    /// Whether `output` ends with a marker that closes reasoning.
    fn ends_reasoning(&self, output: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(closes_reasoning(&self.end_of(output)?, &self.format()?))
    }

    /// How many of `ids` hold the reasoning that they start with, its markers aside.
    #[pyo3(signature = (ids, *, prompt=None))]
    fn count_reasoning_tokens(
        &self,
        ids: &Bound<'_, PyAny>,
        prompt: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<usize> {
        let Setup {
            parser, options, ..
        } = self.setup_from(prompt, None)?;
        let mut stream = parser.open(&options).map_err(from_stream)?;
        let (output, vocabulary) = (Output::extract(ids)?, self.inner().vocabulary());
        let ids = output.ids().into_iter().flatten().enumerate();
        let mut reasoning = None;
        'read: for (index, &id) in ids.filter(|&(_, &id)| vocabulary.bytes(id).is_some()) {
            for delta in stream.push_token(id).map_err(from_stream)? {
                match delta {
                    Delta::Reasoning(_) => reasoning.get_or_insert(index..index).end = index + 1,
                    Delta::Diagnostic { .. } => {}
                    _ => break 'read,
                }
            }
        }
        // A finished stream's instance is used again.
        let finished = stream.finish(toolsift::FinishReason::Abort);
        finished.map(drop).map_err(from_stream)?;
        Ok(reasoning.map_or(0, |tokens| tokens.len()))
    }
}
