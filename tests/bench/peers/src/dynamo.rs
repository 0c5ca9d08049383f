//! `dynamo-parsers-v2`, through its unified parser and one reused output buffer.

use anyhow::Result;
use dynamo_parsers_v2::{
    Tool, UnifiedParser, UnifiedParserEvent, UnifiedParserInit, UnifiedParserOutput,
    create_unified_parser_for_family,
};

use crate::contest::{Job, Parsed};
use crate::{Peer, add_call};

struct Dynamo {
    parser: Box<dyn UnifiedParser>,
    output: UnifiedParserOutput,
}

pub fn create(job: &Job<'_>) -> Result<Option<Box<dyn Peer>>> {
    if ![
        "glm47",
        "qwen3_coder",
        "gemma4",
        "kimi_k2",
        "deepseek_v4",
        "kimi_k3",
    ]
    .contains(&job.parser.as_str())
    {
        return Ok(None);
    }
    let tools = job.tools.iter().map(|tool| Tool {
        name: tool["function"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
        description: None,
        parameters: tool["function"]["parameters"].clone(),
        strict: None,
    });
    let parser = create_unified_parser_for_family(&job.parser, &tools.collect::<Vec<_>>())?;
    Ok(Some(Box::new(Dynamo {
        parser,
        output: UnifiedParserOutput::default(),
    })))
}

impl Peer for Dynamo {
    fn parse(&mut self, job: &Job<'_>) -> Result<Parsed> {
        let mut parsed = Parsed::default();
        self.parser.reset();
        self.parser
            .initialize_request(UnifiedParserInit::default())?;
        for chunk in &job.chunks {
            self.parser.parse_into(&chunk.0, &mut self.output)?;
            collect(&mut self.output, &mut parsed);
        }
        collect(&mut self.parser.finish_at_eos()?, &mut parsed);
        Ok(parsed)
    }
}

fn collect(output: &mut UnifiedParserOutput, parsed: &mut Parsed) {
    for event in output.events.drain(..) {
        match event {
            UnifiedParserEvent::Text(text) => parsed.content.push_str(&text),
            UnifiedParserEvent::Reasoning(text) => parsed.reasoning.push_str(&text),
            UnifiedParserEvent::ToolCall(call) => add_call(
                parsed,
                call.tool_index,
                call.name.as_deref(),
                &call.arguments,
            ),
            _ => {}
        }
    }
}
