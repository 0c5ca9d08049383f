//! How many forward passes drafts save, on turns whose tokens are known.

#[allow(dead_code, reason = "these tests use a part of it")]
#[path = "../../chat/tests/chat/support.rs"]
mod support;

use serde_json::json;
use toolsift_api::Request;
use toolsift_local::Drafter;

use crate::support::*;

/// The passes after the prompt's that give `tokens` and the end of the turn.
fn passes(stage: &Stage, request: Request, tokens: &[u32]) -> usize {
    let played = stage.play(request);
    let mut drafter = Drafter::new(
        &GRANITE,
        played.job.draft_context.clone().unwrap(),
        played.prompt_ids(),
    )
    .unwrap();
    let (mut passes, mut rest) = (0, tokens);
    while let [sampled, following @ ..] = rest {
        drafter.accept(*sampled);
        let draft = drafter.draft(15);
        let right = draft
            .iter()
            .zip(following)
            .take_while(|(guess, token)| guess == token)
            .count();
        draft[..right]
            .iter()
            .for_each(|&token| drafter.accept(token));
        rest = &following[right..];
        passes += 1;
    }
    passes
}

#[test]
fn recorded_calls_take_under_a_third_of_the_passes() {
    let stage = Stage::silent(&GRANITE, IDS);
    let (mut tokens, mut needed) = (0, 0);
    for (case, request) in recorded_turns() {
        if case["expect"]["tool_calls"] != json!([]) {
            let recorded = ids(&case["token_ids"]);
            tokens += recorded.len();
            needed += passes(&stage, request, &recorded);
        }
    }
    assert!(needed * 3 < tokens, "{needed} passes for {tokens} tokens");
}

#[test]
fn calls_are_drafted_in_other_formats_too() {
    let tokenizer = tokenizers::from_str(&GRANITE_FILES["tokenizer.json"]).unwrap();
    let arguments = json!({"city": "Buenos Aires", "days": 3});
    let body = json!({
        "messages": [{"role": "user", "content": "Forecast for Buenos Aires, 3 days."}],
        "tools": [tool("forecast", json!({"properties": {"city": {"type": "string"}, "days": {"type": "integer"}}, "required": ["city"]}), false)],
    });
    let stage = Stage::silent(&GRANITE, IDS);
    for name in [
        "glm47",
        "qwen3_coder",
        "deepseek_v3",
        "minimax_m2",
        "mistral",
    ] {
        let parser = CATALOG.find(name).unwrap();
        let text = parser
            .dialect()
            .framing
            .as_ref()
            .unwrap()
            .render(&[("forecast", arguments.as_object().unwrap())]);
        let encodings = tokenizer
            .encode(text, &tokenizers::EncodeOptions::no_specials())
            .wait()
            .unwrap();
        let tokens = encodings[0].ids();
        let needed = passes(
            &stage,
            Request {
                parser: Some(name.into()),
                ..request(body.clone())
            },
            tokens,
        );
        assert!(
            needed * 2 < tokens.len(),
            "{name}: {needed} passes for {} tokens",
            tokens.len()
        );
    }
}
