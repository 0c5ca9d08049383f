//! `auto`: every built-in format at once, for when the model is not known.

use toolsift_sdk::forms::{BARE_JSON, raw_json, tool_call_tags};
use toolsift_sdk::grammar::{
    JSON_CALL, JSON_LIST, JsonObject, Markup, Named, Place, Scope, Section,
};
use toolsift_sdk::reasoning::{
    self as style, Block, MISTRAL_BLOCK, Reasoning, THINK_BLOCK, THOUGHT_BLOCK,
};
use toolsift_sdk::{Dialect, Grammar, tag_lines};

use crate::channels::{self, HARMONY_END, Header, Recipients};
use crate::function_xml::{self, FUNCTION};
use crate::header_json::{self, DEEPSEEK_V3, DEEPSEEK_V31, KimiCall, SOLAR_CALL};
use crate::key_value_xml::{self, KEY_VALUES, XING_VALUES};
use crate::{bare_json, gemma, invoke_xml, pythonic, tagged_json};

const QWEN_BRACKET: Named = Named::new(&["[Calling tool: {name}("], &[&JsonObject], &[")]", ")"]);
const BARE_BRACKET: Named = Named::new(&["[{name}("], &[&JsonObject], &[")]", ")"]);

// Where formats share a marker, one form reads all that may follow it.

const KEY_VALUE_CALL: Named = key_value_xml::call(
    &["<tool_call>{name}"],
    &[&KEY_VALUES, &XING_VALUES],
    &["</tool_call>"],
);
const HUNYUAN_CALL: Named = key_value_xml::call(
    &["<tool_call>{name}<tool_sep>"],
    &[&KEY_VALUES],
    &["</tool_call>"],
);
const TOOL_CALLS_TAG: Section = tag_lines!(
    all,
    "tool_calls",
    &[&JSON_LIST, &JSON_CALL, &HUNYUAN_CALL, &KEY_VALUE_CALL]
);
const TOOL_CALLS_TOKEN: Section = Section::all(
    &["<|tool_calls|>"],
    &[],
    &[&SOLAR_CALL, &tagged_json::PYTHON_LIST],
);
const HARMONY: Header = Header {
    terminators: HARMONY_END,
    recipients: Recipients::Tools(Named::new(
        &["to={name}<|message|>"],
        &[&JsonObject, &channels::BEAM_PARAMETERS],
        HARMONY_END,
    )),
};

