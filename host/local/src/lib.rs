//! toolsift's own engine as a [`Generator`](toolsift_chat::Generator), with constrained decoding and
//! drafting: speculative decoding that guesses from the call format and the conversation.

mod draft;
mod generator;
mod sampling;

pub use draft::Drafter;
pub use generator::LocalGenerator;
