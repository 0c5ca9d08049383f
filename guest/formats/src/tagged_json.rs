//! Tagged JSON: a marker, then objects that hold a name and arguments.

use toolsift_sdk::forms::{BARE_JSON, JSON_BODIES, raw_json, tool_call_tags};
use toolsift_sdk::grammar::{
    JSON_CALL, JSON_LIST, JsonCall, JsonObject, Named, Neighbour, Place, Scoped, Section,
};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::{Dialect, Grammar, reasoning, tag_lines};

use crate::function_xml::FUNCTION;

/// The tags were left out. In the middle of a line, such JSON is more likely quoted than meant.
const UNTAGGED: Scoped = raw_json(Place::LineStart, &BARE_JSON);
const HERMES: Section = tool_call_tags(&[&JSON_CALL, &JSON_LIST, &Neighbour(&FUNCTION)]);
/// The tag that lists the tools in the prompt, around a call.
pub(crate) const TOOLS_TAG: Neighbour = Neighbour(&tag_lines!(each, "tools", JSON_BODIES));
const HERMES_FORMS: &[&dyn Grammar] = &[&HERMES, &TOOLS_TAG, &UNTAGGED];

/// One array for all calls. A lone object is read too.
pub(crate) const fn array(open: Patterns, close: Patterns) -> Section {
    Section::all(open, close, &[&JSON_LIST, &JSON_CALL])
}

const fn list(call: &'static [&'static dyn Grammar]) -> Section {
    Section::all(&["["], &["]"], call).between(", ")
}

const PARAMETERS_CALL: JsonCall = JsonCall::new("{\"name\": \"{name}\"", ", \"parameters\": ");
const COMPACT_CALL: JsonCall = JsonCall::new("{\"name\":\"{name}\"", ",\"arguments\":");
const KEYED_CALL: Named = Named::new(&["{\"{name}\": "], &[&JsonObject], &["}"]);
pub(crate) const PYTHON_LIST: Section =
    list(&[&JsonCall::new("{'name': '{name}'", ", 'arguments': ").python()]);

const COHERE_CALL: JsonCall = JsonCall::new(
    "{\"tool_call_id\": \"{index}\", \"tool_name\": \"{name}\"",
    ", \"parameters\": ",
);
pub(crate) const COHERE: Section = Section::all(
    &["<|START_ACTION|>"],
    &["<|END_ACTION|>"],
    &[&list(&[&COHERE_CALL]), &COHERE_CALL],
);
const COMMAND_R_CALL: JsonCall = JsonCall::new("{\"tool_name\": \"{name}\"", ", \"parameters\": ");
pub(crate) const COMMAND_R: Section = Section::all(
    &["Action:\n```json\n"],
    &["\n```"],
    &[&list(&[&COMMAND_R_CALL])],
);
pub(crate) const LONGCAT: Section = tag_lines!(each, "longcat_tool_call", JSON_BODIES);
pub(crate) const ERGO: Section = Section::each(&["<ctrl3>"], &["<ctrl4>"], &[&COMPACT_CALL]);
pub(crate) const INTERNLM: Section = Section::each(
    &["<|action_start|><|plugin|>\n"],
    &["<|action_end|>"],
    &[&PARAMETERS_CALL],
);
pub(crate) const NEMOTRON_DECI: Section = array(&["<TOOLCALL>"], &["</TOOLCALL>"]);
pub(crate) const PHI4: Section = Section::all(&["functools"], &[], &[&JSON_LIST]);
pub(crate) const APERTUS: Section = Section::all(
    &["<|tools_prefix|>"],
    &["<|tools_suffix|>"],
    &[&list(&[&KEYED_CALL]), &KEYED_CALL],
);
pub(crate) const GRANITE_20B: Section =
    Section::each(&["<function_call> "], &[], &[&JSON_CALL]).between("\n");
pub(crate) const GIGACHAT3: Section = Section::each(
    &[
        "<|function_call|>",
        "<|message_sep|> function call<|role_sep|>",
        "function call<|role_sep|>",
    ],
    &[],
    &[&JSON_CALL],
)
.single();
pub(crate) const SARASHINA: Section = Section::all(&["<|tool_calls|>"], &[], &[&PYTHON_LIST]);

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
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
    Dialect::new("longcat", &[&LONGCAT]).models("LongCat-Flash"),
    Dialect::new("ergo", &[&ERGO])
        .models("Ergo")
        .reasoning(&reasoning::ERGO),
    Dialect::new("internlm", &[&INTERNLM])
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
    Dialect::new("nemotron_deci", &[&NEMOTRON_DECI]).models("Nemotron Nano v2, Llama-Nemotron"),
    Dialect::new("phi4_mini_json", &[&PHI4])
        .aliases(&["phi4"])
        .models("Phi-4-mini, FireFunction v2"),
    Dialect::new("apertus", &[&APERTUS])
        .aliases(&["apertus2509"])
        .models("Apertus")
        .reasoning(&reasoning::APERTUS),
    Dialect::new("command_r", &[&COMMAND_R]).models("Command R and R+"),
    Dialect::new("cohere_command3", &[&COHERE])
        .models("Command R7B, Command A")
        .reasoning(&reasoning::COHERE),
    Dialect::new("cohere_command4", &[&COHERE])
        .models("Command A with reasoning")
        .reasoning(&reasoning::COHERE),
    Dialect::new("granite-20b-fc", &[&GRANITE_20B]).models("Granite 20B function calling"),
    Dialect::new("gigachat3", &[&GIGACHAT3]).models("GigaChat 3"),
    Dialect::new(
        "sarashina",
        &[&SARASHINA, &raw_json(Place::Anywhere, &PYTHON_LIST)],
    )
    .models("Sarashina"),
];
