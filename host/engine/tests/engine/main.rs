//! The engine through its public interface, on tiny seeded models and on the default model.

mod architectures;
mod batching;
mod drafting;
mod granite;
mod loading;
mod sampling;
mod support;