const FORMS: &[&dyn Grammar] = &[
    &tool_call_tags(&[&JSON_CALL, &FUNCTION, &JSON_LIST]),
    &HUNYUAN_CALL,
    &KEY_VALUE_CALL,
    &FUNCTION,
    &TOOL_CALLS_TAG,
    &TOOL_CALLS_TOKEN,
    &QWEN_BRACKET,
    // Tagged JSON
    &tagged_json::array(&["<|tool_call|>"], &[]),
    &tagged_json::TOOLS_TAG,
    &tagged_json::LONGCAT,
    &tagged_json::ERGO,
    &tagged_json::INTERNLM,
    &tagged_json::NEMOTRON_DECI,
    &tagged_json::APERTUS,
    &tagged_json::COHERE,
    &tagged_json::COMMAND_R,
    &tagged_json::GRANITE_20B,
    &tagged_json::GIGACHAT3,
    &Scope::DOUBTFUL.of(&tagged_json::PHI4),
    // Header and JSON
    &header_json::MISTRAL,
    &header_json::MISTRAL_LIST,
    &header_json::deepseek_section(&[&DEEPSEEK_V3, &DEEPSEEK_V31]),
    &DEEPSEEK_V3,
    &DEEPSEEK_V31,
    &header_json::KIMI_SECTION,
    &KimiCall,
    &header_json::PLAMO3_SECTION,
    &SOLAR_CALL,
    &header_json::header(
        &["<|from|>assistant\n<|recipient|>{name}\n<|content|>"],
        &[],
    )
    .distinctive(),
    &Scope::DOUBTFUL.of(&header_json::header(&[">>>{name}"], &[])),
    &Scope::DOUBTFUL.at(Place::Start).of(&header_json::header(
        &["{name}\n<|content|>", "{name}{eol}"],
        &[],
    )),
    &Scope::STRUCTURAL
        .at(Place::Start)
        .of(&Markup(&["all\n<|content|>"])),
    // XML
    &function_xml::SEED,
    &function_xml::ZAYA,
    &key_value_xml::IQUEST,
    &key_value_xml::K2_SECTION,
    &invoke_xml::DSML_ANY,
    &invoke_xml::DEEPSEEK_V4,
    &invoke_xml::DSML_ANY_INVOKE,
    &invoke_xml::MINIMAX_M2,
    &invoke_xml::BARE_INVOKE,
    &invoke_xml::MINIMAX_M3_SECTION,
    &invoke_xml::MINIMAX_M3,
    &invoke_xml::ERNIE55,
    &invoke_xml::DOTS,
    &invoke_xml::GIGACHAT35,
    &invoke_xml::GCML,
    &invoke_xml::STEP3_SECTION,
    &invoke_xml::STEP3,
    &invoke_xml::MINICPM5,
    // Gemma and Python
    &gemma::GEMMA4,
    &gemma::FUNCTION_GEMMA,
    &gemma::TOOL_CODE,
    &pythonic::LLAMA4,
    &pythonic::LFM2,
    &pythonic::OLMO3,
    &bare_json::PYTHON_TAG,
    // Channels. Harmony has a channel between the recipient and the message, and Muse has none.
    &Scope::STRUCTURAL
        .at(Place::AfterMarkup)
        .of(&channels::MUSE)
        .opening(&["to={name}<|message|>"]),
    &Scope::STRUCTURAL.of(&channels::MUSE).opening(&[
        "<|start|>assistant to={name}<|message|>",
        "<|eom|>",
        "<|eot|>",
    ]),
    &Scope::STRUCTURAL
        .at(Place::Start)
        .of(&channels::MUSE)
        .opening(&["<|message|>"]),
    &channels::MUSE_CALLS,
    &HARMONY,
    &Scope::STRUCTURAL
        .at(Place::AfterMarkup)
        .of(&HARMONY)
        .opening(&["to={name}<|"]),
    &channels::KIMI_K3_SECTION,
    &channels::KIMI_K3_CALL,
    &channels::INKLING,
    &Scope::MARKED.at(Place::Start).of(&channels::inkling_call(&[
        "{name}<|content_invoke_tool_json|>",
    ])),
    // No marker
    &Scope::DOUBTFUL.of(&BARE_BRACKET).opening(&["[{name}( {"]),
    &pythonic::BARE_LIST,
    &bare_json::TOOL_CALLS_OBJECT,
    &raw_json(Place::Anywhere, &BARE_JSON),
];

const fn usual_block(style: &Reasoning) -> Block {
    style.blocks()[0]
}

const BLOCKS: &[Block] = &[
    THINK_BLOCK,
    THOUGHT_BLOCK,
    MISTRAL_BLOCK,
    style::HERMES.blocks()[1],
    style::HERMES.blocks()[2],
    usual_block(&style::HARMONY),
    usual_block(&style::APERTUS),
    usual_block(&style::COHERE),
    usual_block(&style::ERGO),
    usual_block(&style::ERNIE55),
    usual_block(&style::INKLING),
    usual_block(&style::KIMI_K3),
    usual_block(&style::KIMI_VL),
    usual_block(&style::MINIMAX_M3),
    usual_block(&style::MUSE),
    usual_block(&style::PLAMO3),
    usual_block(&style::SEED),
    usual_block(&style::SOLAR_OPEN),
    style::K2_HORIZON.blocks()[0],
    style::K2_HORIZON.blocks()[1],
    style::K2_HORIZON.blocks()[2],
];
const REASONING: Reasoning = Reasoning::new(BLOCKS).markup(&[
    "<|START_RESPONSE|>",
    "<|END_RESPONSE|>",
    "<|START_TEXT|>",
    "<|END_TEXT|>",
    "<|close|>response<|sep|>",
    "<|close|>message<|sep|>",
    "<|begin|>assistant",
    "<|content|>",
    "<|calls|>",
    "<|end_message|>",
    "<|content_model_end_sampling|>",
]);

/// The one dialect of this family.
pub const DIALECTS: &[Dialect] = &[Dialect::new("auto", FORMS)
    .aliases(&["generic"])
    .models("Any that writes one of the other built-in formats")
    .reasoning(&REASONING)
    .tag_suffixes()
    .fallback()];
