//! `toolsift._native`. The types and documentation of its names are in `python/toolsift/_native.pyi`.
//!
//! A `fork` from Python happens with the GIL held, so a lock that is only taken with the GIL held
//! cannot be left locked in the child. Work without the GIL uses the library alone, which has its
//! own protection.

mod batch;
mod convert;
mod delta;
mod errors;
mod files;
mod model;
mod options;
mod output;
mod parser;
mod result;
mod rollout;
mod stream;
mod tokenizer;

#[pyo3::pymodule(name = "_native", gil_used = true)]
mod native {
    #[pymodule_export]
    use crate::{
        delta::Delta,
        errors::{ParserFailure, UnknownTokenError},
        model::Model,
        parser::{Parser, Parsers},
        rollout::Rollout,
        stream::Stream,
        tokenizer::Tokenizer,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
