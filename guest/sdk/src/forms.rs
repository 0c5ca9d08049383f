//! Forms that many dialects are made of.

use crate::grammar::{
    Grammar, JSON_CALL, JSON_LIST, Keywords, Named, Place, Scope, Scoped, Section,
};

/// One JSON call or an array of them, for use inside a wrapper.
pub const JSON_BODIES: &[&dyn Grammar] = &[&JSON_CALL, &JSON_LIST];

/// A [`Section`] of `each` call or of `all`, between `<$tag>` and `</$tag>` on lines of their own.
#[macro_export]
macro_rules! tag_lines {
    ($kind:ident, $tag:literal, $bodies:expr) => {
        $crate::grammar::Section::$kind(
            &[concat!("<", $tag, ">\n")],
            &[concat!("\n</", $tag, ">")],
            $bodies,
        )
        .between("\n")
    };
}

/// `<tool_call>` tags around each call.
pub const fn tool_call_tags(bodies: &'static [&'static dyn Grammar]) -> Section {
    tag_lines!(each, "tool_call", bodies)
}

/// A JSON call in `<tool_call>` tags.
pub const HERMES: Section = tool_call_tags(JSON_BODIES);

/// JSON calls with no marker: one, several, or an array.
pub const BARE_JSON: Section = Section::all(&[], &[], JSON_BODIES).separators(&[";", ","]);

/// JSON calls that only the tool list tells from data.
pub const fn raw_json(place: Place, calls: &'static dyn Grammar) -> Scoped {
    Scope::RAW_JSON
        .at(place)
        .of(calls)
        .opening(&["{ \"", "{ '", "[ {"])
}

/// `name(key=value)`.
pub const PYTHON_CALL: Named = Named::new(&["{name}"], &[&Keywords], &[]).between(", ");
/// A list of [`PYTHON_CALL`].
pub const PYTHON_LIST: Section = Section::all(&["["], &["]"], &[&PYTHON_CALL]);
