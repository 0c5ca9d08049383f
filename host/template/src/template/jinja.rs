//! Jinja as transformers sets it up for chat templates.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value};

use super::{json, python, source};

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
        environment.set_unknown_method_callback(python::method);
        environment.set_formatter(|out, state, value| {
            let text = python::string(state, value)?;
            minijinja::escape_formatter(out, state, &text)
        });
        environment.add_filter("string", python::string);
        environment.add_filter(source::ADD_MARKUP, python::add_markup);
        environment.add_function("namespace", python::namespace);
        environment.add_filter("tojson", json::tojson);
        environment.add_function("raise_exception", raise_exception);
        environment.add_function("strftime_now", strftime_now);
        environment.add_test("iterable", |value: &Value| {
            !value.is_none() && value.try_iter().is_ok()
        });
        environment.add_test("sequence", |value: &Value| {
            value.is_undefined() || value.len().is_some()
        });

        environment.add_template_owned(NAME, source::portable(source))?;
        Ok(Self(environment))
    }

    /// Whether the template reads a variable of this name that it does not set itself.
    pub(super) fn reads(&self, name: &str) -> bool {
        self.0
            .get_template(NAME)
            .is_ok_and(|template| template.undeclared_variables(false).contains(name))
    }

    pub(super) fn render(&self, variables: Value) -> Result<String, Error> {
        self.0.get_template(NAME)?.render(variables)
    }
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
