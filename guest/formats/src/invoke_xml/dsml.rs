//! DeepSeek's invoke XML, which has a prefix before the name of every tag.

use toolsift_sdk::grammar::{Elements, JsonObject, Named, Section};

/// A call with the first prefix in its tags, or any of the others.
macro_rules! invoke {
    ($($prefix:literal),+) => {
        Named::new(
            &[$(
                concat!("<", $prefix, "invoke name=\"{name}\">\n"),
                concat!("<", $prefix, "invoke name=\"{name}\"/>")
            ),+],
            &[
                &Elements::new(
                    &[$(
                        concat!("<", $prefix, "parameter name=\"{key}\" string=\"{type}\">"),
                        concat!("<", $prefix, "parameter name=\"{key}\">")
                    ),+],
                    &[$(concat!("</", $prefix, "parameter>\n")),+],
                ),
                &JsonObject,
            ],
            &[$(concat!("</", $prefix, "invoke>")),+],
        )
        .between("\n")
        .distinctive()
    };
}

/// The tags of every version's wrapper that start with `$start` and one of the prefixes.
macro_rules! wrappers {
    ($start:literal: $($prefix:literal),+) => {
        &[$(
            concat!($start, $prefix, "tool_calls>"),
            concat!($start, $prefix, "function_calls>"),
            concat!($start, $prefix, "calls>")
        ),+]
    };
}

pub(super) const DSML_INVOKE: Named = invoke!("｜DSML｜");
pub(super) const DSML_V41: Named = invoke!("｜DSML｜ ");
pub(crate) const GCML: Named = invoke!("｜GCML｜");

pub(crate) const DEEPSEEK_V4: Section = Section::all(
    &[
        "<｜DSML｜tool_calls>\n",
        "<｜DSML｜toolcalls>",
        "<｜DSML｜tool>",
    ],
    &[
        "\n</｜DSML｜tool_calls>",
        "</｜DSML｜toolcalls>",
        "</｜DSML｜tool>",
    ],
    &[&DSML_INVOKE],
);

/// A call of any version, with its bars as usual, doubled or in ASCII.
pub(crate) const DSML_ANY_INVOKE: Named =
    invoke!("｜DSML｜ ", "｜｜DSML｜｜ ", "|DSML| ", "||DSML|| ");
pub(crate) const DSML_ANY: Section = Section::all(
    wrappers!("<": "｜DSML｜ ", "｜｜DSML｜｜ ", "|DSML| ", "||DSML|| "),
    wrappers!("</": "｜DSML｜ ", "｜｜DSML｜｜ ", "|DSML| ", "||DSML|| "),
    &[&DSML_ANY_INVOKE],
);
