//! What is parsed: each kind of generation in each format, cut into a real tokenizer's tokens.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};
use tokenizers::{EncodeOptions, Tokenizer};
use toolsift::{Catalog, Parser, Token, Vocabulary};
use toolsift_hub::ModelFiles;

use crate::contest::{Chunk, Job, Parsed};

const TOKENIZER: &str = "ibm-granite/granite-4.0-350m";
pub const SHORT: &str = "two short calls";

pub struct Format {
    pub parser: &'static str,
    /// Those that are one token in the model's own vocabulary.
    markers: &'static [&'static str],
    /// The text around reasoning, if the model reasons.
    reasoning: Option<[&'static str; 2]>,
    /// The text around content.
    content: [&'static str; 2],
}

const fn format(parser: &'static str, markers: &'static [&'static str]) -> Format {
    Format {
        parser,
        markers,
        reasoning: Some(["<think>", "</think>"]),
        content: ["", ""],
    }
}

/// One dialect of each family.
pub const FORMATS: [Format; 9] = [
    format(
        "hermes",
        &["<think>", "</think>", "<tool_call>", "</tool_call>"],
    ),
    format(
        "glm47",
        &[
            "<think>",
            "</think>",
            "<tool_call>",
            "</tool_call>",
            "<arg_key>",
            "</arg_key>",
            "<arg_value>",
            "</arg_value>",
        ],
    ),
    format(
        "qwen3_coder",
        &["<think>", "</think>", "<tool_call>", "</tool_call>"],
    ),
    Format {
        reasoning: Some(["<|channel>thought\n", "<channel|>"]),
        ..format(
            "gemma4",
            &[
                "<|channel>",
                "<channel|>",
                "<|tool_call>",
                "<tool_call|>",
                "<|\"|>",
            ],
        )
    },
    format(
        "kimi_k2",
        &[
            "<think>",
            "</think>",
            "<|tool_calls_section_begin|>",
            "<|tool_calls_section_end|>",
            "<|tool_call_begin|>",
            "<|tool_call_argument_begin|>",
            "<|tool_call_end|>",
        ],
    ),
    format("deepseek_v4", &["<think>", "</think>", "｜DSML｜"]),
    Format {
        reasoning: Some(["<|open|>think<|sep|>", "<|close|>think<|sep|>"]),
        content: ["<|open|>response<|sep|>", "<|close|>response<|sep|>"],
        ..format("kimi_k3", &["<|open|>", "<|close|>", "<|sep|>"])
    },
    Format {
        reasoning: None,
        ..format("pythonic", &[])
    },
    Format {
        reasoning: None,
        ..format("llama3_json", &["<|python_tag|>"])
    },
];

pub struct Workload {
    pub kind: &'static str,
    pub job: Job<'static>,
    /// The same tokens as the job's chunks.
    pub ids: Vec<u32>,
    pub vocabulary: Arc<Vocabulary>,
    pub expected: Parsed,
}

pub fn all(catalog: &Catalog) -> Result<Vec<Workload>> {
    let runtime = tokio::runtime::Runtime::new()?;
    let json = fs::read_to_string(
        runtime.block_on(ModelFiles::locate(TOKENIZER)?.file("tokenizer.json"))?,
    )?;
    let tokenizer: Tokenizer = tokenizers::from_str(&json).map_err(|error| anyhow!(error))?;
    let base = Vocabulary::from_tokenizer_json(json.as_bytes())?;
    let mut workloads = Vec::new();
    for format in &FORMATS {
        let parser = catalog.find(format.parser)?;
        let vocabulary = Arc::new(format.vocabulary(&base));
        for (kind, expected) in generations()? {
            let Some(text) = format.render(&parser, &expected)? else {
                continue;
            };
            let ids = format.encode(&text, &tokenizer, base.size() as u32)?;
            let (id, parser) = (
                format!("{}: {kind}", format.parser),
                format.parser.to_owned(),
            );
            let job = Job {
                id,
                parser,
                tools: tools(3),
                chunks: chunks(&ids, &vocabulary),
            };
            workloads.push(Workload {
                kind,
                job,
                ids,
                vocabulary: vocabulary.clone(),
                expected,
            });
        }
    }
    Ok(workloads)
}

fn generations() -> Result<[(&'static str, Parsed); 5]> {
    let calls = |calls: &[(&str, Value)]| Parsed {
        calls: calls
            .iter()
            .map(|(name, arguments)| (name.to_string(), arguments.to_string()))
            .collect(),
        ..Parsed::default()
    };
    let write = |bytes| {
        anyhow::Ok(calls(&[(
            "write_file",
            json!({"path": "src/lib.rs", "content": source(bytes)?}),
        )]))
    };
    let weather = ("get_weather", json!({"city": "Paris", "days": 3}));
    let search = (
        "search",
        json!({"query": "ferry times in September", "limit": 5}),
    );
    Ok([
        (SHORT, calls(&[weather, search])),
        (
            "16 KB of prose",
            Parsed {
                content: prose(16_000),
                ..Parsed::default()
            },
        ),
        (
            "32 KB of reasoning",
            Parsed {
                reasoning: prose(32_000),
                content: prose(200),
                calls: Vec::new(),
            },
        ),
        ("4 KB source file", write(4_000)?),
        ("64 KB source file", write(64_000)?),
    ])
}

pub fn tools(count: usize) -> Vec<Value> {
    let tool = |name: &str, text: &str, (other, kind): (&str, &str)| {
        let properties = json!({
            text: {"type": "string", "description": "What the tool works on, as the user gave it."},
            other: {"type": kind, "description": "Leave it out to use the default."},
        });
        let parameters = json!({"type": "object", "properties": properties, "required": [text]});
        json!({"type": "function", "function": {"name": name, "description": "A tool.", "parameters": parameters}})
    };
    let mut tools = vec![
        tool("get_weather", "city", ("days", "integer")),
        tool("search", "query", ("limit", "integer")),
        tool("write_file", "path", ("content", "string")),
    ];
    tools.extend(
        (3..count).map(|number| tool(&format!("tool_{number}"), "input", ("verbose", "boolean"))),
    );
    tools
}

pub fn prose(bytes: usize) -> String {
    repeated(include_str!("prose.txt"), bytes)
}

/// This project's own Rust.
pub fn source(bytes: usize) -> Result<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../stream/src");
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.is_file());
    paths.sort();
    Ok(repeated(
        &paths
            .iter()
            .map(fs::read_to_string)
            .collect::<Result<String, _>>()?,
        bytes,
    ))
}

fn repeated(text: &str, bytes: usize) -> String {
    let text = text.repeat(bytes.div_ceil(text.len()));
    text[..text.floor_char_boundary(bytes)].trim().to_owned()
}

/// The text of each token. A character that is split goes with the token that completes it.
fn chunks(ids: &[u32], vocabulary: &Vocabulary) -> Vec<Chunk<'static>> {
    let mut bytes = Vec::new();
    let chunk = |&id| {
        bytes.extend(vocabulary.bytes(id).unwrap_or_default());
        let text = str::from_utf8(&bytes).unwrap_or_default().to_owned();
        bytes.drain(..text.len());
        Chunk(text.into())
    };
    ids.iter().map(chunk).collect()
}

