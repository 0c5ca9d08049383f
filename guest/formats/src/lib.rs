//! The built-in formats as rows of data, one module for each family. Each family is also a
//! component of its own, and `auto` is one that reads them all.

pub mod auto;
pub mod bare_json;
pub mod channels;
pub mod function_xml;
pub mod gemma;
pub mod header_json;
pub mod invoke_xml;
pub mod key_value_xml;
pub mod pythonic;
pub mod tagged_json;
