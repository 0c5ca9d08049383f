//! `reasoning-parser` feeding `tool-parser`, with no async runtime in between.

use std::task::{Context, Poll, Waker};

use anyhow::{Context as _, Result, bail};
use openai_protocol::common::Tool;
use reasoning_parser::{ParserResult, ReasoningParser};
use tool_parser::ToolParser;

use crate::contest::{Job, Parsed};
use crate::{Peer, add_call};

/// toolsift's name, then the peer's tool parser and reasoning parser.
const NAMES: [(&str, &str, Option<&str>); 9] = [
    ("hermes", "qwen", Some("qwen3")),
    ("glm47", "glm47_moe", Some("glm45")),
    ("qwen3_coder", "qwen_coder", Some("qwen3")),
    ("gemma4", "gemma4", Some("gemma4")),
    ("kimi_k2", "kimik2", Some("qwen3")),
    ("deepseek_v4", "deepseek_v4", Some("deepseek_v4")),
    ("kimi_k3", "kimi_k3", Some("kimi_k3")),
    ("pythonic", "pythonic", None),
    ("llama3_json", "llama", None),
];

struct Smg {
    reasoning: Option<Box<dyn ReasoningParser>>,
    calls: Box<dyn ToolParser>,
    tools: Vec<Tool>,
}

pub fn create(job: &Job<'_>) -> Result<Option<Box<dyn Peer>>> {
    let Some((_, calls, reasoning)) = NAMES.into_iter().find(|(name, ..)| *name == job.parser)
    else {
        return Ok(None);
    };
    let reasoning = reasoning.map(|name| {
        reasoning_parser::ParserFactory::new()
            .registry()
            .create_parser(name)
            .context(name)
    });
    Ok(Some(Box::new(Smg {
        reasoning: reasoning.transpose()?,
        calls: tool_parser::ParserFactory::new()
            .registry()
            .create_parser(calls)
            .context(calls)?,
        tools: serde_json::from_value(job.tools.clone().into())?,
    })))
}

impl Peer for Smg {
    fn parse(&mut self, job: &Job<'_>) -> Result<Parsed> {
        let mut parsed = Parsed::default();
        self.calls.reset();
        self.reasoning.iter_mut().for_each(|parser| parser.reset());
        for chunk in &job.chunks {
            match &mut self.reasoning {
                Some(parser) => {
                    let split = parser.parse_reasoning_streaming_incremental(&chunk.0)?;
                    self.read_split(split, &mut parsed)?;
                }
                None => self.read_calls(&chunk.0, &mut parsed)?,
            }
        }
        if let Some(parser) = &mut self.reasoning {
            let split = parser.flush()?;
            self.read_split(split, &mut parsed)?;
        }
        parsed
            .content
            .push_str(&self.calls.take_unstreamed_normal_text());
        for call in self.calls.get_unstreamed_tool_args().unwrap_or_default() {
            add_call(
                &mut parsed,
                call.tool_index,
                call.name.as_deref(),
                &call.parameters,
            );
        }
        Ok(parsed)
    }
}

impl Smg {
    fn read_split(&mut self, split: ParserResult, parsed: &mut Parsed) -> Result<()> {
        parsed.reasoning.push_str(&split.reasoning_text);
        if split.normal_text.is_empty() {
            Ok(())
        } else {
            self.read_calls(&split.normal_text, parsed)
        }
    }

    fn read_calls(&mut self, text: &str, parsed: &mut Parsed) -> Result<()> {
        let mut future = self.calls.parse_incremental(text, &self.tools);
        let Poll::Ready(result) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        else {
            bail!("the parser is waiting for something");
        };
        let result = result?;
        parsed.content.push_str(&result.normal_text);
        for call in result.calls {
            add_call(
                parsed,
                call.tool_index,
                call.name.as_deref(),
                &call.parameters,
            );
        }
        Ok(())
    }
}
