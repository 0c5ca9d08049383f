//! `toolsift detect`: names a model's parser, with the evidence.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolsift_template::{ChatTemplate, Detection, ModelFiles};

use crate::input::read_text;
use crate::model::{IGNORES_TOOLS, read_files};
use crate::sandbox::PluginArgs;
use crate::terminal::printable;

#[derive(clap::Args)]
pub struct Args {
    /// A hub id, a model's folder, a Jinja template or a tokenizer_config.json
    #[arg(
        value_name = "MODEL|FOLDER|TEMPLATE_FILE",
        required_unless_present = "output"
    )]
    model: Option<String>,
    /// Instead, name the parsers that read what a model generated; `-` is stdin
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    output: Option<PathBuf>,
    /// With --output, a JSON list of the tools on offer, or a whole chat request
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    tools: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plugins: PluginArgs,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(output) = &args.output {
        let catalog = args.plugins.load()?.catalog();
        return crate::identify::run(&catalog, output, args.tools.as_deref(), args.json);
    }
    let model = args.model.unwrap_or_default();
    let template = load_template(&model).with_context(|| format!("cannot use {model}"))?;
    let detection = toolsift_template::detect(&template, &args.plugins.load()?.catalog())?;
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&detection)?)?;
    } else {
        report(&detection, &mut out)?;
    }
    Ok(())
}

fn load_template(model: &str) -> Result<ChatTemplate> {
    let path = Path::new(model);
    let has_extension = |wanted: &str| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
    };
    let files = if has_extension("json") {
        ModelFiles::from([("tokenizer_config.json".into(), read_text(path)?)])
    } else if has_extension("jinja") || path.exists() && !path.is_dir() {
        return Ok(ChatTemplate::new(&read_text(path)?, "<s>", "</s>")?);
    } else {
        tokio::runtime::Runtime::new()?.block_on(read_files(model, &ChatTemplate::FILES))?
    };
    Ok(ChatTemplate::from_files(&files)?)
}

fn report(detection: &Detection, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "parser: {detection}")?;
    if let Some(style) = &detection.reasoning_parser {
        writeln!(out, "reasoning parser: {style}")?;
    }
    if !detection.also_matched.is_empty() {
        writeln!(out, "also matched: {}", detection.also_matched.join(", "))?;
    }
    if !detection.template_writes_tools {
        writeln!(out, "note: {IGNORES_TOOLS}")?;
    }
    if let Some(calls) = &detection.rendered_calls {
        writeln!(out, "\nThe template writes known calls like this:\n")?;
        for line in calls.lines() {
            writeln!(out, "    {}", printable(line))?;
        }
    }
    Ok(())
}
