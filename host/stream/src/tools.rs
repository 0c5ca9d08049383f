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
}

impl<'de> Deserialize<'de> for Tool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut definition = Definition::deserialize(deserializer)?;
        if let Some(function) = definition.function {
            definition = *function;
        }
        let name = (definition.name.filter(|name| !name.is_empty()))
            .ok_or_else(|| de::Error::custom("a tool has no `name`"))?;
        let parameters = definition.parameters.as_deref().map_or("{}", RawValue::get);
        if !parameters.starts_with('{') {
            return Err(de::Error::custom(format_args!(
                "the `parameters` of the tool {name:?} are not a JSON Schema object"
            )));
        }
        let parameters = parameters.to_owned();
        Ok(Self { name, parameters })
    }
}
