//! Header + JSON: the name is plain text, and the object after it is the arguments.

mod kimi;

pub(crate) use kimi::KimiCall;
use toolsift_sdk::grammar::{
    JSON_CALL, JSON_LIST, JsonObject, Markup, Named, Place, Scope, Section,
};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::{CallIds, Dialect, Grammar, reasoning};

pub(crate) const fn header(open: Patterns, close: Patterns) -> Named {
    Named::new(open, &[&JsonObject], close)
}

/// Mistral since tokenizer v11.
pub(crate) const MISTRAL: Named = Named::new(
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
pub(crate) const MISTRAL_LIST: Section =
    Section::all(&["[TOOL_CALLS]"], &[], &[&JSON_LIST, &JSON_CALL]);

/// `<function=NAME>` and a JSON object.
pub(crate) const FUNCTION_TAG: Named =
    Named::new(&["<function={name}>"], &[&JsonObject], &["</function>"]);

pub(crate) const fn deepseek_section(call: &'static [&'static dyn Grammar]) -> Section {
    Section::all(&["<｜tool▁calls▁begin｜>"], &["<｜tool▁calls▁end｜>"], call)
}

pub(crate) const DEEPSEEK_V3: Named = header(
    &[
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n",
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```",
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}",
    ],
    &["\n```<｜tool▁call▁end｜>", "<｜tool▁call▁end｜>", "```"],
)
.between("\n")
.distinctive();
pub(crate) const DEEPSEEK_V31: Named = header(
    &["<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>"],
    &["<｜tool▁call▁end｜>"],
)
.distinctive();

pub(crate) const KIMI_SECTION: Section = Section::all(
    &[
        "<|tool_calls_section_begin|>",
        "<|tool_call_section_begin|>",
    ],
    &["<|tool_calls_section_end|>", "<|tool_call_section_end|>"],
    &[&KimiCall],
);

const PLAMO3: Named = header(
    &[
        concat!(
            "<|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>{name}<|plamo:end_tool_name:plamo|>",
            "<|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json<|plamo:msg|>"
        ),
        concat!(
            "<|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>{name}<|plamo:end_tool_name:plamo|>",
            "<|plamo:begin_tool_arguments:plamo|>"
        ),
    ],
    &["<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|>", "<|plamo:end_tool_arguments:plamo|>"],
)
.distinctive();

pub(crate) const SOLAR_OPEN: Section = Section::all(&["<|tool_calls|>"], &[], &[&SOLAR_CALL]);
pub(crate) const SOLAR_CALL: Named = header(
    &["<|tool_call:begin|>{id}<|tool_call:name|>{name}<|tool_call:args|>"],
    &["<|tool_call:end|>"],
)
.distinctive();

/// Functionary addresses each message, and `all` is the user. The prompt ends inside the first address.
const FUNCTIONARY: &[&dyn Grammar] = &[
    &FUNCTION_TAG,
    &Markup(&[
        ">>>all{eol}",
        "<|from|>assistant\n<|recipient|>all\n<|content|>",
        "<|stop|>",
    ]),
    &Scope::STRUCTURAL
        .at(Place::Start)
        .of(&Markup(&["all\n<|content|>", "all{eol}"])),
    &header(
        &[
            "<|from|>assistant\n<|recipient|>{name}\n<|content|>",
            ">>>{name}",
        ],
        &[],
    )
    .distinctive(),
    &Scope::DOUBTFUL
        .at(Place::Start)
        .of(&header(&["{name}\n<|content|>", "{name}"], &[])),
];
pub(crate) const PLAMO3_SECTION: Section = Section::all(
    &["<|plamo:begin_tool_requests:plamo|>"],
    &["<|plamo:end_tool_requests:plamo|>"],
    &[&PLAMO3],
);

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new("mistral", &[&MISTRAL, &MISTRAL_LIST])
        .models("Mistral 7B, Nemo and Small, Magistral, Devstral, Ministral")
        .reasoning(&reasoning::MISTRAL)
        .call_ids(CallIds::Alphanumeric(9)),
    Dialect::new(
        "deepseek_v3",
        &[&deepseek_section(&[&DEEPSEEK_V3]), &DEEPSEEK_V3],
    )
    .aliases(&["deepseekv3", "deepseek", "deepseek_r1"])
    .models("DeepSeek V3 and R1, Cogito"),
    Dialect::new(
        "deepseek_v31",
        &[&deepseek_section(&[&DEEPSEEK_V31]), &DEEPSEEK_V31],
    )
    .aliases(&["deepseekv31"])
    .models("DeepSeek V3.1"),
    Dialect::new("kimi_k2", &[&KIMI_SECTION, &KimiCall])
        .aliases(&["kimi", "moonshot"])
        .models("Kimi K2, K2 Thinking, K2.5")
        .call_ids(CallIds::Pattern("functions.{name}:{index}")),
    Dialect::new("functionary", FUNCTIONARY)
        .aliases(&["meetkai"])
        .models("Functionary v2, v3.1 and v3.2"),
    Dialect::new("plamo3", &[&PLAMO3_SECTION])
        .models("PLaMo 3")
        .reasoning(&reasoning::PLAMO3),
    Dialect::new("solar_open", &[&SOLAR_OPEN, &SOLAR_CALL])
        .models("Solar Open")
        .reasoning(&reasoning::SOLAR_OPEN),
];
