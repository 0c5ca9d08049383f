//! The body of `POST /v1/responses`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::tools::{SEARCH_NAME, Shapes, ToolParam, Tools};
use crate::blocks::Block;
use crate::content::Text;
use crate::custom::custom_arguments;
use crate::fields::{self, Common, TextOrList};
use crate::{Error, Images, InputMessage, RecentItems, Request, past_call};

/// What the ids of reasoning items start with.
pub const REASONING_PREFIX: &str = "rs_";

/// The items that hosted tools leave in a history.
const HOSTED_ITEMS: [&str; 6] = [
    "code_interpreter_call",
    "file_search_call",
    "image_generation_call",
    "mcp_call",
    "mcp_list_tools",
    "web_search_call",
];

pub struct ResponsesRequest {
    pub request: Request,
    pub stream: bool,
    pub shapes: Shapes,
    pub left_out_tools: Vec<String>,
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

    let mut tools = Tools::default();
    let mut images = Images::default();
    let declared = tools.add(body.tools.unwrap_or_default())?;
    let mut messages = Vec::from_iter(body.instructions.clone().map(InputMessage::System));
    for (index, item) in body.input.0.into_iter().enumerate() {
        add_item(&mut messages, &mut tools, &mut images, item, recent)
            .map_err(|cause| Error::invalid_member(format!("input[{index}]"), &cause))?;
    }
    let mut request = Request {
        messages,
        images,
        tools: tools.functions,
        response_format: fields::response_format("text.format", setting("text").get("format"))?,
        max_tokens: fields::token_limit(body.max_output_tokens),
        reasoning_effort: setting("reasoning")["effort"].as_str().map(str::to_owned),
        ..common.request()?
    };
    let mut settings = json!({
        "instructions": body.instructions,
        "max_output_tokens": body.max_output_tokens,
        "parallel_tool_calls": request.parallel_tool_calls,
        "tool_choice": common.get("tool_choice").unwrap_or(&json!("auto")),
        "store": false,
    });
    settings["tools"] = declared.declarations.into();
    for name in ["metadata", "reasoning", "temperature", "text", "top_p"] {
        settings[name] = setting(name).clone();
    }
    fields::choose_tools(&mut request, common.get("tool_choice"))?;
    Ok(ResponsesRequest {
        request,
        stream: common.stream()?,
        shapes: tools.shapes,
        left_out_tools: tools.left_out,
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
    let logprobs = "message.output_text.logprobs";
    let included = common.get("include").and_then(Value::as_array);
    if included.is_some_and(|included| included.iter().any(|name| name == logprobs)) {
        return Err(Error::unsupported(logprobs));
    }
    Ok(())
}

fn add_item(
    history: &mut Vec<InputMessage>,
    tools: &mut Tools,
    images: &mut Images,
    item: Item,
    recent: &RecentItems,
) -> Result<(), String> {
    // The type may be left out of a message and of a reference.
    let implied = if item.role.is_some() || item.id.is_none() {
        "message"
    } else {
        "item_reference"
    };
    let call_id = item.call_id.unwrap_or_default();
    let name = item.name.ok_or("missing field `name`");
    let name = name.map(|name| fields::qualified_name(item.namespace.as_deref(), &name));
    let is_hosted = item.execution.as_deref() == Some("server");
    let block = match (item.r#type.as_deref().unwrap_or(implied), item.role) {
        ("message", None) => return Err("missing field `role`".into()),
        ("message", Some(Role::System | Role::Developer)) => {
            history.push(InputMessage::System(item.content.into_message(history)?));
            return Ok(());
        }
        ("message", Some(Role::User)) => {
            history.push(InputMessage::User(
                item.content.into_user_message(history, images)?,
            ));
            return Ok(());
        }
        ("function_call_output" | "custom_tool_call_output", _) => {
            let content = item.output.into_result(images);
            history.push(InputMessage::Tool { call_id, content });
            return Ok(());
        }
        (kind @ ("additional_tools" | "tool_search_output"), _) => {
            let added = tools.add(item.tools).map_err(|error| error.to_string())?;
            if kind == "tool_search_output" && !is_hosted {
                let content = json!({"tools_now_available": added.names}).to_string();
                history.push(InputMessage::Tool { call_id, content });
            }
            return Ok(());
        }
        (kind, _) if is_hosted || HOSTED_ITEMS.contains(&kind) => return Ok(()),
        ("message", Some(Role::Assistant)) => Block::Text(item.content.into()),
        ("reasoning", _) if item.content.0.is_empty() => Block::Reasoning(item.summary.into()),
        ("reasoning", _) => Block::Reasoning(item.content.into()),
        ("function_call", _) => Block::Call(past_call(
            call_id,
            name?,
            fields::arguments_text(item.arguments),
        )),
        ("custom_tool_call", _) => {
            Block::Call(past_call(call_id, name?, custom_arguments(&item.input)))
        }
        ("tool_search_call", _) => {
            let arguments = fields::arguments_text(item.arguments);
            Block::Call(past_call(call_id, SEARCH_NAME.into(), arguments))
        }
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
    call_id: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    arguments: Value,
    input: String,
    execution: Option<String>,
    tools: Vec<ToolParam>,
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
