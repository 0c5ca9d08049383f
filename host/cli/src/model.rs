//! The flags that choose a model and how it is run, for `chat` and `serve`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use toolsift::Parsers;
use toolsift_chat::{Chat, Generator, Options};
use toolsift_hub::ModelFiles;
use toolsift_template::{Model, Renderer};

use crate::input::read_text;

const DEFAULT_MODEL: &str = "ibm-granite/granite-4.0-350m";

pub const IGNORES_TOOLS: &str =
    "the chat template ignores tools, so they are described in a system message instead";

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// A hub id or a folder [default: ibm-granite/granite-4.0-350m]
    #[arg(long, short, value_name = "MODEL")]
    pub model: Option<String>,
    /// A Jinja file to use in place of the model's chat template
    #[arg(long, value_name = "FILE")]
    chat_template: Option<PathBuf>,
    /// The parser for the model's output [default: detected from the chat template]
    #[arg(long, visible_alias = "parser", value_name = "NAME")]
    tool_call_parser: Option<String>,
    /// A reasoning style to use in place of the parser's own
    #[arg(long, value_name = "NAME")]
    reasoning_parser: Option<String>,
    /// Leave a broken tool call as it is, and do not have the model go on from its fault
    #[arg(long)]
    no_repair: bool,
    #[cfg(feature = "engine")]
    #[command(flatten)]
    engine: EngineArgs,
}

#[cfg(feature = "engine")]
#[derive(clap::Args)]
struct EngineArgs {
    /// auto (the faster of the CPU and a GPU), gpu (a software adapter too) or cpu
    #[arg(long, default_value_t)]
    device: toolsift_engine::Device,
    /// int8 or full weights
    #[arg(long, default_value_t)]
    precision: toolsift_engine::Precision,
    /// The most tokens of prompt and output together [default: the model's]
    #[arg(long, visible_alias = "max-model-len", value_name = "TOKENS")]
    context_length: Option<std::num::NonZeroUsize>,
    /// Threads for the CPU [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
    /// Generate one token in each forward pass. Slower, with the same output
    #[arg(long)]
    no_draft: bool,
}

impl ModelArgs {
    /// The model that was asked for, or the default one.
    pub fn id(&self) -> &str {
        self.model.as_deref().unwrap_or(DEFAULT_MODEL)
    }

    /// The text of the template that `--chat-template` names.
    pub fn chat_template(&self) -> Result<Option<String>> {
        self.chat_template.as_deref().map(read_text).transpose()
    }

    /// Loads the tokenizer and the chat template of a hub id or a folder.
    pub async fn load_model(&self, id: &str) -> Result<Model> {
        self.load_model_with(id, None).await
    }

    /// The same, with what builds the prompts of a model that has no template.
    pub async fn load_model_with(&self, id: &str, renderer: Option<Renderer>) -> Result<Model> {
        let mut files = read_files(id, &Model::FILES).await;
        if !files
            .as_ref()
            .is_ok_and(|files| files.contains_key(Model::FILES[0]))
            && let Ok(mut tokenizer) = read_files(id, &Model::OTHER_TOKENIZER_FILES).await
        {
            tokenizer.extend(files.unwrap_or_default());
            files = Ok(tokenizer);
        }
        let mut files = files?;
        if let Some(template) = self.chat_template()? {
            files.retain(|name, _| !name.ends_with(".jinja"));
            files.insert("chat_template.jinja".into(), template);
        }
        Model::from_files_with(&files, renderer).with_context(|| format!("cannot use {id}"))
    }

    /// Loads the weights into the local engine.
    #[cfg(feature = "engine")]
    pub async fn local_generator(&self, model: &Model) -> Result<Arc<dyn Generator>> {
        use std::hash::{BuildHasher, RandomState};

        let EngineArgs {
            device,
            precision,
            context_length,
            threads,
            no_draft,
        } = self.engine;
        let options = toolsift_engine::Options {
            device,
            precision,
            context_length,
            threads,
        };
        let files = ModelFiles::locate(self.id())?;
        let (config, weights) = (files.file("config.json").await?, files.weights().await?);
        let load = move || toolsift_engine::Engine::load(&config, &weights, options);
        let engine = tokio::task::spawn_blocking(load).await?;
        let handle = engine
            .with_context(|| format!("cannot load {}", self.id()))?
            .spawn();
        tracing::info!(
            "loaded {} on {}, with {precision} weights",
            self.id(),
            handle.info().device
        );
        if let Some(reason) = &handle.info().device_reason {
            tracing::info!("--device auto chose that device because {reason}");
        }
        let generator =
            toolsift_local::LocalGenerator::new(handle, model, || RandomState::new().hash_one(()));
        Ok(Arc::new(generator.with_drafting(!no_draft)))
    }

    /// Says that there is no local engine.
    #[cfg(not(feature = "engine"))]
    pub async fn local_generator(&self, _: &Model) -> Result<Arc<dyn Generator>> {
        anyhow::bail!("this build has no engine, so it can only serve with --upstream")
    }

    /// Puts the parts together, and says which parser will read the model.
    pub fn chat(
        &self,
        model: Model,
        generator: Arc<dyn Generator>,
        parsers: Parsers,
    ) -> Result<Chat> {
        let options = Options {
            parser: self.tool_call_parser.clone(),
            reasoning_parser: self.reasoning_parser.clone(),
            clock: local_seconds,
            repair: !self.no_repair,
        };
        model
            .template()
            .check()
            .context("the chat template cannot be used")?;
        let chat = Chat::new(model, generator, move || parsers.catalog(), options)?;
        let detection = chat.detection()?;
        match &self.tool_call_parser {
            Some(name) => tracing::info!("parser: {name}, as asked"),
            None if detection.is_guess() => tracing::warn!("parser: {detection}"),
            None => tracing::info!("parser: {detection}"),
        }
        if !detection.template_writes_tools {
            tracing::warn!("{IGNORES_TOOLS}");
        }
        Ok(chat)
    }
}

fn local_seconds() -> i64 {
    let now = jiff::ZonedDateTime::now();
    now.timestamp().as_second() + i64::from(now.offset().seconds())
}

/// Reads those of the files `names` that a hub id or a folder has.
pub async fn read_files(id: &str, names: &[&str]) -> Result<toolsift_template::ModelFiles> {
    let location = ModelFiles::locate(id)?;
    let mut files = toolsift_template::ModelFiles::new();
    for &name in names {
        if let Some(path) = location.optional_file(name).await? {
            files.insert(name.into(), read_text(&path)?);
        }
    }
    if files.is_empty() {
        // This fails with the reason: a wrong id, an empty folder, or an offline cache.
        location.file(names[0]).await?;
    }
    Ok(files)
}
