//! Small requests that show how an upstream is set up.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::Mutex;
use toolsift_chat::Job;
use toolsift_template::Model;

use crate::{Kind, StartError, Upstream, gguf};

/// How long an answer is trusted, since vLLM may be restarted with other flags.
const MAX_AGE: Duration = Duration::from_secs(60);

/// A text that no model would start its reasoning with.
const FORCED_TEXT: &str = "zq";

/// Words that no two vocabularies give the same ids.
const SAMPLE: &str = "weather in Zürich";

/// Whether vLLM holds a grammar back until reasoning has ended, and when that was found out.
#[derive(Default)]
pub struct GrammarStart(Mutex<Option<(Instant, bool)>>);

impl Upstream {
    /// With `--reasoning-parser`, vLLM applies a grammar only after the reasoning. It must then
    /// not expect the end of the reasoning a second time.
    pub(crate) async fn fit_grammar(&self, job: &mut Job) {
        if let (Kind::Vllm, Some(constraint), Some(block)) =
            (self.kind, &job.constraint, &job.open_reasoning)
            && self.defers_grammars(&block.open).await
            && let Some(rest) = constraint.after(&block.close)
        {
            job.constraint = Some(rest);
        }
    }

    /// No endpoint tells, so this has it generate one token inside a reasoning block.
    async fn defers_grammars(&self, open_marker: &str) -> bool {
        let mut known = self.grammar_start.0.lock().await;
        if known.is_none_or(|(asked_at, _)| asked_at.elapsed() > MAX_AGE) {
            let body = json!({
                "model": self.model.id,
                "prompt": format!("Hello.{open_marker}"),
                "max_tokens": 1,
                "temperature": 0,
                "structured_outputs": {"grammar": format!("root ::= {FORCED_TEXT:?}")},
            });
            let answer = self
                .client
                .fetch::<Value>(self.client.post("/v1/completions").json(&body))
                .await;
            if let Some(text) = answer.unwrap_or_default()["choices"][0]["text"].as_str() {
                *known = Some((
                    Instant::now(),
                    text.is_empty() || !FORCED_TEXT.starts_with(text),
                ));
            }
        }
        known.is_some_and(|(_, defers)| defers)
    }

    /// Refuses a model whose ids would mean something else to the upstream, if that can tell.
    pub(crate) async fn check_tokenizer(&self, model: &Model) -> Result<(), StartError> {
        let ids = match self.kind {
            _ if model.encoder().is_none() => return Ok(()),
            Kind::OpenAi => return Ok(()),
            Kind::LlamaServer => {
                gguf::tokenize(&self.client, &self.model.id, vec![SAMPLE.into()]).await
            }
            Kind::Vllm | Kind::Sglang => {
                self.client
                    .tokenize(json!({"model": self.model.id, "prompt": SAMPLE}))
                    .await
            }
        };
        let Ok(ids) = ids else { return Ok(()) };
        let bytes = ids
            .iter()
            .flat_map(|&id| model.vocabulary().bytes(id).unwrap_or_default());
        match String::from_utf8_lossy(&Vec::from_iter(bytes.copied())).contains(SAMPLE) {
            true => Ok(()),
            false => Err(StartError::OtherTokenizer),
        }
    }
}
