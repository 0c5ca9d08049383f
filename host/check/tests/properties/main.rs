//! The rules hold in every built-in dialect, and the checks notice when they do not.

mod builtins;
mod flaws;
mod lines;
