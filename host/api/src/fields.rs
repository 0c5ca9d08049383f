//! Request fields that the APIs have in common.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toolsift_stream::Tool;

use crate::{Error, Request, ResponseFormat, Sampling, ToolChoice};

/// Sampling parameters that a generator may or may not honour, with the values that change nothing.
const EXTRA_SAMPLING: &[(&str, f64)] = &[
    ("frequency_penalty", 0.0),
    ("logit_bias", 0.0),
    ("min_p", 0.0),
    ("min_tokens", 0.0),
    ("presence_penalty", 0.0),
    ("repetition_penalty", 1.0),
];

/// Parameters of OpenAI, vLLM, SGLang and llama-server that would change the answer, and that
/// nothing here honours. Each is refused unless it is empty, false or zero.
const UNSUPPORTED: &str = "allowed_token_ids audio bad_words chat_template continue_final_message \
    documents dry_multiplier dynatemp_range ebnf echo functions grammar guided_choice \
    guided_grammar guided_json guided_regex ignore_eos include_stop_str_in_output json_schema \
    logits_processors logprobs lora lora_path mirostat moderation no_stop_trim prompt_logprobs \
    regex return_token_ids samplers stop_regex stop_token_ids structural_tag structured_outputs \
    top_a top_logprobs truncate_prompt_tokens use_beam_search xtc_probability";

/// More of those, for which the value that changes nothing is one.
const UNSUPPORTED_UNLESS_ONE: &[&str] = &[
    "best_of",
    "length_penalty",
    "n",
    "repeat_penalty",
    "typical_p",
];

/// Reads a request's body. An error names the field and the place.
pub fn read_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Tracking the path allocates for every key, so it is done only to explain a failure.
    serde_json::from_slice(body).map_err(|error| {
        let mut reader = serde_json::Deserializer::from_slice(body);
        match serde_path_to_error::deserialize::<_, T>(&mut reader) {
            Err(traced) if error.is_data() && traced.path().iter().len() > 0 => {
                let path = traced.path().to_string();
                Error::invalid(&path, format!("Invalid `{path}`: {error}"))
            }
            _ => Error::InvalidRequest {
                message: format!("The body is not a valid JSON request: {error}"),
                param: None,
            },
        }
    })
}

/// Whether a parameter's value asks for nothing.
fn is_unset(value: &Value) -> bool {
    is_neutral(value, 0.0)
}

fn is_neutral(value: &Value, neutral: f64) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(neutral),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

/// The top-level members of a request that its API's own type has no field for. They have the
/// same names and meanings in every API.
#[derive(Debug, Default, Deserialize)]
pub struct Common(Map<String, Value>);

impl Common {
    /// The member `name`, unless it is absent or null.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let value = self.get(name).map(T::deserialize).transpose();
        value.map_err(|error| Error::invalid(name, format!("Invalid `{name}`: {error}")))
    }

    /// Refuses the request if any of the members `names` asks for something.
    pub fn refuse_any(&self, names: &[&str]) -> Result<(), Error> {
        let is_set = |name: &&&str| self.get(name).is_some_and(|value| !is_unset(value));
        names
            .iter()
            .find(is_set)
            .map_or(Ok(()), |name| Err(Error::unsupported(name)))
    }

    /// Whether the answer is to be streamed.
    pub fn stream(&self) -> Result<bool, Error> {
        Ok(self.read("stream")?.unwrap_or(false))
    }

    /// A request with these settings and no messages. Members that no known server reads, and
    /// those that cannot change an answer, such as `user` and `metadata`, are passed over.
    pub fn request(&self) -> Result<Request, Error> {
        for (name, value) in &self.0 {
            let refused = if UNSUPPORTED_UNLESS_ONE.contains(&name.as_str()) {
                !is_neutral(value, 1.0)
            } else {
                !is_unset(value) && UNSUPPORTED.split(' ').any(|known| known == name)
            };
            if refused {
                return Err(Error::unsupported(name));
            }
        }
        Ok(Request {
            sampling: self.sampling()?,
            parallel_tool_calls: self.read("parallel_tool_calls")?.unwrap_or(true),
            template_kwargs: self.read("chat_template_kwargs")?.unwrap_or_default(),
            parser: self.read("tool_call_parser")?.or(self.read("parser")?),
            ..Request::default()
        })
    }

    fn sampling(&self) -> Result<Sampling, Error> {
        let mut extra = Map::new();
        for &(name, neutral) in EXTRA_SAMPLING {
            if let Some(value) = self.get(name).filter(|value| !is_neutral(value, neutral)) {
                extra.insert(name.to_owned(), value.clone());
            }
        }
        // vLLM's clients turn top-k off with -1.
        let top_k = match self.read::<i32>("top_k")? {
            Some(-1) => Some(0),
            _ => self.read("top_k")?,
        };
        Ok(Sampling {
            temperature: self.read("temperature")?,
            top_p: self.read("top_p")?,
            top_k,
            seed: self.read::<i128>("seed")?.map(|seed| seed as u64),
            extra,
        })
    }
}

