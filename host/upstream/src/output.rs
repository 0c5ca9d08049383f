//! An upstream's server-sent events, read into [`Output`]s.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use serde::Deserialize;
use serde::de::IgnoredAny;
use sse_core::{SseDecoder, SseEvent};
use toolsift_api::{Error, Usage};
use toolsift_chat::{Generation, Output};
use toolsift_stream::Vocabulary;

use crate::body::Route;
use crate::client::Client;
use crate::gguf::PreservedTokens;
use crate::logprobs::{ChoiceLogprobs, Entry, Triple};
use crate::{Kind, Upstream, failure};

/// Room for the event in which each engine repeats the prompt.
const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(64 << 20).unwrap();

/// How long the usage and the end of the body may take to follow the finish reason. Only a body
/// that was read to its end leaves the connection for another job.
const TRAILER_TIMEOUT: Duration = Duration::from_secs(1);

/// Reads `response` only when asked for more, so that a slow client holds the upstream back.
/// Dropping the result closes the connection, which is how these servers are told to stop.
pub fn read(
    upstream: &Upstream,
    route: Route,
    top_logprobs: Option<u32>,
    response: Response,
) -> Generation {
    let stream = CompletionStream {
        response,
        client: upstream.client.clone(),
        kind: upstream.kind,
        route,
        logprobs: top_logprobs.zip(upstream.checkpoint.vocabulary.clone()),
        preserved_tokens: upstream.checkpoint.preserved_tokens.clone(),
        events: SseDecoder::with_limit(MAX_EVENT_BYTES),
        ready: VecDeque::new(),
        last_added_token: None,
        stopped: None,
        usage: Usage::default(),
        ended: false,
    };
    Box::pin(futures::stream::unfold(stream, async |mut stream| {
        Some((stream.next().await?, stream))
    }))
}

struct CompletionStream {
    response: Response,
    client: Client,
    kind: Kind,
    route: Route,
    /// How many alternatives the job asked for, and what spells them.
    logprobs: Option<(u32, Arc<Vocabulary>)>,
    preserved_tokens: PreservedTokens,
    events: SseDecoder,
    ready: VecDeque<Result<Output, Error>>,
    /// llama-server does not say which tokens end a turn, so each added token waits for the next
    /// event to show that it did not.
    last_added_token: Option<Output>,
    /// Whether the model ended its own turn, once the upstream has said.
    stopped: Option<bool>,
    usage: Usage,
    ended: bool,
}

impl CompletionStream {
    async fn next(&mut self) -> Option<Result<Output, Error>> {
        while self.ready.is_empty() && !self.ended {
            let bytes = match self.stopped {
                None => self.client.in_time(self.response.chunk()).await,
                Some(_) => tokio::time::timeout(TRAILER_TIMEOUT, self.response.chunk())
                    .await
                    .map_err(|_| failure::cut()),
            };
            let bytes = bytes.and_then(|bytes| bytes.ok().flatten().ok_or_else(failure::cut));
            if let Err(error) = bytes.and_then(|bytes| self.read_events(bytes)) {
                self.end(error);
            }
        }
        self.ready.pop_front()
    }

    /// However the body ends, that is an error only if no finish reason came before.
    fn end(&mut self, error: Error) {
        self.ended = true;
        self.ready.extend(self.last_added_token.take().map(Ok));
        let usage = self.usage;
        let end = self.stopped.map(|stopped| Output::End { stopped, usage });
        self.ready.push_back(end.ok_or(error));
    }

    fn read_events(&mut self, mut bytes: Bytes) -> Result<(), Error> {
        while let Some(event) = self.events.next(&mut bytes) {
            let SseEvent::Message(event) = event.map_err(failure::unreadable)? else {
                continue;
            };
            match self.route {
                _ if event.data == "[DONE]" && self.stopped.is_none() => return Err(failure::cut()),
                _ if event.data == "[DONE]" => {}
                _ if event.event == "error" => return Err(self.client.refusal(None, &event.data)),
                Route::Llama => self.read_llama_event(&event.data)?,
                Route::SglangGenerate => self.read_sglang_event(&event.data)?,
                _ => self.read_completion_event(&event.data)?,
            }
        }
        Ok(())
    }

    fn read_completion_event(&mut self, data: &str) -> Result<(), Error> {
        let event: CompletionEvent = serde_json::from_str(data).map_err(failure::unreadable)?;
        let (Some(choices), None) = (event.choices, event.error) else {
            return Err(self.client.refusal(None, data));
        };
        if let Some(usage) = event.usage {
            let cached = usage
                .prompt_tokens_details
                .and_then(|details| details.cached_tokens);
            self.usage = Usage {
                prompt_tokens: usage.prompt_tokens,
                cached_tokens: cached.unwrap_or(0),
                completion_tokens: usage.completion_tokens,
            };
        }
        let Some(choice) = choices.into_iter().next() else {
            return Ok(());
        };
        self.push_logprobs(choice.logprobs.unwrap_or_default().into_entries());
        let text = choice
            .text
            .or(choice.delta.and_then(|delta| delta.content))
            .unwrap_or_default();
        match (self.kind, choice.token_ids) {
            (Kind::Vllm | Kind::Sglang, Some(ids)) => self.push_ids(ids),
            _ if text.is_empty() => {}
            (Kind::OpenAi, _) => {
                let ids = Vec::new();
                self.ready.push_back(Ok(Output::Text { text, ids }));
            }
            _ => {
                let cause =
                    "it has no `token_ids`. Upgrade the server, or use --upstream-kind openai";
                return Err(failure::unreadable(cause));
            }
        }
        self.read_finish_reason(choice.finish_reason.as_deref())
    }

