//! The body of `POST /v1/responses`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::blocks::Block;
use crate::fields::{self, Common, Function, Text, TextOrList};
use crate::{Error, InputMessage, RecentItems, Request, past_call};

/// What the ids of reasoning items start with.
pub const REASONING_PREFIX: &str = "rs_";

pub struct ResponsesRequest {
    pub request: Request,
    pub stream: bool,
    /// The settings that a response repeats, as an object.
    pub settings: Value,
    /// Whether the client reads reasoning as a summary.
    pub wants_summary: bool,
    /// Whether the client may refer to output items by id.
    pub may_refer: bool,
}

pub fn read(body: &[u8], recent: &RecentItems) -> Result<ResponsesRequest, Error> {
    let body: Body = fields::read_json(body)?;
    let common = body.common;
    refuse_unsupported(&common)?;
    let setting = |name: &str| common.get(name).unwrap_or(&Value::Null);

    let mut messages = Vec::from_iter(body.instructions.clone().map(InputMessage::System));
    for (index, item) in body.input.0.into_iter().enumerate() {
        add_item(&mut messages, item, recent).map_err(|cause| {
            let param = format!("input[{index}]");
            Error::invalid(&param, format!("Invalid `{param}`: {cause}"))
        })?;
    }
    let tools = body.tools.into_iter().flatten();
    let mut request = Request {
        messages,
        tools: tools
            .map(|tool| tool.function.into_tool(&tool.r#type))
            .collect::<Result<_, _>>()?,
        response_format: fields::response_format("text.format", setting("text").get("format"))?,
        max_tokens: fields::token_limit(body.max_output_tokens),
        reasoning_effort: setting("reasoning")["effort"].as_str().map(str::to_owned),
        ..common.request()?
    };
    let tools = request.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema(),
            "strict": tool.strict,
        })
    });
    let mut settings = json!({
        "instructions": body.instructions,
        "max_output_tokens": body.max_output_tokens,
        "parallel_tool_calls": request.parallel_tool_calls,
        "tool_choice": common.get("tool_choice").unwrap_or(&json!("auto")),
        "store": false,
    });
    settings["tools"] = tools.collect();
    for name in ["metadata", "reasoning", "temperature", "text", "top_p"] {
        settings[name] = setting(name).clone();
    }
    fields::choose_tools(&mut request, common.get("tool_choice"))?;
    Ok(ResponsesRequest {
        request,
        stream: common.stream()?,
        settings,
        wants_summary: setting("reasoning")["summary"].is_string(),
        may_refer: *setting("store") != false,
    })
}

fn refuse_unsupported(common: &Common) -> Result<(), Error> {
    let stored = ["previous_response_id", "conversation"];
    if let Some(name) = stored.into_iter().find(|name| common.get(name).is_some()) {
        let message = format!(
            "`{name}` is not supported: this server keeps no stored conversations. \
             Send the whole history as `input`."
        );
        return Err(Error::invalid(name, message));
    }
    common.refuse_any(&["background", "context_management", "prompt"])?;
    let verbosity = common
        .get("text")
        .and_then(|text| text["verbosity"].as_str());
    if verbosity.is_some_and(|verbosity| verbosity != "medium") {
        return Err(Error::unsupported("text.verbosity"));
    }
    let logprobs = "message.output_text.logprobs";
    let included = common.get("include").and_then(Value::as_array);
    if included.is_some_and(|included| included.iter().any(|name| name == logprobs)) {
        return Err(Error::unsupported(logprobs));
    }
    Ok(())
}

fn add_item(
    history: &mut Vec<InputMessage>,
    item: Item,
    recent: &RecentItems,
) -> Result<(), String> {
    // The type may be left out of a message and of a reference.
    let implied = if item.role.is_some() || item.id.is_none() {
        "message"
    } else {
        "item_reference"
    };
    let block = match (item.r#type.as_deref().unwrap_or(implied), item.role) {
        ("message", None) => return Err("missing field `role`".into()),
        ("message", Some(Role::System | Role::Developer)) => {
            history.push(InputMessage::System(item.content.into()));
            return Ok(());
        }
        ("message", Some(Role::User)) => {
            history.push(InputMessage::User(item.content.into()));
            return Ok(());
        }
        ("function_call_output", _) => {
            let (call_id, content) = (item.call_id, item.output.into());
            history.push(InputMessage::Tool { call_id, content });
            return Ok(());
        }
        ("message", Some(Role::Assistant)) => Block::Text(item.content.into()),
        ("reasoning", _) if item.content.0.is_empty() => Block::Reasoning(item.summary.into()),
        ("reasoning", _) => Block::Reasoning(item.content.into()),
        ("function_call", _) => Block::Call(past_call(
            item.call_id,
            item.name.ok_or("missing field `name`")?,
            fields::arguments_text(item.arguments),
        )),
        ("item_reference", _) => recall(&item.id.unwrap_or_default(), recent)?,
        (other, _) => return Err(format!("items of type `{other}` are not supported")),
    };
    block.append_to_history(history);
    Ok(())
}

fn recall(id: &str, recent: &RecentItems) -> Result<Block, String> {
    match recent.text(id) {
        Some(text) if id.starts_with(REASONING_PREFIX) => Ok(Block::Reasoning(text)),
        Some(text) => Ok(Block::Text(text)),
        None => Err(format!(
            "the `item_reference` to `{id}` is not supported: this server keeps no stored \
             conversations. Send the item itself, as clients do when they set `store` to false"
        )),
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Body {
    #[serde(default)]
    input: TextOrList<Item>,
    instructions: Option<String>,
    max_output_tokens: Option<u64>,
    tools: Option<Vec<ToolParam>>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Deserialize)]
struct ToolParam {
    r#type: String,
    #[serde(flatten)]
    function: Function,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    System,
    Developer,
    User,
    Assistant,
}

/// An item of any type, with the members of those that are supported.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an input item")]
struct Item {
    r#type: Option<String>,
    id: Option<String>,
    role: Option<Role>,
    content: Text,
    summary: Text,
    call_id: String,
    name: Option<String>,
    arguments: Value,
    output: Text,
}

impl From<String> for Item {
    fn from(text: String) -> Self {
        Self {
            role: Some(Role::User),
            content: TextOrList(vec![text.into()]),
            ..Self::default()
        }
    }
}
