//! Jinja as transformers sets it up for chat templates.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::from_args;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value};
use minijinja_contrib::pycompat;

use super::json;

/// The work that one rendering may do: a unit is an instruction, or 64 bytes of text made.
/// A history of 1,000 messages takes well under a tenth of it.
const FUEL: u64 = 20_000_000;

const NAME: &str = "chat template";

/// The variable through which `strftime_now` is handed the time.
pub(super) const NOW: &str = "__local_seconds";

/// A compiled template.
pub(super) struct Jinja(Environment<'static>);

impl Jinja {
    pub(super) fn compile(source: &str) -> Result<Self, Error> {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?;
        environment.set_syntax(syntax);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        // Debug information would copy the messages into errors, and so into logs.
        environment.set_debug(false);
        environment.set_fuel(Some(FUEL));
        environment.set_unknown_method_callback(python_method);
        environment.add_filter("tojson", json::tojson);
        environment.add_function("raise_exception", raise_exception);
        environment.add_function("strftime_now", strftime_now);
        environment.add_test("iterable", |value: &Value| {
            !value.is_none() && value.try_iter().is_ok()
        });
        environment.add_test("sequence", |value: &Value| {
            value.is_undefined() || value.len().is_some()
        });
        let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        environment.add_template_owned(NAME, without_generation_tags(&source))?;
        Ok(Self(environment))
    }

    pub(super) fn render(&self, variables: Value) -> Result<String, Error> {
        self.0.get_template(NAME)?.render(variables)
    }
}

/// `{% generation %}` marks text for training. Here it is a scope and nothing more.
fn without_generation_tags(source: &str) -> String {
    let tags = source.split_inclusive("{%").map(|part| {
        let statement = part.split_once("%}").map_or("", |(statement, _)| statement);
        match statement.trim_matches(['-', '+']).trim() {
            "generation" | "endgeneration" => part.replacen("generation", "with", 1),
            _ => part.to_owned(),
        }
    });
    tags.collect()
}

fn raise_exception(message: &Value) -> Result<Value, Error> {
    Err(Error::new(ErrorKind::InvalidOperation, message.to_string()))
}

fn strftime_now(state: &State, format: &str) -> Result<String, Error> {
    let seconds = state
        .lookup(NOW)
        .and_then(|now| now.as_i64())
        .unwrap_or_default();
    jiff::Timestamp::from_second(seconds)
        .and_then(|now| jiff::fmt::strtime::format(format, now))
        .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

/// The methods of Python's own types, with a few that `pycompat` lacks.
fn python_method(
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
