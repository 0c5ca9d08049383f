//! The `toolsift` binary.

mod chat;
mod detect;
mod identify;
mod input;
mod logging;
mod model;
mod parse;
mod parsers;
mod plugin;
mod render;
mod sandbox;
mod serve;
mod terminal;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use toolsift_server::LineWriter;
use tracing::level_filters::LevelFilter;

/// Parses, generates and serves open models' reasoning and tool calls.
#[derive(Parser)]
#[command(name = "toolsift", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// What to log on stderr: off, error, warn, info, debug or trace [default: info when serving, else warn]
    #[arg(long, global = true, value_name = "LEVEL", env = "TOOLSIFT_LOG")]
    log: Option<LevelFilter>,
    /// The form of the log's lines
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "TOOLSIFT_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Parse a model's output into reasoning, content and tool calls
    Parse(parse::Args),
    /// List the parsers
    Parsers(parsers::Args),
    /// Name the parser for a model or for an output, with the evidence
    Detect(detect::Args),
    /// Print the prompt that a request makes
    Render(render::Args),
    /// Talk to a model on this machine
    Chat(chat::Args),
    /// Serve the OpenAI and Anthropic APIs, from the local engine or an upstream
    Serve(Box<serve::Args>),
    /// Write and check parsers of your own
    Plugin(plugin::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Parse(args) => parse::run(args),
            Self::Parsers(args) => parsers::run(args),
            Self::Detect(args) => detect::run(args),
            Self::Render(args) => render::run(args),
            Self::Chat(args) => chat::run(args),
            Self::Serve(args) => serve::run(*args),
            Self::Plugin(args) => plugin::run(args),
        }
    }

    fn log_level(&self) -> LevelFilter {
        match self {
            Self::Serve(_) => LevelFilter::INFO,
            _ => LevelFilter::WARN,
        }
    }
}

fn main() -> ExitCode {
    #[cfg(all(feature = "engine", target_os = "linux"))]
    // SAFETY: there is no other thread yet.
    unsafe {
        skip_desktop_gpu_selection();
    }
    let cli = Cli::parse();
    let level = cli.log.unwrap_or(cli.command.log_level());
    // A server must not wait for whoever reads its log.
    let queue = match cli.command {
        Command::Serve(_) => LineWriter::start("the log", io::stderr()).ok(),
        _ => None,
    };
    logging::start(level, cli.log_format, queue.clone());

    let outcome = cli.command.run();
    if let Some(queue) = queue {
        queue.drain();
    }
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if reader_has_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Mesa's Vulkan layer asks the desktop which GPU it prefers, and prints an error about
/// `XDG_RUNTIME_DIR` where there is no desktop. This turns the layer off there, unless it is in use.
///
/// # Safety
///
/// No other thread may be running.
#[cfg(all(feature = "engine", target_os = "linux"))]
unsafe fn skip_desktop_gpu_selection() {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let reasons_to_keep = ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"];
    if !reasons_to_keep.iter().any(is_set) {
        // SAFETY: no other thread can be reading the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// As in `toolsift parsers | head`.
fn reader_has_left(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
