//! The types of the `tool-parser` interface.

pub use self::bindings::toolsift::parser::promises::Promise;
pub use self::bindings::toolsift::parser::{descriptions::*, promises::*, streams::*};

#[doc(hidden)]
#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "packed-parser",
        // `export!` writes this one by hand, so that a reply needs no allocation.
        skip: ["exchange"],
        pub_export_macro: true,
        additional_derives: [PartialEq],
    });
}
