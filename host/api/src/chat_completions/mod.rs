//! OpenAI's `/v1/chat/completions`.

mod request;
mod response;

use serde::Serialize;

pub use self::request::ChatRequest;
pub use self::response::{Chunk, Completion, message_json, usage_json};
use crate::translation::new_id;
use crate::{Api, ApiError, Blocks, Error, Event, Exchange, Finish, Settings, SseBuffer};

/// Writes one chat completion.
pub struct ChatCompletions {
    completion: Completion,
    include_usage: bool,
    opened: bool,
}

impl Api for ChatCompletions {
    const NAME: &str = "chat_completions";

    fn read(body: &[u8], settings: &Settings) -> Result<Exchange<Self>, Error> {
        let ChatRequest {
            request,
            stream,
            include_usage,
        } = ChatRequest::read(body)?;
        let completion = Completion {
            id: new_id("chatcmpl-"),
            model: settings.model_name.clone(),
            created: (settings.clock)(),
            reasoning_field: settings.reasoning_field,
        };
        let api = Self {
            completion,
            include_usage,
            opened: false,
        };
        Ok(Exchange {
            request,
            stream,
            left_out_tools: Vec::new(),
            api,
        })
    }

    fn whole(self, _blocks: Blocks, finish: &Finish) -> impl Serialize {
        self.completion.whole(finish)
    }

    /// The role waits for the first output, since clients time the first token by it.
    fn open(&mut self, _prompt_tokens: usize, _out: &mut SseBuffer) {}

    fn write(&mut self, event: &Event, out: &mut SseBuffer) {
        if !std::mem::replace(&mut self.opened, true) {
            out.data(self.completion.opening());
        }
        if let Some(chunk) = self.completion.chunk(event) {
            out.data(chunk);
        }
        if let Event::Finish(finish) = event
            && self.include_usage
        {
            out.data(self.completion.usage(&finish.usage));
        }
    }

    fn close(&mut self, failure: Option<&ApiError>, out: &mut SseBuffer) {
        match failure {
            Some(failure) => out.named("error", Self::error_json(failure)),
            None => out.raw("data: [DONE]\n\n"),
        }
    }
}
