//! `toolsift parse`: one generation, or a batch of them as JSON Lines.

mod batch;
mod chunks;
mod excerpt;
mod single;
mod tokenizer;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use toolsift::{FinishReason, Options, UnknownTools};

use crate::input;
use crate::sandbox::PluginArgs;

#[derive(clap::Args)]
pub struct Args {
    /// What the model generated; `-` is stdin
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The format, as `toolsift parsers` lists them
    #[arg(
        long,
        value_name = "NAME",
        default_value = "auto",
        alias = "tool-call-parser"
    )]
    parser: String,
    /// A reasoning style to use in place of the parser's own
    #[arg(long, value_name = "NAME")]
    reasoning_parser: Option<String>,
    /// A JSON list of the tools on offer, or a whole chat request
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// What becomes of a call to a tool that was not offered: forward or text
    #[arg(long, value_name = "RULE", value_parser = by_name::<UnknownTools>)]
    unknown_tools: Option<UnknownTools>,
    /// Read token ids instead of text, with this tokenizer.json, folder or model
    #[arg(long, value_name = "FILE|HUB_ID")]
    tokenizer: Option<String>,
    /// The prompt ended inside a reasoning block
    #[arg(long)]
    reasoning_open: bool,
    /// Why generation ended: stop, stop_string, length or abort
    #[arg(long, value_name = "REASON", default_value = "stop", value_parser = by_name::<FinishReason>)]
    finish: FinishReason,
    /// A JSON object of options that the parser defines
    #[arg(long, value_name = "JSON")]
    options: Option<String>,
    /// Print OpenAI deltas as they arrive, one a line
    #[arg(long, conflicts_with = "jsonl")]
    stream: bool,
    /// Read one JSON request a line and answer each; the other flags are their defaults
    #[arg(long)]
    jsonl: bool,
    /// With --jsonl, add the deltas that each chunk or token released
    #[arg(long, requires = "jsonl")]
    deltas: bool,
    #[command(flatten)]
    plugins: PluginArgs,
}

fn by_name<T: DeserializeOwned>(name: &str) -> Result<T, value::Error> {
    T::deserialize(name.into_deserializer())
}

pub fn run(args: Args) -> Result<()> {
    let parsers = if args.jsonl {
        args.plugins.watch()?
    } else {
        args.plugins.load()?
    };
    let options = Options {
        tools: args
            .tools
            .as_deref()
            .map(input::read_tools)
            .transpose()?
            .flatten(),
        unknown_tools: args.unknown_tools,
        reasoning_open: args.reasoning_open,
        reasoning_style: args.reasoning_parser.clone(),
        dialect_options: args.options.clone(),
        vocabulary: args
            .tokenizer
            .as_deref()
            .map(tokenizer::read_vocabulary)
            .transpose()?,
        ..Options::default()
    };
    if args.jsonl {
        batch::run(&args, &parsers, &options)
    } else {
        single::run(&args, &parsers, &options)
    }
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
