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

/// Parameters of OpenAI, vLLM, SGLang and llama-server that change the answer, and that a generator
/// may or may not honour. They change nothing if they are empty, false or zero.
const EXTRA: &str = "allowed_token_ids bad_words cache_salt dry_multiplier dynatemp_range ebnf \
    frequency_penalty grammar ignore_eos json_schema logit_bias lora lora_path min_p min_tokens \
    mirostat presence_penalty regex samplers stop_regex structured_outputs truncate_prompt_tokens \
    xtc_probability";

/// More of those, for which the value that changes nothing is one.
const EXTRA_UNLESS_ONE: &str = "repeat_penalty repetition_penalty typical_p";

/// Parameters that would change the answer, and that nothing here honours. Those that chat
/// completions have fields for get here only from the other APIs.
const UNSUPPORTED: &str = "audio chat_template continue_final_message echo functions guided_choice \
    guided_grammar guided_json guided_regex include_stop_str_in_output logits_processors logprobs \
    moderation no_stop_trim prompt_logprobs return_token_ids structural_tag top_a top_logprobs \
    use_beam_search";

const UNSUPPORTED_UNLESS_ONE: &str = "best_of length_penalty n";

/// The members that are read here, and the hints and bookkeeping that no engine needs.
const CONSUMED: &str = "add_generation_prompt chat_template_kwargs documents function_call metadata \
    modalities model parallel_tool_calls parser prediction prompt_cache_key prompt_cache_retention \
    response_format safety_identifier seed service_tier stop_token_ids store stream temperature \
    tool_call_parser tool_choice top_k top_p user verbosity web_search_options";

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// Whether a parameter is in one of two lists, and if so whether its value changes anything.
fn effect(name: &str, value: &Value, [unless_zero, unless_one]: [&str; 2]) -> Option<bool> {
    match (lists(unless_zero, name), lists(unless_one, name)) {
        (true, _) => Some(!is_unset(value)),
        (_, true) => Some(!is_neutral(value, 1.0)),
        _ => None,
    }
}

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

    /// A request with these settings and no messages.
    pub fn request(&self) -> Result<Request, Error> {
        for (name, value) in &self.0 {
            if effect(name, value, [UNSUPPORTED, UNSUPPORTED_UNLESS_ONE]) == Some(true) {
                return Err(Error::unsupported(name));
            }
        }
        let mut template_kwargs: Map<_, _> = self.read("chat_template_kwargs")?.unwrap_or_default();
        if let Some(documents) = self.get("documents").filter(|value| !is_unset(value)) {
            template_kwargs.insert("documents".into(), documents.clone());
        }
        Ok(Request {
            model: self.get("model").and_then(Value::as_str).map(String::from),
            sampling: self.sampling()?,
            parallel_tool_calls: self.read("parallel_tool_calls")?.unwrap_or(true),
            template_kwargs,
            parser: self.read("tool_call_parser")?.or(self.read("parser")?),
            ..Request::default()
        })
    }

    /// The members that mean nothing here, for an API whose own members are all known.
    pub fn unknown(&self) -> Map<String, Value> {
        let known = [
            EXTRA,
            EXTRA_UNLESS_ONE,
            UNSUPPORTED,
            UNSUPPORTED_UNLESS_ONE,
            CONSUMED,
        ];
        self.members(|name, _| !known.iter().any(|names| lists(names, name)))
    }

    fn members(&self, is_wanted: impl Fn(&str, &Value) -> bool) -> Map<String, Value> {
        let wanted = self
            .0
            .iter()
            .filter(|(name, value)| !value.is_null() && is_wanted(name, value));
        wanted
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    fn sampling(&self) -> Result<Sampling, Error> {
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
            extra: self.members(|name, value| {
                effect(name, value, [EXTRA, EXTRA_UNLESS_ONE]) == Some(true)
            }),
            neutral: self.members(|name, value| {
                effect(name, value, [EXTRA, EXTRA_UNLESS_ONE]) == Some(false) && value.is_number()
            }),
            unknown: self.members(|name, _| name == "priority"),
            stop_token_ids: self.read("stop_token_ids")?.unwrap_or_default(),
            ..Sampling::default()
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
