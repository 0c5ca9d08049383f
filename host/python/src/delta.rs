//! A piece of the message.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use pythonize::pythonize;
use toolsift::Delta as Piece;

/// A piece of the message, which is never taken back.
#[pyclass(frozen, eq, module = "toolsift")]
#[derive(PartialEq)]
pub struct Delta(pub Piece);

#[pymethods]
impl Delta {
    #[getter(r#type)]
    fn variant<'py>(&self, py: Python<'py>) -> &Bound<'py, PyString> {
        match self.0 {
            Piece::Reasoning(_) => intern!(py, "reasoning"),
            Piece::Content(_) => intern!(py, "content"),
            Piece::CallStart { .. } => intern!(py, "call-start"),
            Piece::Arguments { .. } => intern!(py, "arguments"),
            Piece::CallEnd { .. } => intern!(py, "call-end"),
            Piece::Diagnostic { .. } => intern!(py, "diagnostic"),
        }
    }

    #[getter]
    fn text(&self) -> &str {
        match &self.0 {
            Piece::Reasoning(text) | Piece::Content(text) | Piece::Arguments { text, .. } => text,
            Piece::Diagnostic { message, .. } => message,
            Piece::CallStart { .. } | Piece::CallEnd { .. } => "",
        }
    }

    #[getter]
    fn index(&self) -> Option<usize> {
        match self.0 {
            Piece::CallStart { index, .. }
            | Piece::Arguments { index, .. }
            | Piece::CallEnd { index, .. } => Some(index),
            _ => None,
        }
    }

    #[getter]
    fn id(&self) -> Option<&str> {
        match &self.0 {
            Piece::CallStart { id, .. } => Some(id),
            _ => None,
        }
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        match &self.0 {
            Piece::CallStart { name, .. } => Some(name),
            _ => None,
        }
    }

    #[getter]
    fn complete(&self) -> bool {
        matches!(self.0, Piece::CallEnd { complete: true, .. })
    }

    #[getter]
    fn status<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        match &self.0 {
            Piece::CallEnd { status, .. } => Ok(Some(pythonize(py, status)?)),
            _ => Ok(None),
        }
    }

    /// The `delta` of a chat completion chunk. A call's end and a diagnostic have none.
    fn to_openai<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let delta = pythonize(py, &self.0.as_ref().to_openai())?;
        if let Piece::CallStart { .. } | Piece::Arguments { .. } = self.0 {
            // An array of fixed length has become a tuple.
            let key = intern!(py, "tool_calls");
            delta.set_item(key, delta.get_item(key)?.cast::<PyTuple>()?.to_list())?;
        }
        Ok(delta)
    }

    fn __repr__(&self) -> String {
        format!("<Delta {:?}>", self.0)
    }
}