/// A token limit. One that is too large for any context is clamped.
pub fn token_limit(limit: Option<u64>) -> Option<u32> {
    limit.map(|limit| limit.try_into().unwrap_or(u32::MAX))
}

/// A list, or a string that stands for a list of one. Null is an empty list.
#[derive(Debug)]
pub struct TextOrList<T>(pub Vec<T>);

impl<T> Default for TextOrList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

// Written out because an untagged enum would lose the cause and place of an error in the list.
impl<'de, T: Deserialize<'de> + From<String>> Deserialize<'de> for TextOrList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + From<String>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string or a list")
            }

            fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![text.to_owned().into()])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}

/// A call's arguments in the history, which clients send as JSON text or as an object.
pub fn arguments_text(arguments: Value) -> String {
    match arguments {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The name by which the model knows a tool in a namespace.
pub fn qualified_name(namespace: Option<&str>, name: &str) -> String {
    // Prompts name the tools of the default namespace without it.
    match namespace.filter(|&namespace| namespace != "functions") {
        Some(namespace) => format!("{}__{name}", namespace.trim_end_matches('_')),
        None => name.into(),
    }
}

/// A function on offer.
#[derive(Debug, Default, Deserialize)]
pub struct Function {
    #[serde(default)]
    pub name: String,
    pub description: Option<String>,
    #[serde(alias = "input_schema")]
    pub parameters: Option<Map<String, Value>>,
    pub strict: Option<bool>,
}

impl Function {
    pub fn into_tool(self) -> Result<Tool, Error> {
        if self.name.is_empty() {
            return Err(Error::invalid("tools", "A function has no `name`."));
        }
        let schema = self
            .parameters
            .map(|schema| Value::Object(schema).to_string());
        Ok(Tool {
            description: self.description,
            strict: self.strict.unwrap_or(false),
            ..Tool::new(self.name, schema)
        })
    }
}

/// Applies `tool_choice`, as either of OpenAI's APIs writes it, to a request that has its tools.
pub fn choose_tools(request: &mut Request, choice: Option<&Value>) -> Result<(), Error> {
    let Some(choice) = choice else { return Ok(()) };
    let invalid = || Error::invalid("tool_choice", format!("`tool_choice` cannot be {choice}."));
    let mode = |mode: &Value| match mode.as_str() {
        Some("auto") => Ok(ToolChoice::Auto),
        Some("none") => Ok(ToolChoice::None),
        Some("required") => Ok(ToolChoice::Required),
        _ => Err(invalid()),
    };
    let name = |tool: &Value| {
        let name = details(tool)["name"].as_str().ok_or_else(invalid)?;
        Ok(qualified_name(tool["namespace"].as_str(), name))
    };
    request.tool_choice = match choice["type"].as_str() {
        Some("function" | "custom") => ToolChoice::Named(name(choice)?),
        Some("allowed_tools") => {
            let allowed = details(choice)["tools"].as_array().ok_or_else(invalid)?;
            let names: HashSet<_> = allowed.iter().map(name).collect::<Result<_, Error>>()?;
            request.tools.retain(|tool| names.contains(&tool.name));
            mode(&details(choice)["mode"])?
        }
        _ => mode(choice)?,
    };
    Ok(())
}

/// Reads the form of the content from the field `param`, as any of the APIs writes it.
pub fn response_format(param: &str, format: Option<&Value>) -> Result<ResponseFormat, Error> {
    let Some(format) = format.filter(|format| !format.is_null()) else {
        return Ok(ResponseFormat::Text);
    };
    match (format["type"].as_str(), details(format).get("schema")) {
        (Some("text"), _) => Ok(ResponseFormat::Text),
        (Some("json_object"), None) => Ok(ResponseFormat::JsonObject),
        (Some("json_schema" | "json_object"), Some(schema)) if schema.is_object() => {
            Ok(ResponseFormat::JsonSchema(schema.clone()))
        }
        _ => Err(Error::invalid(
            param,
            format!("`{param}` must be `text`, `json_object`, or `json_schema` with a `schema`."),
        )),
    }
}

/// Chat completions keeps an object's details in a member named by its `type`. Other APIs do not.
fn details(object: &Value) -> &Value {
    let nested = object["type"].as_str().and_then(|kind| object.get(kind));
    nested.unwrap_or(object)
}
