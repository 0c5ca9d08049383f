//! What the gateway's tests and its benchmark share: a replay upstream, the real binary in front
//! of it, and a client for each API.

#![allow(
    dead_code,
    unused_imports,
    reason = "the tests and the benchmark each use a part"
)]

#[path = "client.rs"]
pub mod client;
#[path = "granite.rs"]
pub mod granite;
#[path = "process.rs"]
pub mod process;
#[path = "replay/mod.rs"]
pub mod replay;
