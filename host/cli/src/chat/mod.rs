//! `toolsift chat`: one turn, or a conversation in which the user plays the tools.

mod screen;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use serde_json::{Value, json};
use toolsift_chat::openai::fields::Function;
use toolsift_chat::openai::{Completion, ReasoningField};
use toolsift_chat::{Chat, Diagnostic, Event, Finish, Message, Reply, Request, Sampling, Tool};

use self::screen::Screen;
pub use self::screen::printable;
use crate::input::read_text;
use crate::model::ModelArgs;
use crate::sandbox::PluginArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Answer this and stop. Without it, messages and tool results are read from stdin, one a line
    prompt: Option<String>,
    /// A JSON list of tools, or a chat request that has one
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// A system message
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// From 0, for the likeliest token, to 2 [default: the model's]
    #[arg(long)]
    temperature: Option<f32>,
    /// Makes sampling repeatable
    #[arg(long)]
    seed: Option<u64>,
    /// The most tokens in a turn
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
    /// Print each turn as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    plugins: PluginArgs,
}

pub fn run(args: Args) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(converse(args))
}

async fn converse(args: Args) -> Result<()> {
    let request = Request {
        messages: args.system.into_iter().map(Message::System).collect(),
        tools: args
            .tools
            .as_deref()
            .map(read_tools)
            .transpose()?
            .unwrap_or_default(),
        sampling: Sampling {
            temperature: args.temperature,
            seed: args.seed,
            ..Sampling::default()
        },
        max_tokens: args.max_tokens,
        ..Request::default()
    };
    let parsers = args.plugins.watch()?;
    let model = args.model.load_model(args.model.id()).await?;
    let generator = args.model.local_generator(&model).await?;
    let chat = args.model.chat(model, generator, parsers)?;
    let mut conversation = Conversation {
        chat,
        request,
        screen: (!args.json).then(Screen::new),
    };
    match args.prompt {
        Some(prompt) => conversation.turn([Message::User(prompt)]).await.map(drop),
        None => conversation.run().await,
    }
}

fn read_tools(path: &Path) -> Result<Vec<Tool>> {
    let text = read_text(path)?;
    let read = || -> Result<Vec<Tool>> {
        // This reader says where a file is malformed, but keeps no descriptions.
        toolsift::read_tools(&text)?;
        let file: Value = serde_json::from_str(&text)?;
        let tools = file
            .get("tools")
            .unwrap_or(&file)
            .as_array()
            .into_iter()
            .flatten();
        let read_tool = |tool: &Value| {
            let function: Function =
                serde_json::from_value(tool.get("function").unwrap_or(tool).clone())?;
            Ok(function.into_tool("function")?)
        };
        tools.map(read_tool).collect()
    };
    read().with_context(|| format!("cannot use the tools in {}", path.display()))
}

struct Conversation {
    chat: Chat,
    request: Request,
    /// Absent when turns are printed as JSON.
    screen: Option<Screen>,
}

impl Conversation {
    /// Goes on until stdin ends.
    async fn run(&mut self) -> Result<()> {
        while let Some(line) = self.ask("you")? {
            let mut said = Vec::from_iter((!line.trim().is_empty()).then_some(Message::User(line)));
            while !said.is_empty() {
                let reply = self.turn(std::mem::take(&mut said)).await?;
                for call in reply.calls.into_iter().filter(|call| !call.incomplete) {
                    let Some(content) = self.ask(&format!("result of {}", call.name))? else {
                        return Ok(());
                    };
                    said.push(Message::Tool {
                        call_id: call.id,
                        content,
                    });
                }
            }
        }
        Ok(())
    }

    fn ask(&mut self, label: &str) -> Result<Option<String>> {
        let typed = io::stdin().is_terminal();
        if typed {
            eprint!("{}> ", printable(label));
        }
        let line = io::stdin()
            .lines()
            .next()
            .transpose()
            .context("cannot read stdin")?;
        if let (false, Some(screen), Some(line)) = (typed, &mut self.screen, &line) {
            screen.echo(label, line)?;
        }
        Ok(line)
    }

    async fn turn(&mut self, said: impl IntoIterator<Item = Message>) -> Result<Reply> {
        self.request.messages.extend(said);
        let mut turn = self.chat.turn(self.request.clone()).await?;
        let (mut reply, mut diagnostics) = (Reply::default(), Vec::new());
        while let Some(event) = turn.try_next().await? {
            reply.absorb(&event);
            if let Some(screen) = &mut self.screen {
                screen.show(&event)?;
            }
            match event {
                Event::Diagnostic(diagnostic) => diagnostics.push(diagnostic),
                Event::Finish(finish) => {
                    if self.screen.is_none() {
                        print_json(&reply, &finish, &diagnostics)?;
                    }
                    self.request
                        .messages
                        .push(Message::Assistant(reply.clone()));
                    return Ok(reply);
                }
                _ => {}
            }
        }
        bail!("the turn ended without a reason")
    }
}

/// Prints a turn in the shape that `toolsift parse` gives a message, with the usage.
fn print_json(reply: &Reply, finish: &Finish, diagnostics: &[Diagnostic]) -> io::Result<()> {
    let completion = Completion {
        id: String::new(),
        model: String::new(),
        created: 0,
        reasoning_field: ReasoningField::default(),
    };
    let whole = completion.whole(reply, finish);
    let choice = &whole["choices"][0];
    let line = json!({
        "finish_reason": choice["finish_reason"],
        "diagnostics": diagnostics,
        "message": choice["message"],
        "usage": whole["usage"],
    });
    writeln!(io::stdout(), "{line}")
}
