//! Generates tokens with a dense decoder on burn, natively and in a browser.
//!
//! The engine knows token ids only. Jobs go in through a [`Handle`], share forward passes and a
//! cache of prompt prefixes, and each comes back as a [`Generation`], a stream of tokens.
//!
//! ```no_run
//! use futures::executor::block_on_stream;
//! use toolsift_engine::{Engine, Job, Options};
//!
//! let weights = ["model.safetensors".into()];
//! let engine = Engine::load("config.json".as_ref(), &weights, Options::default())?.spawn();
//! let job = Job { max_tokens: 16, ..Job::new(vec![791, 6864, 315]) };
//! for event in block_on_stream(engine.submit(job)?) {
//!     println!("{:?}", event?);
//! }
//! # Ok::<(), toolsift_engine::Error>(())
//! ```
//!
//! Without files or threads, feed a [`Loader`] and drive [`Engine::step`] or [`Engine::run`].

#[cfg(not(target_family = "wasm"))]
mod auto;
mod counters;
mod error;
mod handle;
mod job;
mod kernels;
mod loader;
mod logprobs;
mod model;
#[cfg(not(target_family = "wasm"))]
mod native;
mod options;
mod scheduler;
mod weights;

pub use counters::GpuCounters;
pub use error::Error;
pub use handle::{Generation, Handle, Info};
pub use job::{Event, Finish, Guide, Job, Sampling, Usage};
#[cfg(not(target_family = "wasm"))]
pub use kernels::gpu::GpuProfile;
pub use loader::Loader;
pub use logprobs::Logprobs;
pub use options::{Device, Options, Precision};
pub use scheduler::Engine;
