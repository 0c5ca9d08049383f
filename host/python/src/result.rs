//! A finished turn as `toolsift.Result`, a dataclass that can be compared and pickled.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use pythonize::pythonize;
use toolsift::{FinishReason, Message};

pub struct Parsed {
    pub message: Message,
    pub ended_by: FinishReason,
}

impl Parsed {
    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        const MODULE: &str = "toolsift._result";
        static RESULT: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        static TOOL_CALL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        static DIAGNOSTIC: PyOnceLock<Py<PyType>> = PyOnceLock::new();

        let message = &self.message;
        let calls = message.tool_calls.iter().map(|call| {
            let status = pythonize(py, &call.status)?;
            let fields = (&call.id, &call.name, &call.arguments, call.complete, status);
            TOOL_CALL.import(py, MODULE, "ToolCall")?.call1(fields)
        });
        let diagnostics = message.diagnostics.iter().map(|diagnostic| {
            let kind = pythonize(py, &diagnostic.kind)?;
            let fields = (kind, &diagnostic.message, diagnostic.offset);
            DIAGNOSTIC.import(py, MODULE, "Diagnostic")?.call1(fields)
        });
        RESULT.import(py, MODULE, "Result")?.call1((
            &message.reasoning,
            &message.content,
            calls.collect::<PyResult<Vec<_>>>()?,
            diagnostics.collect::<PyResult<Vec<_>>>()?,
            message.finish_reason(self.ended_by),
        ))
    }
}
