//! `/v1/chat/completions`. The translation is in `toolsift_chat::openai`, for browsers to share.

use serde::Serialize;
use toolsift_chat::openai::{ChatRequest, Completion, Failure};
use toolsift_chat::{Error, Event, Finish, Reply};

use super::{Api, Blocks, Exchange, new_id, unix_time};
use crate::Shared;
use crate::sse::Events;

pub struct ChatCompletions {
    completion: Completion,
    include_usage: bool,
    opened: bool,
}

impl Api for ChatCompletions {
    const NAME: &str = "chat_completions";

    fn read(body: &[u8], shared: &Shared) -> Result<Exchange<Self>, Error> {
        let ChatRequest {
            request,
            stream,
            include_usage,
        } = ChatRequest::read(body)?;
        let completion = Completion {
            id: new_id("chatcmpl-"),
            model: shared.config.model_name.clone(),
            created: unix_time(),
            reasoning_field: shared.config.reasoning_field,
        };
        let api = Self {
            completion,
            include_usage,
            opened: false,
        };
        Ok(Exchange {
            request,
            stream,
            api,
        })
    }

    fn whole(self, blocks: Blocks, finish: &Finish) -> impl Serialize {
        let mut reply = Reply::default();
        for block in blocks.0 {
            block.append_to(&mut reply);
        }
        self.completion.whole(&reply, finish)
    }

    /// The role waits for the first output, since clients time the first token by it.
    fn open(&mut self, _prompt_tokens: usize, _out: &mut Events) {}

    fn write(&mut self, event: &Event, out: &mut Events) {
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

    fn close(&mut self, failure: Option<&Failure>, out: &mut Events) {
        match failure {
            Some(failure) => out.named("error", Self::error_json(failure)),
            None => out.raw("data: [DONE]\n\n"),
        }
    }
}
