//! Python's values as the library's.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toolsift::{FinishReason, Tool};
use toolsift_api::Request;
use toolsift_api::chat_completions::ChatRequest;

use crate::errors::invalid;

/// A string is taken to be JSON already.
pub fn json(value: &Bound<'_, PyAny>) -> PyResult<String> {
    static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if value.is_instance_of::<PyString>() {
        return value.extract();
    }
    let dumps = DUMPS.import(value.py(), "toolsift._json", "dumps")?;
    dumps.call1((value,))?.extract()
}

pub fn tools(value: &Bound<'_, PyAny>) -> PyResult<Option<Arc<[Tool]>>> {
    toolsift::read_tools(&json(value)?)
        .map_err(|error| PyValueError::new_err(format!("invalid tools: {error}")))
}

/// The variant of an enum that has this name.
pub fn variant<T: DeserializeOwned>(parameter: &str, name: &str) -> PyResult<T> {
    let name: StrDeserializer<'_, serde::de::value::Error> = name.into_deserializer();
    T::deserialize(name)
        .map_err(|error| PyValueError::new_err(format!("invalid {parameter}: {error}")))
}

pub fn finish_reason(name: Option<&str>) -> PyResult<Option<FinishReason>> {
    name.map(|name| variant("finish reason", name)).transpose()
}

/// Reads a conversation as the server reads that of a chat completion.
pub fn request(
    messages: &Bound<'_, PyAny>,
    offered: Option<&Bound<'_, PyAny>>,
    variables: Option<&Bound<'_, PyDict>>,
) -> PyResult<Request> {
    let body = PyDict::new(messages.py());
    body.set_item("messages", messages)?;
    body.set_item("chat_template_kwargs", variables)?;
    let mut request = ChatRequest::read(json(&body)?.as_bytes())
        .map_err(invalid)?
        .request;
    if let Some(offered) = offered.map(tools).transpose()?.flatten() {
        request.tools = offered.to_vec();
    }
    if !request.images.is_empty() {
        return Err(PyValueError::new_err(
            "messages with images cannot be rendered: only text can",
        ));
    }
    request.validate().map_err(invalid)?;
    Ok(request)
}