impl Format {
    /// What a model would write for `turn`, unless that has reasoning and this format has none.
    pub fn render(&self, parser: &Parser, turn: &Parsed) -> Result<Option<String>> {
        let mut text = String::new();
        if !turn.reasoning.is_empty() {
            let Some(around) = self.reasoning else {
                return Ok(None);
            };
            text += &around.join(&turn.reasoning);
        }
        if !turn.content.is_empty() {
            text += &self.content.join(&turn.content);
        }
        let arguments = turn
            .calls
            .iter()
            .map(|(_, arguments)| serde_json::from_str(arguments));
        let arguments: Vec<Map<String, Value>> = arguments.collect::<Result<_, _>>()?;
        let calls: Vec<_> = turn
            .calls
            .iter()
            .map(|(name, _)| name.as_str())
            .zip(&arguments)
            .collect();
        Ok(Some(
            text + &parser
                .dialect()
                .framing
                .as_ref()
                .context("no framing")?
                .render(&calls),
        ))
    }

    /// The base vocabulary with this format's markers as its only added tokens.
    fn vocabulary(&self, base: &Vocabulary) -> Vocabulary {
        let size = base.size() as u32;
        let plain = (0..size).filter_map(|id| {
            Some(Token {
                id,
                bytes: base.bytes(id)?,
                added: false,
            })
        });
        let markers = (size..).zip(self.markers).map(|(id, marker)| Token {
            id,
            bytes: marker.as_bytes(),
            added: true,
        });
        Vocabulary::from_tokens(plain.chain(markers))
    }

    fn encode(&self, mut text: &str, tokenizer: &Tokenizer, first_marker: u32) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        loop {
            let found = (first_marker..)
                .zip(self.markers)
                .filter_map(|(id, marker)| Some((text.find(marker)?, id, marker.len())));
            let next = found.min();
            let plain = &text[..next.map_or(text.len(), |(start, ..)| start)];
            let mut tokens = Vec::new();
            tokenizer
                .encode_into(
                    plain,
                    &EncodeOptions::no_specials().without_padding(),
                    &mut tokens,
                )
                .map_err(|error| anyhow!(error))?;
            ids.extend(tokens.into_iter().map(u32::from));
            let Some((start, id, length)) = next else {
                return Ok(ids);
            };
            ids.push(id);
            text = &text[start + length..];
        }
    }
}
