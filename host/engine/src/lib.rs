//! Generates tokens with a dense decoder on burn, natively and in a browser.

mod error;
mod job;
mod options;

pub use error::Error;
pub use job::{Event, Finish, Guide, Job, Sampling, Usage};
pub use options::{Device, Options, Precision};
