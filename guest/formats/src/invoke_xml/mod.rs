//! Invoke XML: one wrapper holds every call, and names and keys are attributes.

mod dsml;
mod nested;

use toolsift_sdk::grammar::{Elements, JSON_CALL, JSON_LIST, Named, Neighbour, Section};
use toolsift_sdk::untyped::decode_entities;
use toolsift_sdk::{Dialect, reasoning, tag_lines};

pub(crate) use dsml::{DEEPSEEK_V4, DSML_ANY, DSML_ANY_INVOKE, GCML};
use dsml::{DSML_INVOKE, DSML_V41};

const PARAMETERS: Elements = Elements::new(&["<parameter name=\"{key}\">"], &["</parameter>\n"]);
const INVOKE: Named = Named::new(
    &["<invoke name=\"{name}\">\n", "<invoke name=\"{name}\"/>"],
    &[&PARAMETERS],
    &["</invoke>"],
)
.between("\n");

pub(crate) const BARE_INVOKE: Neighbour = Neighbour(&INVOKE);
const DSML_NEIGHBOUR: Neighbour = Neighbour(&DSML_ANY);
const DSML_NEIGHBOUR_INVOKE: Neighbour = Neighbour(&DSML_ANY_INVOKE);

pub(crate) const MINIMAX_M3: Named = Named::new(
    &["]<]minimax[>[<invoke name=\"{name}\">"],
    &[&nested::NestedElements],
    &["]<]minimax[>[</invoke>"],
)
.neighbours(&[&PARAMETERS])
.between("\n")
.distinctive();

const STEP3_INVOKE: Named = Named::new(
    &["<steptml:invoke name=\"{name}\">"],
    &[&Elements::new(
        &["<steptml:parameter name=\"{key}\">"],
        &["</steptml:parameter>"],
    )],
    &["</steptml:invoke>"],
);
pub(crate) const STEP3: Section = Section::each(
    &["<｜tool_call_begin｜>function<｜tool_sep｜>"],
    &["<｜tool_call_end｜>"],
    &[&STEP3_INVOKE],
);

pub(crate) const MINICPM5: Named = Named::new(
    &["<function name=\"{name}\">"],
    &[&Elements::new(&["<param name=\"{key}\">"], &["</param>"])
        .python_null()
        .xml_text(&["]]></param>"])],
    &["</function>"],
)
.between("\n")
.rename(|name| Some(decode_entities(name)));
pub(crate) const MINIMAX_M2: Section = tag_lines!(all, "minimax:tool_call", &[&INVOKE]);
pub(crate) const ERNIE55: Section = tag_lines!(all, "ernie:tool_call", &[&INVOKE]);
pub(crate) const DOTS: Section = tag_lines!(
    all,
    "dots_function_call",
    &[&INVOKE, &JSON_CALL, &JSON_LIST]
);
pub(crate) const GIGACHAT35: Section = tag_lines!(all, "｜GCML｜tool_calls", &[&GCML]);
pub(crate) const MINIMAX_M3_SECTION: Section = Section::all(
    &["]<]minimax[>[<tool_call>\n"],
    &["\n]<]minimax[>[</tool_call>"],
    &[&MINIMAX_M3],
);
pub(crate) const STEP3_SECTION: Section = Section::all(
    &["<｜tool_calls_begin｜>"],
    &["<｜tool_calls_end｜>"],
    &[&STEP3],
);

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new("minimax_m2", &[&MINIMAX_M2, &BARE_INVOKE])
        .aliases(&["minimax-m2", "minimax"])
        .models("MiniMax M2 and its point releases"),
    Dialect::new("ernie55", &[&ERNIE55])
        .models("ERNIE 5.5")
        .reasoning(&reasoning::ERNIE55),
    Dialect::new("dots", &[&DOTS]).models("dots"),
    Dialect::new(
        "deepseek_v32",
        &[
            &tag_lines!(all, "｜DSML｜function_calls", &[&DSML_INVOKE]),
            &DSML_INVOKE,
            &DSML_NEIGHBOUR,
            &DSML_NEIGHBOUR_INVOKE,
        ],
    )
    .aliases(&["deepseekv32"])
    .models("DeepSeek V3.2"),
    Dialect::new(
        "deepseek_v4",
        &[
            &DEEPSEEK_V4,
            &DSML_INVOKE,
            &DSML_NEIGHBOUR,
            &DSML_NEIGHBOUR_INVOKE,
        ],
    )
    .aliases(&["deepseekv4", "dsml"])
    .models("DeepSeek V4"),
    Dialect::new(
        "deepseek_v41",
        &[
            &tag_lines!(all, "｜DSML｜ calls", &[&DSML_V41]),
            &DSML_V41,
            &DSML_NEIGHBOUR,
            &DSML_NEIGHBOUR_INVOKE,
        ],
    )
    .aliases(&["deepseekv41"])
    .models("DeepSeek V4.1"),
    Dialect::new("gigachat35", &[&GIGACHAT35, &GCML])
        .aliases(&["gigachat4"])
        .models("GigaChat 3.5 and 4"),
    Dialect::new("minimax_m3", &[&MINIMAX_M3_SECTION, &MINIMAX_M3])
        .aliases(&["minimax-m3"])
        .models("MiniMax M3")
        .reasoning(&reasoning::MINIMAX_M3),
    Dialect::new("step3", &[&STEP3_SECTION, &STEP3]).models("Step 3"),
    Dialect::new("minicpm5", &[&MINICPM5]).models("MiniCPM5"),
];
