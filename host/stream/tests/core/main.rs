//! The stream core against a scripted guest, which can say what no real one would.

mod checks;
mod input;
mod lane;
mod packed;
mod scripted;
