//! The JSON Schemas of tools and answers: validation, and a grammar for each kind of generator.
//!
//! [`Schemas`] reads each schema of a request once. A [`Schema`] validates values, and lists the
//! [`Branch`]es that grammars and drafts are made from. [`Requirements`] turns a request into a
//! [`Constraint`], which an upstream gets as GBNF and the local engine as token [`Masks`].
//!
//! Branches and grammars may admit too much, since validation stands behind them. They never rule
//! out a valid value. The crate does no I/O, so it runs in a browser as well.

mod branch;
mod constraint;
mod dialect;
mod grammar;
mod reading;
mod schema;
mod schemas;
mod validation;

pub use branch::{Array, Branch, NodeId, Numbers, Object, Property, Strings};
pub use constraint::{Constraint, Fit, MaskCompiler, Masks, Requirements, answer_instructions};
pub use schema::Schema;
pub use schemas::Schemas;
pub use validation::Fault;
