//! `auto`: the common formats at once, for when the model is not known.

use toolsift_sdk::Dialect;
use toolsift_sdk::forms::{
    BARE_JSON, DEEPSEEK_V4, FUNCTION, GEMMA4, GLM, MISTRAL, MISTRAL_LIST, fence, leading, raw_json,
    tool_call_tags,
};
use toolsift_sdk::grammar::{JSON_CALL, JSON_LIST, JsonObject, Named, Place, Scope};
use toolsift_sdk::reasoning::{MISTRAL_BLOCK, Reasoning, THINK_BLOCK, THOUGHT_BLOCK};

const QWEN_BRACKET: Named = Named::new(&["[Calling tool: {name}("], &[&JsonObject], &[")]", ")"]);
const BARE_BRACKET: Named = Named::new(&["[{name}("], &[&JsonObject], &[")]", ")"]);

const DIALECTS: &[Dialect] = &[Dialect::new(
    "auto",
    &[
        &tool_call_tags(&[&JSON_CALL, &FUNCTION, &JSON_LIST]),
        &GLM,
        &FUNCTION,
        &GEMMA4,
        &DEEPSEEK_V4,
        &MISTRAL,
        &MISTRAL_LIST,
        &QWEN_BRACKET,
        &Scope::DOUBTFUL.of(&BARE_BRACKET).opening(&["[{name}( {"]),
        &raw_json(Place::Anywhere, &BARE_JSON),
        &leading(&fence(&[&JSON_CALL, &JSON_LIST, &BARE_BRACKET])),
    ],
)
.aliases(&["generic"])
.models("Any that writes Hermes, GLM, function XML, Gemma 4, Mistral, DeepSeek V4, bracketed or raw JSON calls")
.reasoning(&Reasoning::new(&[THINK_BLOCK, THOUGHT_BLOCK, MISTRAL_BLOCK]))
.fallback()];

toolsift_sdk::export!(DIALECTS);
