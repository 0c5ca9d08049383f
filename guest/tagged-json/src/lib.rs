//! Tagged JSON: a marker, then objects that hold a name and arguments.

use toolsift_sdk::forms::{BARE_JSON, FENCED_JSON, HERMES, JSON_BODIES, raw_json};
use toolsift_sdk::grammar::{
    JSON_CALL, JSON_LIST, JsonCall, JsonObject, Named, Place, Scoped, Section,
};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::{Dialect, Grammar, reasoning, tag_lines};

/// The tags were left out. In the middle of a line, such JSON is more likely quoted than meant.
const UNTAGGED: Scoped = raw_json(Place::LineStart, &BARE_JSON);
const HERMES_FORMS: &[&dyn Grammar] = &[&HERMES, &UNTAGGED, &FENCED_JSON];

/// One array for all calls. A lone object is read too.
const fn array(open: Patterns, close: Patterns) -> Section {
    Section::all(open, close, &[&JSON_LIST, &JSON_CALL])
}

const fn list(call: &'static [&'static dyn Grammar]) -> Section {
    Section::all(&["["], &["]"], call).between(", ")
}

const PARAMETERS_CALL: JsonCall = JsonCall::new("{\"name\": \"{name}\"", ", \"parameters\": ");
const COMPACT_CALL: JsonCall = JsonCall::new("{\"name\":\"{name}\"", ",\"arguments\":");
const KEYED_CALL: Named = Named::new(&["{\"{name}\": "], &[&JsonObject], &["}"]);
const PYTHON_LIST: Section =
    list(&[&JsonCall::new("{'name': '{name}'", ", 'arguments': ").python()]);

const COHERE_CALL: JsonCall = JsonCall::new(
    "{\"tool_call_id\": \"{index}\", \"tool_name\": \"{name}\"",
    ", \"parameters\": ",
);
const COHERE: Section = Section::all(
    &["<|START_ACTION|>"],
    &["<|END_ACTION|>"],
    &[&list(&[&COHERE_CALL]), &COHERE_CALL],
);

const DIALECTS: &[Dialect] = &[
    Dialect::new("hermes", HERMES_FORMS)
        .aliases(&["qwen3_json", "qwen", "qwen25", "qwen3", "nous"])
        .models("Hermes 2 Pro, 3 and 4, Qwen2.5, QwQ, Qwen3")
        .reasoning(&reasoning::HERMES),
    Dialect::new("granite4", HERMES_FORMS).models("Granite 4.0"),
    Dialect::new("ripple", HERMES_FORMS).models("Ripple"),
    Dialect::new("trinity", &[&HERMES])
        .models("Arcee Trinity")
        .calls_in_reasoning(),
    Dialect::new("ernie45", HERMES_FORMS)
        .models("ERNIE 4.5 Thinking")
        .reasoning(&reasoning::ERNIE45),
    Dialect::new(
        "granite",
        &[&array(&["<|tool_call|>", "<tool_call>"], &[]), &UNTAGGED],
    )
    .aliases(&["granite3"])
    .models("Granite 3.0 to 3.3")
    .reasoning(&reasoning::GRANITE),
    Dialect::new(
        "longcat",
        &[&tag_lines!(each, "longcat_tool_call", JSON_BODIES)],
    )
    .models("LongCat-Flash"),
    Dialect::new(
        "ergo",
        &[&Section::each(&["<ctrl3>"], &["<ctrl4>"], &[&COMPACT_CALL])],
    )
    .models("Ergo")
    .reasoning(&reasoning::ERGO),
    Dialect::new(
        "internlm",
        &[&Section::each(
            &["<|action_start|><|plugin|>\n"],
            &["<|action_end|>"],
            &[&PARAMETERS_CALL],
        )],
    )
    .aliases(&["interns1"])
    .models("InternLM2 and 2.5, Intern-S1"),
    Dialect::new("jamba", &[&array(&["<tool_calls>"], &["</tool_calls>"])]).models("Jamba 1.5"),
    Dialect::new(
        "hunyuan_a13b",
        &[&array(&["<tool_calls>"], &["</tool_calls>"])],
    )
    .models("Hunyuan-A13B")
    .reasoning(&reasoning::HUNYUAN),
    Dialect::new("minimax_m1", &[&tag_lines!(all, "tool_calls", JSON_BODIES)]).models("MiniMax M1"),
    Dialect::new(
        "nemotron_deci",
        &[&array(&["<TOOLCALL>"], &["</TOOLCALL>"])],
    )
    .models("Nemotron Nano v2, Llama-Nemotron"),
    Dialect::new(
        "phi4_mini_json",
        &[&Section::all(&["functools"], &[], &[&JSON_LIST])],
    )
    .aliases(&["phi4"])
    .models("Phi-4-mini, FireFunction v2"),
    Dialect::new(
        "apertus",
        &[&Section::all(
            &["<|tools_prefix|>"],
            &["<|tools_suffix|>"],
            &[&list(&[&KEYED_CALL]), &KEYED_CALL],
        )],
    )
    .aliases(&["apertus2509"])
    .models("Apertus")
    .reasoning(&reasoning::APERTUS),
    Dialect::new("cohere_command3", &[&COHERE])
        .models("Command R7B, Command A")
        .reasoning(&reasoning::COHERE),
    Dialect::new("cohere_command4", &[&COHERE])
        .models("Command A with reasoning")
        .reasoning(&reasoning::COHERE),
    Dialect::new(
        "granite-20b-fc",
        &[&Section::each(&["<function_call> "], &[], &[&JSON_CALL]).between("\n")],
    )
    .models("Granite 20B function calling"),
    Dialect::new(
        "gigachat3",
        &[&Section::each(
            &[
                "<|function_call|>",
                "<|message_sep|> function call<|role_sep|>",
                "function call<|role_sep|>",
            ],
            &[],
            &[&JSON_CALL],
        )
        .single()],
    )
    .models("GigaChat 3"),
    Dialect::new(
        "sarashina",
        &[
            &Section::all(&["<|tool_calls|>"], &[], &[&PYTHON_LIST]),
            &raw_json(Place::Anywhere, &PYTHON_LIST),
        ],
    )
    .models("Sarashina"),
];

toolsift_sdk::export!(DIALECTS);
