//! Bare JSON: nothing but the tool list tells a call from an answer that happens to be JSON.

use toolsift_sdk::Dialect;
use toolsift_sdk::forms::{HERMES, raw_json};
use toolsift_sdk::grammar::{
    JSON_CALL, JSON_LIST, JsonCall, Keywords, Named, Neighbour, Place, Scope, Scoped, Section,
};

use crate::header_json::{FUNCTION_TAG, MISTRAL_LIST};

const LLAMA_CALL: JsonCall = JsonCall::new("{\"name\": \"{name}\"", ", \"parameters\": ");
/// Llama's built-in tools are called as `NAME.call(key="value")`.
const BUILT_IN_CALL: Named = Named::new(&["{name}"], &[&Keywords], &[])
    .rename(|name| name.strip_suffix(".call").map(String::from));
const LLAMA_CALLS: Section = Section::all(&[], &[], &[&LLAMA_CALL, &JSON_LIST])
    .separators(&[";", ","])
    .between("; ");

pub(crate) const PYTHON_TAG: Section = Section::all(
    &["<|python_tag|>"],
    &[],
    &[&LLAMA_CALL, &JSON_LIST, &BUILT_IN_CALL],
)
.separators(&[";", ","]);

/// The list as the one member of an object, which is how xLAM's prompt shows it.
pub(crate) const TOOL_CALLS_OBJECT: Scoped = Scope::RAW_JSON.of(&Neighbour(&Section::all(
    &["{ \"tool_calls\" :"],
    &["}"],
    &[&JSON_LIST],
)));

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new(
        "llama3_json",
        &[
            &raw_json(Place::Anywhere, &LLAMA_CALLS),
            &PYTHON_TAG,
            &FUNCTION_TAG,
        ],
    )
    .aliases(&["llama4_json", "llama3", "llama", "llama4"])
    .models("Llama 3.1, 3.2, 3.3 and 4"),
    Dialect::new(
        "xlam",
        &[
            &raw_json(
                Place::Anywhere,
                &Section::all(&[], &[], &[&JSON_LIST, &JSON_CALL]),
            ),
            &TOOL_CALLS_OBJECT,
            &MISTRAL_LIST,
            &HERMES,
        ],
    )
    .models("Salesforce xLAM"),
];