    fn read_finish_reason(&mut self, reason: Option<&str>) -> Result<(), Error> {
        match reason {
            None | Some("") => {}
            Some("stop" | "tool_calls") => self.stopped = Some(true),
            Some("length") => self.stopped = Some(false),
            Some(other) => return Err(failure::aborted(other)),
        }
        Ok(())
    }

    fn push_logprobs(&mut self, entries: Vec<Entry>) {
        if let Some((count, vocabulary)) = self.logprobs.as_ref().filter(|_| !entries.is_empty()) {
            let logprobs = entries
                .into_iter()
                .map(|entry| entry.read(*count, vocabulary));
            self.ready
                .push_back(Ok(Output::Logprobs(logprobs.collect())));
        }
    }

    /// Depending on a flag, each event has all the tokens so far or only the new ones.
    fn read_sglang_event(&mut self, data: &str) -> Result<(), Error> {
        fn last<T>(items: &[T], count: usize) -> &[T] {
            &items[items.len().saturating_sub(count)..]
        }

        let event: SglangEvent = serde_json::from_str(data).map_err(failure::unreadable)?;
        let (Some(ids), Some(meta)) = (event.output_ids, event.meta_info) else {
            return Err(self.client.refusal(None, data));
        };
        let new = meta
            .completion_tokens
            .saturating_sub(self.usage.completion_tokens);
        let mut top = last(&meta.output_top_logprobs, new).iter();
        let chosen = last(&meta.output_token_logprobs, new).iter();
        let entry = |chosen| {
            Entry::from_triples(
                chosen,
                top.next().and_then(Option::as_deref).unwrap_or_default(),
            )
        };
        self.push_logprobs(chosen.map(entry).collect());
        self.push_ids(last(&ids, new).into());
        self.usage = Usage {
            prompt_tokens: meta.prompt_tokens,
            cached_tokens: meta.cached_tokens,
            completion_tokens: meta.completion_tokens,
        };
        self.read_finish_reason(meta.finish_reason["type"].as_str())
    }

    /// Ids that arrived together go to the parser together.
    fn push_ids(&mut self, ids: Vec<u32>) {
        match self.ready.back_mut() {
            Some(Ok(Output::Ids(earlier))) => earlier.extend(ids),
            _ => self.ready.push_back(Ok(Output::Ids(ids))),
        }
    }

    fn read_llama_event(&mut self, data: &str) -> Result<(), Error> {
        let event: LlamaEvent = serde_json::from_str(data).map_err(failure::unreadable)?;
        let Some(text) = event.content else {
            return Err(self.client.refusal(None, data));
        };
        if !text.is_empty() || !event.tokens.is_empty() {
            self.ready.extend(self.last_added_token.take().map(Ok));
            self.push_logprobs(event.completion_probabilities);
            let is_added_token =
                matches!(event.tokens[..], [id] if self.preserved_tokens.text(id) == Some(&text));
            let output = Output::Text {
                text,
                ids: event.tokens,
            };
            if is_added_token {
                self.last_added_token = Some(output);
            } else {
                self.ready.push_back(Ok(output));
            }
        }
        if !event.stop {
            return Ok(());
        }
        match event.stop_type.as_deref().unwrap_or("none") {
            "eos" => (self.stopped, self.last_added_token) = (Some(true), None),
            "limit" | "word" => self.stopped = Some(false),
            other => return Err(failure::aborted(other)),
        }
        self.usage = Usage {
            prompt_tokens: event.tokens_evaluated,
            cached_tokens: event
                .timings
                .and_then(|timings| timings.cache_n)
                .unwrap_or(0),
            completion_tokens: event.tokens_predicted,
        };
        Ok(())
    }
}

/// An event of `/v1/completions`, or of vLLM's chat completions.
#[derive(Deserialize)]
struct CompletionEvent {
    choices: Option<Vec<Choice>>,
    usage: Option<CompletionUsage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice {
    text: Option<String>,
    delta: Option<ChatDelta>,
    token_ids: Option<Vec<u32>>,
    logprobs: Option<ChoiceLogprobs>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct ChatDelta {
    content: Option<String>,
}

/// An event of SGLang's `/generate`.
#[derive(Deserialize)]
struct SglangEvent {
    output_ids: Option<Vec<u32>>,
    meta_info: Option<SglangMeta>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SglangMeta {
    prompt_tokens: usize,
    cached_tokens: usize,
    completion_tokens: usize,
    finish_reason: serde_json::Value,
    output_token_logprobs: Vec<Triple>,
    output_top_logprobs: Vec<Option<Vec<Triple>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CompletionUsage {
    prompt_tokens: usize,
    completion_tokens: usize,
    prompt_tokens_details: Option<PromptDetails>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<usize>,
}

/// An event of llama-server's `/completion`. Its ids skip each token that ends inside a character.
#[derive(Default, Deserialize)]
#[serde(default)]
struct LlamaEvent {
    content: Option<String>,
    tokens: Vec<u32>,
    completion_probabilities: Vec<Entry>,
    stop: bool,
    stop_type: Option<String>,
    tokens_evaluated: usize,
    tokens_predicted: usize,
    timings: Option<LlamaTimings>,
}

#[derive(Deserialize)]
struct LlamaTimings {
    cache_n: Option<usize>,
}
