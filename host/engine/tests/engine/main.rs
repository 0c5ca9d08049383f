//! The engine through its public interface, on tiny seeded models and on the default model.

mod architectures;
mod batching;
mod drafting;
mod fairness;
mod gpu_costs;
mod granite;
mod loading;
mod logits;
mod sampling;
mod support;
