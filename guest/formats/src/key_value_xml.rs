//! Key/value XML: the name follows the opening tag, and each argument is a key and a value in tags.

use toolsift_sdk::forms::{BARE_JSON, HERMES, raw_json};
use toolsift_sdk::grammar::{Arguments, Elements, JSON_CALL, JsonObject, Named, Place, Section};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::{Dialect, Grammar, reasoning, tag_lines};

/// A call whose arguments are usually `values`, and now and then a JSON object.
pub(crate) const fn call(
    open: Patterns,
    values: &'static [&'static dyn Arguments],
    close: Patterns,
) -> Named {
    Named::new(open, values, close).neighbours(&[&JsonObject])
}

pub(crate) const KEY_VALUES: Elements =
    Elements::new(&["<arg_key>{key}</arg_key><arg_value>"], &["</arg_value>"]);
const GLM: Named = call(&["<tool_call>{name}"], &[&KEY_VALUES], &["</tool_call>"]);
pub(crate) const IQUEST: Named = call(
    &["<iquest_tool_call>{name}"],
    &[&KEY_VALUES],
    &["</iquest_tool_call>"],
);

const KEY_VALUE_LINES: Elements = Elements::new(
    &["<arg_key>{key}</arg_key>\n<arg_value>"],
    &["</arg_value>\n"],
);
const GLM_LINES: Named = call(
    &["<tool_call>{name}\n"],
    &[&KEY_VALUE_LINES],
    &["</tool_call>"],
)
.between("\n");

pub(crate) const XING_VALUES: Elements = Elements::new(
    &["<param_key>{key}</param_key><param_value>"],
    &["</param_value>"],
);

const fn hunyuan(call: &'static [&'static dyn Grammar]) -> Section {
    tag_lines!(all, "tool_calls", call)
}
const HY_V3: Named = call(
    &["<tool_call>{name}<tool_sep>\n", "<tool_call>{name}"],
    &[&KEY_VALUE_LINES],
    &["</tool_call>"],
);

const K2_VALUES: Elements = Elements::new(
    &[
        "<ifm|arg_key>{key}</ifm|arg_key><ifm|arg_value>",
        "<ifm|arg_key>{key}</ifm|arg_key><ifm|arg_type>{type}</ifm|arg_type><ifm|arg_value>",
    ],
    &["</ifm|arg_value>"],
);
const K2_CALL: Named = Named::new(
    &["<ifm|tool_call>{name}\n"],
    &[&K2_VALUES, &JsonObject],
    &["</ifm|tool_call>"],
);
const K2_JSON_CALL: Section =
    Section::each(&["<ifm|tool_call>"], &["</ifm|tool_call>"], &[&JSON_CALL]);
pub(crate) const K2_SECTION: Section = Section::all(
    &["<ifm|tool_calls>"],
    &["</ifm|tool_calls>"],
    &[&K2_CALL, &K2_JSON_CALL],
);

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new("glm47", &[&GLM])
        .aliases(&["glm4", "flint"])
        .models("GLM-4.7, GLM-4.7-Flash, GLM-5"),
    Dialect::new("glm45", &[&GLM_LINES])
        .aliases(&["glm"])
        .models("GLM-4.5, GLM-4.6")
        .escaped_newlines(),
    Dialect::new(
        "poolside_v1",
        &[&GLM, &HERMES, &raw_json(Place::LineStart, &BARE_JSON)],
    )
    .models("Laguna")
    .unknown_tools_as_text(),
    Dialect::new("ling3", &[&GLM_LINES]).models("Ling 3"),
    Dialect::new("spark25", &[&GLM]).models("Spark 2.5"),
    Dialect::new("iquest_q1", &[&IQUEST]).models("IQuest Q1"),
    Dialect::new(
        "xing4_0",
        &[
            &call(&["<tool_call>{name}"], &[&XING_VALUES], &["</tool_call>"]),
            &HERMES,
        ],
    )
    .models("Xing 4.0"),
    Dialect::new("hy_v4", &[&hunyuan(&[&GLM_LINES]), &GLM_LINES])
        .models("Hunyuan 4")
        .tag_suffixes(),
    Dialect::new("hy_v3", &[&hunyuan(&[&HY_V3]), &HY_V3])
        .aliases(&["hunyuan"])
        .models("Hunyuan 3")
        .tag_suffixes(),
    Dialect::new("k2_horizon", &[&K2_SECTION, &K2_CALL, &K2_JSON_CALL])
        .models("K2 Horizon")
        .reasoning(&reasoning::K2_HORIZON),
];
