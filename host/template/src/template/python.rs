//! Behaviour of Python's built-in types that templates rely on and minijinja lacks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Error, ErrorKind, State, Value};
use minijinja_contrib::pycompat;

/// `repr(number)`. Rust turns to an exponent where Python does, but writes `1e-7` for `1e-07`.
pub(super) fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .map(|(digits, exponent)| (digits, exponent.parse::<i32>()))
    {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

/// `str(value)`.
pub(super) fn string(state: &State, value: &Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::String {
        return Ok(value.clone());
    }
    let text = minijinja::filters::string(state, value)?;
    // Only floats are written differently, and only those that end up with an exponent.
    let may_differ = value.is_number()
        || text
            .as_str()
            .is_some_and(|text| text.contains("e-") || text.contains("e1"));
    Ok(if may_differ {
        repr(value, MAX_DEPTH).into()
    } else {
        text
    })
}

/// Deeper than JSON is read. Only a template's own structures can go past it.
const MAX_DEPTH: usize = 130;

fn repr(value: &Value, depth: usize) -> String {
    let items = |write: &dyn Fn(Value) -> String| {
        value
            .try_iter()
            .into_iter()
            .flatten()
            .map(write)
            .collect::<Vec<_>>()
            .join(", ")
    };
    match value.kind() {
        ValueKind::Number if !value.is_integer() => {
            float(f64::try_from(value.clone()).unwrap_or_default())
        }
        ValueKind::Seq if depth > 0 && !value.is_tuple() => {
            format!("[{}]", items(&|item| repr(&item, depth - 1)))
        }
        ValueKind::Map if depth > 0 => {
            let member = |key: Value| {
                format!(
                    "{key:?}: {}",
                    repr(&value.get_item(&key).unwrap_or_default(), depth - 1)
                )
            };
            format!("{{{}}}", items(&member))
        }
        _ => format!("{value:?}"),
    }
}

/// Adds strings as markupsafe does: each that is not marked safe is escaped.
pub(super) fn add_markup(operands: Vec<Value>) -> String {
    let escapes = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&#34;"),
        ('\'', "&#39;"),
    ];
    let write = |operand: Value| {
        let escapes = escapes.iter().filter(|_| !operand.is_safe());
        escapes.fold(operand.to_string(), |text, (sign, entity)| {
            text.replace(*sign, entity)
        })
    };
    operands.into_iter().map(write).collect()
}

/// The methods of strings, lists and dictionaries, with a few that `pycompat` lacks.
pub(super) fn method(
    state: &mut State,
    value: &Value,
    method: &str,
    args: &[Value],
) -> Result<Value, Error> {
    match (value.as_str(), method) {
        (Some(text), "removeprefix") => {
            let (prefix,): (&str,) = from_args(args)?;
            Ok(text.strip_prefix(prefix).unwrap_or(text).into())
        }
        (Some(text), "removesuffix") => {
            let (suffix,): (&str,) = from_args(args)?;
            Ok(text.strip_suffix(suffix).unwrap_or(text).into())
        }
        (Some(text), "rsplit") => {
            let (separator, splits): (&str, Option<usize>) = from_args(args)?;
            let most = splits.map_or(usize::MAX, |splits| splits.saturating_add(1));
            let parts: Vec<&str> = text.rsplitn(most, separator).collect();
            Ok(parts.into_iter().rev().map(Value::from).collect())
        }
        _ => pycompat::unknown_method_callback(state, value, method, args),
    }
}

/// A namespace whose empty lists can be changed. transformers forbids that, but llama.cpp allows
/// it, so the templates in GGUF files may depend on it.
pub(super) fn namespace(members: Option<ValueOrKwargs>) -> Result<Value, Error> {
    let members = members.map(ValueOrKwargs::into_value).unwrap_or_default();
    let member = |key: Value| {
        let value = members.get_item(&key).unwrap_or_default();
        let is_empty_list = value.kind() == ValueKind::Seq && value.len() == Some(0);
        (
            key,
            if is_empty_list {
                Value::from_object(Queue::default())
            } else {
                value
            },
        )
    };
    let members = Value::from_pairs(members.try_iter()?.map(member));
    let (members,) = from_args(std::slice::from_ref(&members))?;
    minijinja::functions::namespace(members)
}

/// A list of strings and numbers. Were it to hold lists, it could hold itself.
#[derive(Debug, Default)]
struct Queue(Mutex<Vec<Value>>);

impl Queue {
    fn items(&self) -> MutexGuard<'_, Vec<Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Object for Queue {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, index: &Value) -> Option<Value> {
        self.items().get(index.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items().len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State,
        method: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        let mut items = self.items();
        match (method, args) {
            ("append", [item]) if item.as_object().is_none() => {
                items.push(item.clone());
                Ok(().into())
            }
            ("pop", [] | [_]) => {
                state.consume_fuel(items.len() as u64)?;
                let index = args
                    .first()
                    .map_or(items.len().checked_sub(1), Value::as_usize);
                let index = index.filter(|&index| index < items.len());
                index
                    .map(|index| items.remove(index))
                    .ok_or_else(|| Error::new(ErrorKind::InvalidOperation, "nothing to pop"))
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}
