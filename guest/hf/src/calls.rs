//! The body of the `tool_calls` field.

use std::cell::RefCell;

use serde_json::Value;
use toolsift_sdk::forms::PYTHON_LIST;
use toolsift_sdk::grammar::{JSON_CALL, Markers, Reading, Scope};
use toolsift_sdk::json::{self, Syntax};
use toolsift_sdk::{Failure, Grammar, Reader};

use super::regex::{Found, Regex};
use super::tags::Tags;

pub enum Body {
    PythonList,
    /// JSON objects that hold their names. The template's keys come with the usual ones for them.
    Objects(Vec<(String, &'static str)>),
    /// The opening delimiter has the name, and perhaps the id, in these groups.
    Named {
        name: usize,
        id: Option<usize>,
        arguments: Arguments,
    },
}

pub enum Arguments {
    Json(Syntax),
    Tags(Box<Tags>),
}

/// The `tool_calls` field as a grammar, which reads from its opening delimiter on.
pub struct Calls<'a> {
    pub open: &'a Regex,
    pub body: &'a Body,
    pub close: Option<&'a Regex>,
    /// No marker comes before the calls, so only the tool list tells one from text.
    pub is_unmarked: bool,
    /// The calls are the first thing in the turn.
    pub is_start: bool,
}

impl Grammar for Calls<'_> {
    fn markers(&self) -> Markers {
        Markers::default()
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move {
            let opening = self
                .open
                .peek(reader, &Found::default(), self.is_start)
                .await?;
            reader.advance(opening.length);
            self.body.read_calls(reader, &opening, self.close).await
        })
    }

    fn scope(&self) -> Scope {
        if self.is_unmarked {
            Scope::DOUBTFUL
        } else {
            Scope::MARKED
        }
    }
}

/// The path in a placeholder such as `{content.name}`.
fn placeholder(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix('{')?.strip_suffix('}')
}

impl Body {
    pub fn read(spec: &Value, open: &Regex, close: Option<&Regex>) -> Result<Self, String> {
        let (transform, options) = (&spec["transform"], &spec["content_args"]);
        let function = transform.get("function").unwrap_or(transform);
        let group = |value: &Value| open.group(placeholder(value)?);
        let kind = spec["content"].as_str().unwrap_or("text");
        let arguments = match (kind, group(&function["name"])) {
            ("python-call-list", _) => return Ok(Self::PythonList),
            ("json", None) => return Ok(Self::Objects(usual_keys(function, &transform["id"]))),
            ("json", _) => Arguments::Json(syntax(&options["string_delims"])?),
            ("xml-inline", _) => Arguments::Tags(Tags::xml(options)?.into()),
            ("kv-lines", _) => Arguments::Tags(
                Tags::lines(options, close.map(|close| close.source.as_str()))?.into(),
            ),
            _ => return Err(format!("calls cannot be read as `{kind}`")),
        };
        let name = group(&function["name"]).filter(|_| function["arguments"] == "{content}");
        let name = name.ok_or(
            "`transform` must take the name from `open_pattern`, and `{content}` as the arguments",
        )?;
        Ok(Self::Named {
            name,
            id: group(&transform["id"]),
            arguments,
        })
    }

    pub fn literals(&self) -> String {
        let Self::Named { arguments, .. } = self else {
            return String::new();
        };
        match arguments {
            Arguments::Tags(tags) => tags.literals(),
            Arguments::Json(Syntax::Gemma(quote)) => (*quote).into(),
            Arguments::Json(_) => String::new(),
        }
    }

    /// Reads what follows the opening delimiter, which was `opening`, up to and with `close`.
    async fn read_calls(
        &self,
        reader: &Reader,
        opening: &Found,
        close: Option<&Regex>,
    ) -> Result<(), Failure> {
        match self {
            Self::PythonList => PYTHON_LIST.read(reader).await?,
            Self::Objects(keys) => {
                let is_list = reader.skip_tag(&["["]).await.is_ok();
                JSON_CALL.read_renamed(reader, keys).await?;
                while is_list && !reader.close(&["]", ", ]"]).await {
                    reader.expect(b',').await?;
                    JSON_CALL.read_renamed(reader, keys).await?;
                }
            }
            Self::Named {
                name,
                id,
                arguments,
            } => {
                // At the very end of the input, the name may be the start of a longer one.
                let name = opening.group(Some(*name)).unwrap_or_default();
                let is_last = reader.with_since(reader.position() - opening.length, |read| {
                    read.ends_with(name)
                });
                if is_last && reader.peek().await.is_err() {
                    return Err(Failure::Mismatch);
                }
                reader.start_call(name.trim_ascii(), opening.group(*id))?;
                match arguments {
                    Arguments::Json(syntax) => json::read_arguments(reader, *syntax).await?,
                    Arguments::Tags(tags) => tags.read(reader, close).await?,
                }
                reader.end_call();
            }
        }
        if let Some(close) = close {
            while read_close(reader, close).await {}
        }
        Ok(())
    }
}

/// Settles a closing delimiter, or what the end of the input left of one. True if more may follow.
async fn read_close(reader: &Reader, close: &Regex) -> bool {
    let _ = reader.skip_space().await;
    let found = close.read(reader).await;
    match found {
        Ok(Found { length: 0, .. }) | Err(Failure::Mismatch) => reader.rewind(0),
        Ok(_) => reader.closed(),
        Err(Failure::Cut) => reader.settle_rest(),
    }
    found.is_ok_and(|found| found.length > 0)
}

fn usual_keys(function: &Value, id: &Value) -> Vec<(String, &'static str)> {
    let mut keys = Vec::new();
    for (value, usual) in [
        (&function["name"], "name"),
        (&function["arguments"], "arguments"),
        (function, "function"),
        (id, "id"),
    ] {
        let path = placeholder(value)
            .into_iter()
            .flat_map(|path| path.strip_prefix("content.").unwrap_or(path).rsplit('.'));
        keys.extend(path.map(String::from).zip([usual, "function"]));
    }
    keys
}

fn syntax(delimiters: &Value) -> Result<Syntax, String> {
    thread_local! {
        /// The SDK needs a quotation mark to last, so each different one is kept for good.
        static QUOTES: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
    }
    let pair = &delimiters[0];
    match pair[0].as_str() {
        None => Ok(Syntax::Json),
        Some(quote)
            if pair[1] == quote && delimiters[1].is_null() && !quote.trim_ascii().is_empty() =>
        {
            QUOTES.with_borrow_mut(|quotes| {
                let known = quotes.iter().copied().find(|known| *known == quote);
                Ok(Syntax::Gemma(known.unwrap_or_else(|| {
                    quotes.push_mut(quote.to_owned().leak())
                })))
            })
        }
        Some(_) => Err("`string_delims` must be one pair of equal marks".into()),
    }
}
