//! The JSON Schemas of tools and answers: validation, and a grammar for each kind of generator.
//!
//! [`Requirements`] makes a [`Constraint`] of a request. An upstream gets that as GBNF, and the
//! local engine as token [`Masks`]. The crate does no I/O, so it runs in a browser as well.

mod branches;
mod constraint;
mod validate;

pub use branches::{Branch, Property, arguments_of, branches};
pub use constraint::{Constraint, MaskCompiler, Masks, Requirements};
pub use validate::validate;
