//! The keyword arguments that a stream is opened with.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use toolsift::Options;

use crate::convert;
use crate::tokenizer::Tokenizer;

/// Overrides `options` with the keywords that are not `None`.
pub fn apply(mut options: Options, keywords: Option<&Bound<'_, PyDict>>) -> PyResult<Options> {
    for (name, value) in keywords.into_iter().flatten() {
        let name = name.cast::<PyString>()?.to_str()?;
        let set = setter(name)
            .ok_or_else(|| PyTypeError::new_err(format!("unexpected keyword argument '{name}'")))?;
        if !value.is_none() {
            set(&mut options, &value).inspect_err(|error| {
                let _ = error.add_note(value.py(), format!("in the argument '{name}'"));
            })?;
        }
    }
    Ok(options)
}

type Setter = fn(&mut Options, &Bound<'_, PyAny>) -> PyResult<()>;

fn setter(name: &str) -> Option<Setter> {
    Some(match name {
        "tools" => |options, value| {
            options.tools = convert::tools(value)?;
            Ok(())
        },
        "unknown_tools" => |options, value| {
            options.unknown_tools = Some(convert::variant("unknown_tools", value.extract()?)?);
            Ok(())
        },
        "reasoning_open" => |options, value| {
            options.reasoning_open = value.extract()?;
            Ok(())
        },
        "reasoning_parser" => |options, value| {
            options.reasoning_style = Some(value.extract()?);
            Ok(())
        },
        "dialect_options" => |options, value| {
            options.dialect_options = Some(convert::json(value)?);
            Ok(())
        },
        "earlier_calls" => |options, value| {
            options.earlier_calls = value.extract()?;
            Ok(())
        },
        "tokenizer" => |options, value| {
            options.vocabulary = Some(value.cast::<Tokenizer>()?.get().vocabulary.clone());
            Ok(())
        },
        _ => return None,
    })
}
