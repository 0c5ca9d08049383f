//! Prompts that only an upstream can build, since the model has code in place of a template.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolsift_api::Error;
use toolsift_stream::Vocabulary;

/// Renders a template's variables elsewhere, and waits for the prompt's token ids. The last
/// message is never the assistant's.
pub type Renderer = Arc<dyn Fn(&Map<String, Value>) -> Result<Vec<u32>, Error> + Send + Sync>;

/// The text of a message that is added to a history only to be cut off again.
const FOLLOWER: &str = "Follower7x";

/// A [`Renderer`] in the place of a template.
#[derive(Clone)]
pub(crate) struct RemoteTemplate {
    pub renderer: Renderer,
    pub vocabulary: Arc<Vocabulary>,
    /// The tokens that end a turn.
    pub end_ids: Vec<u32>,
}

impl RemoteTemplate {
    /// The prompt comes back as text, so that guards in it work as they do in any other.
    pub(super) fn render(&self, mut variables: Map<String, Value>) -> Result<String, Error> {
        let messages = variables.get_mut("messages").and_then(Value::as_array_mut);
        let is_followed = messages.is_some_and(follow_last_reply);
        let is_finished =
            variables.insert("add_generation_prompt".into(), true.into()) == Some(false.into());
        if is_followed && !is_finished {
            return Err(Error::invalid(
                "messages",
                "for this model, the last message must not be the assistant's",
            ));
        }
        let mut text = self.decode(&(self.renderer)(&variables)?)?;
        if is_followed && let Some(follower) = text.find(FOLLOWER) {
            let ends = self.end_ids.iter().filter_map(|&id| {
                let token = str::from_utf8(self.vocabulary.bytes(id)?).ok()?;
                Some(text[..follower].rfind(token)? + token.len())
            });
            text.truncate(ends.max().unwrap_or(follower));
        }
        Ok(text)
    }

    fn decode(&self, ids: &[u32]) -> Result<String, Error> {
        let mut bytes = Vec::new();
        for &id in ids {
            let unknown = || {
                Error::Model(format!(
                    "the upstream's prompt has the token {id}, which the model's tokenizer lacks"
                ))
            };
            bytes.extend(self.vocabulary.bytes(id).ok_or_else(unknown)?);
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

/// Engines refuse or change a history that ends with the assistant, so this adds what would follow it.
fn follow_last_reply(messages: &mut Vec<Value>) -> bool {
    let Some(reply) = messages.last().filter(|last| last["role"] == "assistant") else {
        return false;
    };
    let result = |call: &Value| json!({"role": "tool", "tool_call_id": call["id"], "name": call["function"]["name"], "content": FOLLOWER});
    let followers: Vec<Value> = match reply["tool_calls"].as_array() {
        Some(calls) => calls.iter().map(result).collect(),
        None => vec![json!({"role": "user", "content": FOLLOWER})],
    };
    messages.extend(followers);
    true
}
