//! Pythonic: calls with keyword arguments, and Python literals as values.

use toolsift_sdk::Dialect;
use toolsift_sdk::forms::{PYTHON_CALL, PYTHON_LIST, fence, leading};
use toolsift_sdk::grammar::{JSON_LIST, Scope, Section};

const DIALECTS: &[Dialect] = &[
    Dialect::new(
        "pythonic",
        &[
            &Scope::DOUBTFUL.of(&PYTHON_LIST).opening(&["[{name} ("]),
            &Section::all(
                &["<|python_start|>"],
                &["<|python_end|>"],
                &[&PYTHON_LIST, &PYTHON_CALL],
            ),
            &leading(&fence(&[&PYTHON_LIST])),
        ],
    )
    .aliases(&["llama4_pythonic"])
    .models("Llama 3.2 (1B, 3B), Llama 4, ToolACE"),
    Dialect::new(
        "lfm2",
        &[&Section::all(
            &["<|tool_call_start|>"],
            &["<|tool_call_end|>"],
            &[&PYTHON_LIST, &JSON_LIST, &PYTHON_CALL],
        )],
    )
    .models("LFM2, LFM2.5"),
    Dialect::new(
        "olmo3",
        &[&Section::all(
            &["<function_calls>"],
            &["</function_calls>"],
            &[&PYTHON_CALL, &PYTHON_LIST],
        )
        .between("\n")],
    )
    .models("Olmo 3"),
];

toolsift_sdk::export!(DIALECTS);
