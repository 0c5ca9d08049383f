//! OpenAI's `/v1/chat/completions`.

mod custom;
mod request;
mod response;

use serde::Serialize;

use self::custom::{CustomCalls, Step};
pub use self::request::ChatRequest;
pub use self::response::{Chunk, Completion, message_json, usage_json};
use crate::translation::new_id;
use crate::{Api, ApiError, Blocks, Error, Event, Exchange, Finish, Settings, SseBuffer};

/// Writes one chat completion.
pub struct ChatCompletions {
    completion: Completion,
    custom_calls: CustomCalls,
    include_usage: bool,
    /// The number of choices whose role is still to be sent.
    unopened: u32,
}

impl Api for ChatCompletions {
    const NAME: &str = "chat_completions";

    fn read(body: &[u8], settings: &Settings) -> Result<Exchange<Self>, Error> {
        let ChatRequest {
            request,
            stream,
            include_usage,
            custom_tools,
            left_out_tools,
        } = ChatRequest::read(body)?;
        let completion = Completion {
            id: new_id("chatcmpl-"),
            model: settings.model_name.clone(),
            created: (settings.clock)(),
            reasoning_field: settings.reasoning_field,
        };
        let api = Self {
            completion,
            custom_calls: CustomCalls::new(custom_tools),
            include_usage,
            unopened: request.choices,
        };
        Ok(Exchange {
            request,
            stream,
            left_out_tools,
            api,
        })
    }

    fn name_model(&mut self, name: &str) {
        self.completion.model = name.into();
    }

    fn whole(self, _blocks: Blocks, finish: &Finish) -> impl Serialize {
        let mut completion = self.completion.whole(finish);
        self.custom_calls.rewrite(&mut completion, finish);
        completion
    }

    /// The role waits for the first output, since clients time the first token by it.
    fn open(&mut self, _prompt_tokens: usize, _out: &mut SseBuffer) {}

    fn write(&mut self, event: &Event, out: &mut SseBuffer) {
        for index in 0..std::mem::take(&mut self.unopened) {
            out.data(self.completion.opening(index as usize));
        }
        let chunk = match self.custom_calls.read(event) {
            Step::Other => self.completion.chunk(event),
            Step::Held => None,
            Step::Whole(choice, delta) => Some(self.completion.with_json(choice, delta)),
        };
        if let Some(chunk) = chunk {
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
