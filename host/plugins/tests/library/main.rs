//! The library, with real components in wasmtime.

mod cache;
mod cases;
mod details;
mod diagnostics;
mod formats;
mod hot_loading;
mod sandbox;
mod streaming;
#[path = "../support/mod.rs"]
mod support;

use std::sync::LazyLock;

use toolsift::Parsers;

static BUILTIN: LazyLock<Parsers> = LazyLock::new(|| Parsers::load(support::config()).unwrap());
