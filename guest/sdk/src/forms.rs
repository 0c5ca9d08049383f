//! The forms that several dialects share.

use crate::Grammar;
use crate::grammar::{
    Elements, GemmaObject, JSON_CALL, JSON_LIST, JsonObject, Keywords, Named, Place, Scope, Scoped,
    Section,
};
use crate::pattern::Patterns;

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

const FENCE_OPEN: Patterns = &["```{type}\n", "```"];

/// A Markdown fence around calls. See [`leading`].
pub const fn fence(bodies: &'static [&'static dyn Grammar]) -> Section {
    Section::all(FENCE_OPEN, &["\n```"], bodies).separators(&[";", ","])
}

/// `form` where it comes before any content and names an offered tool.
pub const fn leading(form: &'static dyn Grammar) -> Scoped {
    Scope::RAW_JSON.at(Place::Start).of(form)
}

/// JSON calls in a fence that no content precedes.
pub const FENCED_JSON: Scoped = leading(&fence(JSON_BODIES));

/// Mistral since tokenizer v11.
pub const MISTRAL: Named = Named::new(
    &[
        "[TOOL_CALLS]{name}[ARGS]",
        "[TOOL_CALLS]{name}[CALL_ID]{id}[ARGS]",
        "[TOOL_CALLS]{name}",
    ],
    &[&JsonObject],
    &[],
)
.distinctive();
/// Mistral before tokenizer v11.
pub const MISTRAL_LIST: Section = Section::all(&["[TOOL_CALLS]"], &[], &[&JSON_LIST, &JSON_CALL]);

/// `<function=NAME>` and a JSON object.
pub const FUNCTION_TAG: Named =
    Named::new(&["<function={name}>"], &[&JsonObject], &["</function>"]);

/// Function XML's parameters, with these spellings of their tags.
pub const fn parameters(open: Patterns, close: Patterns) -> Elements {
    Elements::new(open, close)
        .python_null()
        .ending_at_next_key()
}

/// Function XML with no wrapper, and a newline of padding on each side of a value.
pub const FUNCTION: Named = Named::new(
    &["<function={name}>\n"],
    &[
        &parameters(
            &["<parameter={key}>\n"],
            &["\n</parameter>\n", "</parameter >"],
        ),
        &JsonObject,
    ],
    &["</function>", "</function >"],
);

/// GLM's arguments, all on one line.
pub const KEY_VALUES: Elements =
    Elements::new(&["<arg_key>{key}</arg_key><arg_value>"], &["</arg_value>"]);
/// GLM's call, all on one line.
pub const GLM: Named = Named::new(&["<tool_call>{name}"], &[&KEY_VALUES], &["</tool_call>"]);

/// `name(key=value)`.
pub const PYTHON_CALL: Named = Named::new(&["{name}"], &[&Keywords], &[]).between(", ");
/// A list of [`PYTHON_CALL`].
pub const PYTHON_LIST: Section = Section::all(&["["], &["]"], &[&PYTHON_CALL]);

/// Gemma 4's calls.
pub const GEMMA4: Section = Section::each(
    &["<|tool_call>"],
    &["<tool_call|>"],
    &[&Named::new(
        &["call:{name}"],
        &[&GemmaObject("<|\"|>"), &Keywords],
        &[],
    )],
);

/// DeepSeek's invoke XML, with `$prefix` before the name of every tag.
#[macro_export]
macro_rules! dsml_invoke {
    ($prefix:literal) => {
        $crate::grammar::Named::new(
            &[
                concat!("<", $prefix, "invoke name=\"{name}\">\n"),
                concat!("<", $prefix, "invoke name=\"{name}\"/>"),
            ],
            &[
                &$crate::grammar::Elements::new(
                    &[
                        concat!("<", $prefix, "parameter name=\"{key}\" string=\"{type}\">"),
                        concat!("<", $prefix, "parameter name=\"{key}\">"),
                    ],
                    &[concat!("</", $prefix, "parameter>\n")],
                )
                .ending_at_next_key(),
                &$crate::grammar::JsonObject,
            ],
            &[concat!("</", $prefix, "invoke>")],
        )
        .between("\n")
        .distinctive()
    };
}

/// One DSML call, with no wrapper.
pub const DSML_INVOKE: Named = dsml_invoke!("｜DSML｜");
/// DeepSeek V4's calls.
pub const DEEPSEEK_V4: Section = Section::all(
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
