//! Choices made once, when a model is loaded.

use std::{fmt, num::NonZeroUsize, str::FromStr};

/// How to run a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Where the model runs.
    pub device: Device,
    /// How its weights are held.
    pub precision: Precision,
    /// The most tokens in a prompt and its completion, which also bounds the cache that all jobs
    /// share. By default the model's own limit, up to 32,768.
    pub context_length: Option<NonZeroUsize>,
    /// Threads for the CPU kernels. By default one for each core.
    pub threads: Option<NonZeroUsize>,
}

/// Where a model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The faster of the CPU and a real GPU that the model fits on. Both are timed on first use, and the
    /// result is kept in the user's cache folder. In a browser, the same as `Gpu`.
    #[default]
    Auto,
    /// wgpu, even on a software adapter.
    Gpu,
    /// The CPU. Not available in a browser.
    Cpu,
}

/// How weights are held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// 32-bit floats throughout.
    Full,
    /// 8-bit integers with a scale for every 128, quantised while loading.
    #[default]
    Int8,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "gpu" => Ok(Self::Gpu),
            "cpu" => Ok(Self::Cpu),
            _ => Err(format!("unknown device `{name}`: use auto, gpu or cpu")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Auto => "auto",
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
        })
    }
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "full" => Ok(Self::Full),
            "int8" => Ok(Self::Int8),
            _ => Err(format!("unknown precision `{name}`: use full or int8")),
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Full => "full",
            Self::Int8 => "int8",
        })
    }
}
