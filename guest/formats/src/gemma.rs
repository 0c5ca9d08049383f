//! Gemma: `call:NAME`, then an object with bare keys and a token for the quote.

use toolsift_sdk::forms::{PYTHON_CALL, PYTHON_LIST};
use toolsift_sdk::grammar::{
    GemmaObject, GemmaParentheses, Keywords, Named, Scope, Scoped, Section,
};
use toolsift_sdk::{Dialect, reasoning};

const QUOTE: &str = "<|\"|>";
pub(crate) const GEMMA4: Section = Section::each(
    &["<|tool_call>"],
    &["<tool_call|>"],
    &[&Named::new(&["call:{name}"], &[&GemmaObject(QUOTE)], &[])
        .neighbours(&[&GemmaParentheses(QUOTE), &Keywords])],
);

/// Earlier Gemma models' way, which Gemma 4 falls back to: Python calls in a fence, perhaps printed.
pub(crate) const TOOL_CODE: Scoped = Scope::DOUBTFUL.of(&Section::all(
    &["```tool_code"],
    &["```"],
    &[
        &Section::each(&["print("], &[")"], &[&PYTHON_CALL]),
        &PYTHON_CALL,
        &PYTHON_LIST,
    ],
));

pub(crate) const FUNCTION_GEMMA: Section = Section::each(
    &["<start_function_call>"],
    &["<end_function_call>"],
    &[
        &Named::new(&["call:{name}"], &[&GemmaObject("<escape>")], &[])
            .neighbours(&[&GemmaParentheses("<escape>"), &Keywords]),
    ],
);

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new("gemma4", &[&GEMMA4, &TOOL_CODE])
        .models("Gemma 4")
        .reasoning(&reasoning::GEMMA4),
    Dialect::new("functiongemma", &[&FUNCTION_GEMMA]).models("FunctionGemma"),
];
