//! Function XML: `<function=NAME>` and `<parameter=KEY>` tags inside a wrapper.

use toolsift_sdk::forms::tool_call_tags;
use toolsift_sdk::grammar::{Elements, JSON_CALL, JsonObject, Named, Section};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::{Dialect, Grammar, reasoning, tag_lines};

/// Function XML's parameters, with these spellings of their tags.
const fn parameters(open: Patterns, close: Patterns) -> Elements {
    Elements::new(open, close).python_null()
}

/// Function XML with no wrapper, and a newline of padding on each side of a value.
pub(crate) const FUNCTION: Named = Named::new(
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

const WRAPPED: Section = tool_call_tags(&[&FUNCTION, &JSON_CALL]);
const QWEN: &[&dyn Grammar] = &[&WRAPPED, &FUNCTION];

/// A newline at either end of a value is data.
const UNPADDED: Named = Named::new(
    &["<function={name}>\n"],
    &[
        &parameters(&["<parameter={key}>"], &["</parameter>\n", "</parameter >"]),
        &JsonObject,
    ],
    &["</function>", "</function >"],
);
pub(crate) const SEED: Section = tag_lines!(each, "seed:tool_call", &[&UNPADDED]);
pub(crate) const ZAYA: Section = tag_lines!(each, "zyphra_tool_call", &[&FUNCTION]);

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new("qwen3_coder", QWEN)
        .aliases(&["qwen3_xml", "qwen3.5", "nanbeige"])
        .models("Qwen3-Coder, Qwen3.5 and later"),
    Dialect::new("nemotron", QWEN)
        .aliases(&["nemotron3", "nemotron_nano"])
        .models("Nemotron 3"),
    Dialect::new("granite_toolcall_parser", QWEN).models("Granite 4.2"),
    Dialect::new("qwen4", &[&WRAPPED]).models("Qwen4"),
    Dialect::new("step3p5", QWEN)
        .aliases(&["step"])
        .models("Step 3.5 and 3.7"),
    Dialect::new("step5", QWEN).models("Step 5"),
    Dialect::new(
        "mimo",
        &[&tool_call_tags(&[&UNPADDED, &JSON_CALL]), &UNPADDED],
    )
    .models("MiMo"),
    Dialect::new("seed_oss", &[&SEED, &UNPADDED])
        .models("Seed-OSS")
        .reasoning(&reasoning::SEED),
    Dialect::new("zaya", &[&ZAYA, &FUNCTION])
        .aliases(&["zaya_xml", "zyphra_xml"])
        .models("ZAYA"),
];
