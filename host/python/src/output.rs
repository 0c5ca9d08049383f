//! What a model generated, in any of the forms that Python holds it in.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyInt, PyList, PyString};
use toolsift::{Deltas, Error, Stream};

pub enum Output {
    Text(PyBackedStr),
    Bytes(PyBackedBytes),
    Id(u32),
    Ids(Vec<u32>),
}

impl Output {
    #[inline]
    pub fn extract(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyInt>() {
            id(value).map(Self::Id)
        } else if value.is_instance_of::<PyString>() {
            value.extract().map(Self::Text)
        } else if let Ok(list) = value.cast::<PyList>() {
            match list.len() {
                1 => id(&list.get_item(0)?).map(Self::Id),
                _ => Self::from_items(value),
            }
        } else if value.is_instance_of::<PyBytes>() {
            Ok(Self::Bytes(value.extract()?))
        } else if let Some(to_list) = value.getattr_opt(intern!(value.py(), "tolist"))? {
            // A tensor, an array or a NumPy integer. One call is far faster than one for each item.
            let plain = to_list.call0()?;
            match plain.is_instance_of::<PyList>() {
                true => Self::from_items(&plain),
                false => id(&plain).map(Self::Id),
            }
        } else {
            Self::from_items(value)
        }
    }

    fn from_items(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let items = value.try_iter().map_err(|_| {
            let found = value.get_type();
            PyTypeError::new_err(format!(
                "expected text, a token id or token ids, not {found}"
            ))
        })?;
        let ids: PyResult<_> = items.map(|item| id(&item?)).collect();
        ids.map(Self::Ids)
    }

    /// `None` for text.
    pub fn ids(&self) -> Option<&[u32]> {
        match self {
            Self::Id(id) => Some(std::slice::from_ref(id)),
            Self::Ids(ids) => Some(ids),
            Self::Text(_) | Self::Bytes(_) => None,
        }
    }

    /// Bytes of text, or tokens.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Id(_) => 1,
            Self::Ids(ids) => ids.len(),
        }
    }

    #[inline]
    pub fn push_to<'a>(&'a self, stream: &'a mut Stream) -> Result<Deltas<'a>, Error> {
        match self {
            Self::Text(text) => stream.push_text(text),
            Self::Bytes(bytes) => stream.push_bytes(bytes),
            Self::Id(id) => stream.push_token(*id),
            Self::Ids(ids) => stream.push_tokens(ids),
        }
    }
}

#[inline]
fn id(value: &Bound<'_, PyAny>) -> PyResult<u32> {
    value
        .extract()
        .map_err(|_| match value.is_instance_of::<PyInt>() {
            true => PyValueError::new_err(format!("{value} is not a token id")),
            false => {
                let found = value.get_type();
                PyTypeError::new_err(format!("a token id is an integer, not {found}"))
            }
        })
}
