//! One generation on its way through a parser.

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use toolsift::{Deltas, Error, FinishReason, Message, Options};

use crate::convert;
use crate::delta::Delta;
use crate::errors::from_stream;
use crate::output::Output;
use crate::result::Parsed;

/// Above this many bytes or tokens, a whole output is parsed without the GIL. Below it, taking the
/// GIL back could cost more than the parsing.
const LONG_OUTPUT: usize = 16 << 10;

/// A parser, and how to open it.
#[derive(Clone)]
pub struct Setup {
    pub parser: toolsift::Parser,
    pub options: Options,
    /// The options came from a model, whose stop ids tell whether a turn of ids is over.
    pub is_model: bool,
}

impl Setup {
    /// With a vocabulary, markers that are tokens count only as ids. So text is read without one.
    fn open(&self, reads_ids: bool) -> Result<toolsift::Stream, Error> {
        if reads_ids || self.options.vocabulary.is_none() {
            return self.parser.open(&self.options);
        }
        self.parser.open(&Options {
            vocabulary: None,
            ..self.options.clone()
        })
    }

    fn default_reason(&self, last_id: Option<u32>) -> FinishReason {
        match (&self.options.vocabulary, last_id) {
            (Some(vocabulary), Some(id)) if self.is_model && !vocabulary.ends_turn(id) => {
                FinishReason::Length
            }
            _ => FinishReason::Stop,
        }
    }

    pub fn parse(&self, output: &Output, reason: Option<FinishReason>) -> Result<Parsed, Error> {
        let ids = output.ids();
        let ended_by = reason.unwrap_or_else(|| self.default_reason(last_id(output)));
        let mut stream = self.open(ids.is_some())?;
        let message = if let Output::Text(text) = output {
            stream.parse(text, ended_by)?
        } else {
            let mut message = Message::default();
            message.extend(output.push_to(&mut stream)?);
            message.extend(stream.finish(ended_by)?);
            message
        };
        Ok(Parsed { message, ended_by })
    }

    pub fn parse_to_python<'py>(
        &self,
        output: &Bound<'py, PyAny>,
        reason: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = output.py();
        let (output, reason) = (Output::extract(output)?, convert::finish_reason(reason)?);
        let parse = || self.parse(&output, reason);
        let parsed = match output.size() > LONG_OUTPUT {
            true => py.detach(parse),
            false => parse(),
        };
        parsed.map_err(from_stream)?.to_python(py)
    }
}

#[inline]
fn last_id(output: &Output) -> Option<u32> {
    output.ids()?.last().copied()
}

enum State {
    /// With a vocabulary, the first push decides whether the stream reads ids.
    Unopened,
    /// The mutex is never locked. It only makes the class `Sync`, as PyO3 requires.
    Open(Box<Mutex<toolsift::Stream>>),
    Finished(FinishReason),
    Closed,
}

impl State {
    fn open(setup: &Setup, reads_ids: bool) -> PyResult<Self> {
        let stream = setup.open(reads_ids).map_err(from_stream)?;
        Ok(Self::Open(Box::new(Mutex::new(stream))))
    }

    #[inline]
    fn stream(&mut self, setup: &Setup, reads_ids: bool) -> PyResult<&mut toolsift::Stream> {
        if let Self::Unopened = self {
            *self = Self::open(setup, reads_ids)?;
        }
        match self {
            Self::Open(stream) => Ok(stream.get_mut().unwrap_or_else(PoisonError::into_inner)),
            _ => Err(from_stream(Error::Finished)),
        }
    }
}

/// One generation on its way through a parser: push text or token ids, then finish.
#[pyclass(module = "toolsift")]
pub struct Stream {
    setup: Setup,
    state: State,
    message: Message,
    last_id: Option<u32>,
}

impl Stream {
    pub fn new(setup: Setup) -> PyResult<Self> {
        Ok(Self {
            state: match setup.options.vocabulary {
                Some(_) => State::Unopened,
                None => State::open(&setup, false)?,
            },
            setup,
            message: Message::default(),
            last_id: None,
        })
    }
}

#[pymethods]
impl Stream {
    /// Reads text, a token id or token ids, and returns the deltas that are now certain.
    #[pyo3(signature = (output, /))]
    fn push<'py>(&mut self, output: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let py = output.py();
        let output = Output::extract(output)?;
        if output.size() == 0 && matches!(self.state, State::Unopened) {
            return Ok(PyList::empty(py));
        }
        let stream = self.state.stream(&self.setup, output.ids().is_some())?;
        let deltas = output.push_to(stream).map_err(from_stream)?;
        self.last_id = last_id(&output).or(self.last_id);
        release(py, deltas, &mut self.message)
    }

    /// Ends the stream, and returns all that was held.
    #[pyo3(signature = (reason=None))]
    fn finish<'py>(
        &mut self,
        py: Python<'py>,
        reason: Option<&str>,
    ) -> PyResult<Bound<'py, PyList>> {
        let reason = convert::finish_reason(reason)?
            .unwrap_or_else(|| self.setup.default_reason(self.last_id));
        let stream = self.state.stream(&self.setup, false)?;
        let deltas = stream.finish(reason).map_err(from_stream)?;
        let released = release(py, deltas, &mut self.message);
        self.state = State::Finished(reason);
        released
    }

    /// What the deltas add up to, once the stream is finished.
    #[getter]
    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let State::Finished(ended_by) = self.state else {
            return Err(PyValueError::new_err(
                "the stream has no result until `finish` has returned",
            ));
        };
        let message = self.message.clone();
        Parsed { message, ended_by }.to_python(py)
    }

    /// Abandons the stream, unless it is finished.
    fn close(&mut self) {
        if !matches!(self.state, State::Finished(_)) {
            self.state = State::Closed;
        }
    }

    fn __enter__(stream: Py<Self>) -> Py<Self> {
        stream
    }

    fn __exit__(&mut self, _type: Py<PyAny>, _value: Py<PyAny>, _traceback: Py<PyAny>) {
        self.close();
    }
}

#[inline]
fn release<'py>(
    py: Python<'py>,
    deltas: Deltas<'_>,
    message: &mut Message,
) -> PyResult<Bound<'py, PyList>> {
    let deltas = deltas.map(|delta| {
        message.add(delta);
        Delta(delta.into_owned())
    });
    PyList::new(py, deltas)
}
