//! `toolsift render`: the prompt that a request makes.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use toolsift_api::chat_completions::ChatCompletions;
use toolsift_api::messages::Messages;
use toolsift_api::responses::Responses;
use toolsift_api::{Api, Error, ReasoningField, Request, Settings};
use toolsift_chat::{BoxFuture, Capabilities, Generation, Generator, Job};

use crate::input::read_text;
use crate::model::ModelArgs;
use crate::sandbox::PluginArgs;

#[derive(clap::Args)]
#[command(mut_args = hide_generation_flags)]
pub struct Args {
    /// The body of a request; `-` is stdin
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The API that it is for [default: detected]
    #[arg(long)]
    api: Option<ApiName>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    plugins: PluginArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ApiName {
    Chat,
    Responses,
    Messages,
}

fn hide_generation_flags(flag: clap::Arg) -> clap::Arg {
    let shapes_prompt = [
        "model",
        "chat_template",
        "tool_call_parser",
        "reasoning_parser",
    ];
    let is_idle = flag.get_help_heading() == Some("Model")
        && !shapes_prompt.contains(&flag.get_id().as_str());
    flag.hide(is_idle)
}

pub fn run(args: Args) -> Result<()> {
    let body = read_text(&args.file)?;
    let request = read_request(&body, args.api).context("cannot use the request")?;
    let prompt = tokio::runtime::Runtime::new()?.block_on(async {
        let model = args.model.load_model(args.model.id()).await?;
        let generator = Arc::new(NoGenerator);
        let chat = args.model.chat(model, generator, args.plugins.load()?)?;
        anyhow::Ok(chat.render_prompt(request).await?)
    })?;
    let mut out = io::stdout().lock();
    out.write_all(prompt.as_bytes())?;
    Ok(out.flush()?)
}

fn read_request(body: &str, api: Option<ApiName>) -> Result<Request> {
    let settings = Settings {
        model_name: String::new(),
        reasoning_field: ReasoningField::default(),
        clock: || 0,
        recent_items: Arc::default(),
    };
    let api = match api {
        Some(api) => api,
        None => detect_api(&serde_json::from_str(body)?),
    };
    Ok(match api {
        ApiName::Chat => ChatCompletions::read(body.as_bytes(), &settings)?.request,
        ApiName::Responses => Responses::read(body.as_bytes(), &settings)?.request,
        ApiName::Messages => Messages::read(body.as_bytes(), &settings)?.request,
    })
}

/// A body with none of these signs means the same to Messages as to chat completions.
fn detect_api(body: &Value) -> ApiName {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }

    let has = |member| body.get(member).is_some();
    let mut blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
    let is_anthropic_block = |block: &Value| {
        let kind = block["type"].as_str();
        matches!(
            kind,
            Some("tool_use" | "tool_result" | "thinking" | "image")
        )
    };
    if has("input") {
        ApiName::Responses
    } else if ["system", "thinking", "output_config"].into_iter().any(has)
        || items(&body["tools"]).any(|tool| tool.get("input_schema").is_some())
        || blocks.any(is_anthropic_block)
    {
        ApiName::Messages
    } else {
        ApiName::Chat
    }
}

/// Stands in for the local engine and the upstreams that take a grammar, which get the same prompt.
struct NoGenerator;

impl Generator for NoGenerator {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            context_length: None,
            takes_ids: true,
            gives_ids: true,
            constrains: true,
        }
    }

    fn generate(&self, _: Job) -> BoxFuture<'_, Result<Generation, Error>> {
        Box::pin(async { Err(Error::Model("`render` generates nothing".into())) })
    }
}
