//! The flags that choose plugins and limit what parsers may use.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use toolsift::{Config, Limits, Parsers};

const MIB: usize = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Plugins and limits")]
pub struct PluginArgs {
    /// A folder of parser components (.wasm files) to load
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// Let a plugin replace a built-in parser of the same name
    #[arg(long, requires = "plugins")]
    allow_override: bool,
    /// Streams open at once
    #[arg(long, value_name = "N", value_parser = up_to(1_000_000), default_value_t = Limits::default().streams)]
    limit_streams: usize,
    /// Running time of one call to a parser
    #[arg(long, value_name = "MS", default_value_t = Limits::default().call_time.as_millis() as u64)]
    limit_call_ms: u64,
    /// Running time of one stream's calls together
    #[arg(long, value_name = "MS", default_value_t = Limits::default().stream_time.as_millis() as u64)]
    limit_stream_ms: u64,
    /// A parser's memory for one stream
    #[arg(long, value_name = "MIB", value_parser = up_to(4096), default_value_t = Limits::default().memory_bytes / MIB)]
    limit_memory_mib: usize,
    /// A plugin's memory for all its streams together
    #[arg(long, value_name = "MIB", value_parser = up_to(1 << 24), default_value_t = Limits::default().plugin_memory_bytes / MIB)]
    limit_plugin_memory_mib: usize,
    /// A parser's table elements for one stream
    #[arg(long, value_name = "N", value_parser = up_to(10_000_000), default_value_t = Limits::default().table_elements)]
    limit_table_elements: usize,
    /// A parser's output for one stream, besides 64 bytes for each byte of input
    #[arg(long, value_name = "MIB", value_parser = up_to(4096), default_value_t = Limits::default().output_bytes / MIB)]
    limit_output_mib: usize,
    /// The size of a plugin's file
    #[arg(long, value_name = "MIB", value_parser = up_to(4096), default_value_t = Limits::default().file_bytes / MIB)]
    limit_file_mib: usize,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

impl PluginArgs {
    /// Loads the parsers as they are now.
    pub fn load(&self) -> Result<Parsers> {
        Ok(Parsers::load(self.config())?)
    }

    /// Loads the parsers, and follows changes in the plugins folder.
    pub fn watch(&self) -> Result<Parsers> {
        // Without a folder there is nothing to follow, and a short run need not load every built-in.
        Ok(Parsers::load(Config {
            watch: self.plugins.is_some(),
            ..self.config()
        })?)
    }

    /// The same, with every built-in made ready at once, so that no request waits for one.
    pub fn serve(&self) -> Result<Parsers> {
        Ok(Parsers::load(Config {
            watch: true,
            ..self.config()
        })?)
    }

    fn config(&self) -> Config {
        Config {
            plugins: self.plugins.clone(),
            allow_override: self.allow_override,
            limits: Limits {
                streams: self.limit_streams,
                call_time: Duration::from_millis(self.limit_call_ms),
                stream_time: Duration::from_millis(self.limit_stream_ms),
                memory_bytes: self.limit_memory_mib.saturating_mul(MIB),
                plugin_memory_bytes: self.limit_plugin_memory_mib.saturating_mul(MIB),
                table_elements: self.limit_table_elements,
                output_bytes: self.limit_output_mib.saturating_mul(MIB),
                file_bytes: self.limit_file_mib.saturating_mul(MIB),
            },
            ..Config::default()
        }
    }
}
