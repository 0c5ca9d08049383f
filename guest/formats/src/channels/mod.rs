//! Channels: a turn is a run of messages, each with a header that says what it is.

mod header;

pub(crate) use header::{Header, Recipients};
use toolsift_sdk::grammar::{Elements, JsonCall, JsonObject, Named, Place, Scope, Scoped, Section};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::untyped::decode_entities;
use toolsift_sdk::{Dialect, reasoning};

/// The prompt, or the marker that closes reasoning, ends inside a header.
pub(crate) const fn continued(header: &'static Header) -> Scoped {
    Scope::STRUCTURAL
        .at(Place::AfterMarkup)
        .of(header)
        .opening(&["to={name}"])
}

pub(crate) const HARMONY_END: Patterns = &["<|end|>", "<|call|>", "<|return|>"];
/// `<|call|>` is a stop token, so it is no part of the frame.
const OPENAI: Header = Header {
    terminators: HARMONY_END,
    recipients: Recipients::Tools(Named::new(
        &["<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>"],
        &[&JsonObject],
        HARMONY_END,
    )),
};
pub(crate) const BEAM_PARAMETERS: Elements = Elements::new(
    &["<rfl:parameter name=\"{key}\">\n"],
    &["\n</rfl:parameter>"],
);
const BEAM: Header = Header {
    terminators: HARMONY_END,
    recipients: Recipients::Tools(
        Named::new(
            &[" to={name}<|channel|>analysis <|constrain|>xml<|message|>"],
            &[&BEAM_PARAMETERS, &JsonObject],
            HARMONY_END,
        )
        .closed_by_stop(),
    ),
};

pub(crate) const MUSE_CALLS: Section = Section::each(
    &["<atem:function_calls>\n"],
    &["\n</atem:function_calls>"],
    &[&Named::new(
        &["<atem:invoke name=\"{name}\">\n"],
        &[&Elements::new(
            &["<atem:parameter name=\"{key}\">"],
            &["</atem:parameter>\n"],
        )],
        &["</atem:invoke>"],
    )],
);
pub(crate) const MUSE: Header = Header {
    terminators: &["<|eom|>", "<|eot|>"],
    recipients: Recipients::Roles(&MUSE_CALLS),
};

/// Muse may address the next message without ending the last.
const MUSE_UNANNOUNCED: Scoped = Scope::STRUCTURAL
    .of(&MUSE)
    .opening(&["to={name}<|message|>"]);

pub(crate) const KIMI_K3_CALL: Named = Named::new(
    &[
        "<|open|>call tool=\"{name}\" index=\"{index}\"<|sep|>",
        "<|open|>call tool=\"{name}\"<|sep|>",
    ],
    &[&Elements::new(
        &[
            "<|open|>argument key=\"{key}\" type=\"{type}\"<|sep|>",
            "<|open|>argument key=\"{key}\"<|sep|>",
        ],
        &["<|close|>argument<|sep|>"],
    )
    .escaped_keys()],
    &["<|close|>call<|sep|>"],
)
.distinctive()
.rename(|name| Some(decode_entities(name)));

/// The name before the kind is optional, and the object repeats it.
pub(crate) const fn inkling_call(open: Patterns) -> Section {
    const CALL: JsonCall = JsonCall::new("{\"name\":\"{name}\"", ",\"args\":");
    Section::each(
        open,
        &["<|end_message|>", "<|content_model_end_sampling|>"],
        &[&CALL],
    )
}
pub(crate) const KIMI_K3_SECTION: Section = Section::all(
    &["<|open|>tools<|sep|>"],
    &["<|close|>tools<|sep|>"],
    &[&KIMI_K3_CALL],
);
pub(crate) const INKLING: Section = inkling_call(&[
    "<|message_model|>{name}<|content_invoke_tool_json|>",
    "<|message_model|><|content_invoke_tool_json|>",
    "<|content_invoke_tool_json|>",
]);

/// The dialects of this family.
pub const DIALECTS: &[Dialect] = &[
    Dialect::new("openai", &[&OPENAI, &continued(&OPENAI)])
        .aliases(&["gpt-oss", "harmony"])
        .models("gpt-oss")
        .reasoning(&reasoning::HARMONY),
    Dialect::new("beam", &[&BEAM, &continued(&BEAM)])
        .models("Beam")
        .reasoning(&reasoning::HARMONY),
    Dialect::new("muse", &[&MUSE, &MUSE_UNANNOUNCED, &MUSE_CALLS])
        .aliases(&["musespark", "muse_glimmer"])
        .models("Muse Spark, Muse Glimmer")
        .reasoning(&reasoning::MUSE),
    Dialect::new("kimi_k3", &[&KIMI_K3_SECTION, &KIMI_K3_CALL])
        .models("Kimi K3")
        .reasoning(&reasoning::KIMI_K3),
    Dialect::new(
        "inkling",
        &[
            &INKLING,
            &Scope::MARKED
                .at(Place::Start)
                .of(&inkling_call(&["{name}<|content_invoke_tool_json|>"])),
        ],
    )
    .aliases(&["inkling2"])
    .models("Inkling")
    .reasoning(&reasoning::INKLING),
];
