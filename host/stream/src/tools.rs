//! The tools on offer, read from a list or from a whole chat request.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, IgnoredAny, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// A tool that the model may call.
///
/// It deserialises from OpenAI's nested form (`{"type": "function", "function": {…}}`) and from the
/// flat form with `name` beside `parameters` or `input_schema`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Tool {
    /// The name that calls use.
    pub name: String,
    /// The JSON Schema of its arguments, as JSON.
    pub parameters: String,
    /// False if its definition had no schema. `parameters` is then `{}`.
    #[serde(skip)]
    pub has_schema: bool,
    /// What it does, for the model to read. Parsers are not told.
    #[serde(skip)]
    pub description: Option<String>,
    /// True if a server must hold its calls to the schema. Parsers are not told.
    #[serde(skip)]
    pub strict: bool,
}

impl Tool {
    /// A tool that is not strict and has no description. `schema` is JSON.
    pub fn new(name: impl Into<String>, schema: Option<String>) -> Self {
        Self {
            name: name.into(),
            has_schema: schema.is_some(),
            parameters: schema.unwrap_or_else(|| "{}".into()),
            description: None,
            strict: false,
        }
    }

    /// Reads the schema, if the tool has one and it is JSON.
    pub fn schema(&self) -> Option<serde_json::Value> {
        let json = self.has_schema.then_some(&self.parameters)?;
        serde_json::from_str(json).ok()
    }
}

/// What is wrong with a list of tools, and at which line and column.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ToolsError(#[from] serde_json::Error);

/// Reads a JSON list of tools, or the `tools` of a chat request. A request without them gives `None`.
pub fn read_tools(json: &str) -> Result<Option<Arc<[Tool]>>, ToolsError> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let tools = deserializer.deserialize_any(ListOrRequest)?;
    deserializer.end()?;
    Ok(tools)
}

struct ListOrRequest;

impl<'de> de::Visitor<'de> for ListOrRequest {
    type Value = Option<Arc<[Tool]>>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of tools or a chat request")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Deserialize::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Some)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Self::Value, A::Error> {
        #[derive(Deserialize)]
        struct Request {
            tools: Option<Arc<[Tool]>>,
            #[serde(alias = "input")]
            messages: Option<IgnoredAny>,
        }
        let request = Request::deserialize(de::value::MapAccessDeserializer::new(members))?;
        if request.tools.is_none() && request.messages.is_none() {
            return Err(de::Error::custom(
                "expected a list of tools or a chat request, but the object has neither `tools` nor `messages`",
            ));
        }
        Ok(request.tools)
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a tool definition")]
struct Definition {
    function: Option<Box<Definition>>,
    name: Option<String>,
    #[serde(alias = "input_schema", alias = "inputSchema")]
    parameters: Option<Box<RawValue>>,
    // These do not matter to parsing, so a wrong type is no error.
    description: Option<Box<RawValue>>,
    strict: Option<Box<RawValue>>,
}

impl<'de> Deserialize<'de> for Tool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut definition = Definition::deserialize(deserializer)?;
        if let Some(function) = definition.function {
            definition = *function;
        }
        let name = (definition.name.filter(|name| !name.is_empty()))
            .ok_or_else(|| de::Error::custom("a tool has no `name`"))?;
        let parameters = definition.parameters.as_deref().map(RawValue::get);
        if parameters.is_some_and(|json| !json.starts_with('{')) {
            return Err(de::Error::custom(format_args!(
                "the `parameters` of the tool {name:?} are not a JSON Schema object"
            )));
        }
        let description = definition.description;
        Ok(Self {
            description: description.and_then(|json| serde_json::from_str(json.get()).ok()),
            strict: definition.strict.is_some_and(|json| json.get() == "true"),
            ..Self::new(name, parameters.map(String::from))
        })
    }
}
