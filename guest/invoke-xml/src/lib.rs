//! Invoke XML: one wrapper holds every call, and names and keys are attributes.

mod nested;

use toolsift_sdk::forms::{DEEPSEEK_V4, DSML_INVOKE};
use toolsift_sdk::grammar::{Elements, JSON_CALL, JSON_LIST, Named, Section};
use toolsift_sdk::untyped::decode_entities;
use toolsift_sdk::{Dialect, dsml_invoke, reasoning, tag_lines};

const INVOKE: Named = Named::new(
    &["<invoke name=\"{name}\">\n", "<invoke name=\"{name}\"/>"],
    &[&Elements::new(&["<parameter name=\"{key}\">"], &["</parameter>\n"]).ending_at_next_key()],
    &["</invoke>"],
)
.between("\n");

const DSML_V41: Named = dsml_invoke!("｜DSML｜ ");
const GCML: Named = dsml_invoke!("｜GCML｜");

const MINIMAX_M3: Named = Named::new(
    &["]<]minimax[>[<invoke name=\"{name}\">"],
    &[&nested::NestedElements],
    &["]<]minimax[>[</invoke>"],
)
.between("\n")
.distinctive();

const STEP3_INVOKE: Named = Named::new(
    &["<steptml:invoke name=\"{name}\">"],
    &[&Elements::new(
        &["<steptml:parameter name=\"{key}\">"],
        &["</steptml:parameter>"],
    )
    .ending_at_next_key()],
    &["</steptml:invoke>"],
);
const STEP3: Section = Section::each(
    &["<｜tool_call_begin｜>function<｜tool_sep｜>"],
    &["<｜tool_call_end｜>"],
    &[&STEP3_INVOKE],
);

const MINICPM5: Named = Named::new(
    &["<function name=\"{name}\">"],
    &[&Elements::new(&["<param name=\"{key}\">"], &["</param>"])
        .python_null()
        .xml_text(&["]]></param>"])],
    &["</function>"],
)
.between("\n")
.rename(|name| Some(decode_entities(name)));

const DIALECTS: &[Dialect] = &[
    Dialect::new(
        "minimax_m2",
        &[&tag_lines!(all, "minimax:tool_call", &[&INVOKE])],
    )
    .aliases(&["minimax-m2", "minimax"])
    .models("MiniMax M2 and its point releases"),
    Dialect::new(
        "ernie55",
        &[&tag_lines!(all, "ernie:tool_call", &[&INVOKE])],
    )
    .models("ERNIE 5.5")
    .reasoning(&reasoning::ERNIE55),
    Dialect::new(
        "dots",
        &[&tag_lines!(
            all,
            "dots_function_call",
            &[&INVOKE, &JSON_CALL, &JSON_LIST]
        )],
    )
    .models("dots"),
    Dialect::new(
        "deepseek_v32",
        &[
            &tag_lines!(all, "｜DSML｜function_calls", &[&DSML_INVOKE]),
            &DSML_INVOKE,
        ],
    )
    .aliases(&["deepseekv32"])
    .models("DeepSeek V3.2"),
    Dialect::new("deepseek_v4", &[&DEEPSEEK_V4, &DSML_INVOKE])
        .aliases(&["deepseekv4", "dsml"])
        .models("DeepSeek V4"),
    Dialect::new(
        "deepseek_v41",
        &[&tag_lines!(all, "｜DSML｜ calls", &[&DSML_V41]), &DSML_V41],
    )
    .aliases(&["deepseekv41"])
    .models("DeepSeek V4.1"),
    Dialect::new(
        "gigachat35",
        &[&tag_lines!(all, "｜GCML｜tool_calls", &[&GCML]), &GCML],
    )
    .aliases(&["gigachat4"])
    .models("GigaChat 3.5 and 4"),
    Dialect::new(
        "minimax_m3",
        &[
            &Section::all(
                &["]<]minimax[>[<tool_call>\n"],
                &["\n]<]minimax[>[</tool_call>"],
                &[&MINIMAX_M3],
            ),
            &MINIMAX_M3,
        ],
    )
    .aliases(&["minimax-m3"])
    .models("MiniMax M3")
    .reasoning(&reasoning::MINIMAX_M3),
    Dialect::new(
        "step3",
        &[
            &Section::all(
                &["<｜tool_calls_begin｜>"],
                &["<｜tool_calls_end｜>"],
                &[&STEP3],
            ),
            &STEP3,
        ],
    )
    .models("Step 3"),
    Dialect::new("minicpm5", &[&MINICPM5]).models("MiniCPM5"),
];

toolsift_sdk::export!(DIALECTS);
