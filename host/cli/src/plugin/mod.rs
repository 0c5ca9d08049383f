//! `toolsift plugin`: for people who write parsers.

mod check;
mod new;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a project that builds a parser
    New(new::Args),
    /// Check that a parser component keeps the rules
    Check(check::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args.command {
        Command::New(args) => new::run(args),
        Command::Check(args) => check::run(args),
    }
}
