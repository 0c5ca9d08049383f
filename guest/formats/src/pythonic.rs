//! Pythonic: calls with keyword arguments, and Python literals as values.

use toolsift_sdk::Dialect;
use toolsift_sdk::forms::{PYTHON_CALL, PYTHON_LIST};
use toolsift_sdk::grammar::{JSON_LIST, Neighbour, Scope, Scoped, Section};
use toolsift_sdk::pattern::Patterns;

const LIST_OPEN: Patterns = &["[{name} ("];
pub(crate) const BARE_LIST: Scoped = Scope::DOUBTFUL.of(&PYTHON_LIST).opening(LIST_OPEN);
pub(crate) const LLAMA4: Section = Section::all(
    &["<|python_start|>"],
    &["<|python_end|>"],
    &[&PYTHON_LIST, &PYTHON_CALL],
);
pub(crate) const LFM2: Section = Section::all(
    &["<|tool_call_start|>"],
    &["<|tool_call_end|>"],
    &[&PYTHON_LIST, &JSON_LIST, &PYTHON_CALL],
);
pub(crate) const OLMO3: Section = Section::all(
    &["<function_calls>"],
    &["</function_calls>"],
    &[&PYTHON_CALL, &PYTHON_LIST],
)
.between("\n");

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new("pythonic", &[&BARE_LIST, &LLAMA4])
        .aliases(&["llama4_pythonic"])
        .models("Llama 3.2 (1B, 3B), Llama 4, ToolACE"),
    Dialect::new(
        "lfm2",
        &[
            &LFM2,
            &Scope::DOUBTFUL
                .of(&Neighbour(&PYTHON_LIST))
                .opening(LIST_OPEN),
        ],
    )
    .models("LFM2, LFM2.5"),
    Dialect::new("olmo3", &[&OLMO3]).models("Olmo 3"),
];
