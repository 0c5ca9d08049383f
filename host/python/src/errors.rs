//! Errors as Python's exceptions.

use std::error::Error;

use pyo3::create_exception;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

create_exception!(
    toolsift,
    ParserFailure,
    PyRuntimeError,
    "The parser trapped, ran into a limit or broke the interface's rules."
);
create_exception!(
    toolsift,
    UnknownTokenError,
    PyValueError,
    "A token id is not in the vocabulary. Nothing of that push was read."
);

pub fn from_stream(error: toolsift::Error) -> PyErr {
    let message = error.to_string();
    match error {
        toolsift::Error::Failed(failure) => Python::attach(|py| {
            let error = ParserFailure::new_err(message);
            let noted = error.value(py).setattr("undelivered", failure.undelivered);
            noted.err().unwrap_or(error)
        }),
        toolsift::Error::UnknownToken { .. } => UnknownTokenError::new_err(message),
        toolsift::Error::Busy { .. } => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

pub fn invalid(error: impl Error) -> PyErr {
    PyValueError::new_err(with_causes(&error))
}

pub fn with_causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
