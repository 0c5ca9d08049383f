//! `toolsift chat`: one turn, or a conversation in which the user plays the tools.

mod screen;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use serde_json::json;
use toolsift::Message;
use toolsift_api::chat_completions::{message_json, usage_json};
use toolsift_api::{Event, Finish, InputMessage, ReasoningField, Request, Sampling};
use toolsift_chat::Chat;

use self::screen::Screen;
use crate::input::read_tools;
use crate::model::ModelArgs;
use crate::sandbox::PluginArgs;
use crate::terminal::printable;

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
    let tools = args.tools.as_deref().map(read_tools).transpose()?;
    let request = Request {
        messages: args.system.into_iter().map(InputMessage::System).collect(),
        tools: tools.flatten().unwrap_or_default().to_vec(),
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
        Some(prompt) => conversation
            .turn([InputMessage::User(prompt)])
            .await
            .map(drop),
        None => conversation.run().await,
    }
}

const HELP: &str = "\
Type a message on one line. When the model calls a tool, type the tool's result.
  /help   Show this
  /clear  Start a new conversation
  /quit   Leave, as Ctrl-D does
";

/// A line that is for the program and not for the model.
enum Command {
    Help,
    Clear,
    Quit,
}

impl Command {
    /// Any other line that starts with a slash is a message, such as a path.
    fn read(line: &str) -> Option<Self> {
        match &*line.trim().to_ascii_lowercase() {
            "/help" | "/?" => Some(Self::Help),
            "/clear" => Some(Self::Clear),
            "/quit" | "/exit" => Some(Self::Quit),
            _ => None,
        }
    }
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
        if io::stdin().is_terminal() {
            eprintln!("Type /help for help.");
        }
        while let Some(line) = self.ask("you")? {
            if let Some(command) = Command::read(&line) {
                match command {
                    Command::Help => eprint!("{HELP}"),
                    Command::Clear => (self.request.messages)
                        .retain(|message| matches!(message, InputMessage::System(_))),
                    Command::Quit => break,
                }
                continue;
            }
            let mut said =
                Vec::from_iter((!line.trim().is_empty()).then_some(InputMessage::User(line)));
            while !said.is_empty() {
                let reply = self.turn(std::mem::take(&mut said)).await?;
                for call in reply.tool_calls.into_iter().filter(|call| call.complete) {
                    let Some(content) = self.ask(&format!("result of {}", call.name))? else {
                        return Ok(());
                    };
                    said.push(InputMessage::Tool {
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

    async fn turn(&mut self, said: impl IntoIterator<Item = InputMessage>) -> Result<Message> {
        self.request.messages.extend(said);
        let mut turn = self.chat.turn(self.request.clone()).await?;
        while let Some(event) = turn.try_next().await? {
            if let Some(screen) = &mut self.screen {
                screen.show(&event)?;
            }
            if let Event::Finish(finish) = event {
                if self.screen.is_none() {
                    print_json(&finish)?;
                }
                let reply = InputMessage::Assistant(finish.message.clone());
                self.request.messages.push(reply);
                return Ok(finish.message);
            }
        }
        bail!("the turn ended without a reason")
    }
}

/// Prints a turn in the shape that `toolsift parse` gives a message, with the usage.
fn print_json(finish: &Finish) -> io::Result<()> {
    let line = json!({
        "finish_reason": finish.finish_reason(),
        "diagnostics": finish.message.diagnostics,
        "message": message_json(&finish.message, ReasoningField::default()),
        "usage": usage_json(&finish.usage),
    });
    writeln!(io::stdout(), "{line}")
}
