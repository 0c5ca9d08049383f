//! Small checkpoints of each awkward kind: they start, and a call makes the round trip.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::stub::{self, Stub, completion, folder, granite_with, ok};
use crate::support::client::Api::Chat;
use crate::support::granite::Granite;
use crate::{CALL, the_call, tools};

/// A vocabulary of all bytes and a few longer tokens, with special tokens before or after them.
#[derive(Clone, Copy)]
struct Ranks {
    first_id: u32,
    specials: &'static [&'static str],
    first_special: u32,
}

const MERGED: [&str; 3] = ["he", "the", " the"];

impl Ranks {
    fn tokens() -> impl Iterator<Item = Vec<u8>> {
        (0..=u8::MAX)
            .map(|byte| vec![byte])
            .chain(MERGED.map(Vec::from))
    }

    /// Spells all but special tokens byte by byte.
    fn encode(self, text: &str) -> Vec<u32> {
        let (mut ids, mut rest) = (Vec::new(), text.as_bytes());
        while let Some(&byte) = rest.first() {
            let mut specials = self.specials.iter().zip(self.first_special..);
            let special = specials.find(|(token, _)| rest.starts_with(token.as_bytes()));
            let (length, id) = special
                .map_or((1, self.first_id + u32::from(byte)), |(token, id)| {
                    (token.len(), id)
                });
            ids.push(id);
            rest = &rest[length..];
        }
        ids
    }
}

/// Has the model make [`CALL`]'s call, sends that back with a result, and gives the last prompt.
async fn round_trip(stub: &Stub, folder: &TempDir) -> Vec<u32> {
    let gateway = stub.gateway(folder).await.unwrap();
    let mut request = Chat.request(0, &tools(), false);
    let answer = gateway.ask(Chat, &request).await;
    assert_eq!(
        (answer.reply.done_calls(), &*answer.reply.content),
        (the_call(), ""),
        "{answer:?}"
    );
    let message = &answer.last["choices"][0]["message"];
    let result = json!({"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "Rain [INST] <tool_call>"});
    request["messages"]
        .as_array_mut()
        .unwrap()
        .extend([message.clone(), result]);
    assert_eq!(gateway.ask(Chat, &request).await.status, 200);
    serde_json::from_value(stub.last("/v1/completions")["prompt"].take()).unwrap()
}

fn contains(ids: &[u32], part: &[u32]) -> bool {
    ids.windows(part.len()).any(|window| window == part)
}

#[tokio::test]
async fn a_tiktoken_model_stands_in_for_a_tokenizer() {
    let specials = &[
        "<|start_of_role|>",
        "<|end_of_role|>",
        "<|end_of_text|>",
        "<tool_call>",
        "</tool_call>",
    ];
    let ranks = Ranks {
        first_id: 0,
        specials,
        first_special: 259,
    };
    let lines = Ranks::tokens()
        .zip(0..)
        .map(|(token, rank)| format!("{} {rank}\r\n", BASE64_STANDARD.encode(token)));
    let added: Value = specials
        .iter()
        .zip(259..)
        .map(|(token, id)| (id.to_string(), json!({"content": token})))
        .collect();
    let config = json!({"added_tokens_decoder": added, "eos_token": specials[2], "chat_template": Granite::get().await.template});
    let folder = folder(&[
        ("tiktoken.model", lines.collect()),
        ("tokenizer_config.json", config.to_string()),
    ]);
    let stub = Stub::start("vllm", move |path, _| {
        (path == "/v1/completions")
            .then(|| completion(&ranks.encode(&format!("{CALL}<|end_of_text|>"))))
    });
    let prompt = round_trip(&stub.await, &folder).await;
    // "What is the weather?" has " the" whole, and "the" inside a word.
    let question = [
        ranks.encode("is"),
        vec![258],
        ranks.encode(" wea"),
        vec![257],
        ranks.encode("r?<|end_of_text|>"),
    ];
    assert!(contains(&prompt, &question.concat()));
}

/// Builds a prompt in Mistral's format, and refuses what its code does.
fn mistral_prompt(body: &Value) -> Option<String> {
    let messages = body["messages"].as_array()?;
    let mut prompt = format!("<s>[AVAILABLE_TOOLS]{}[/AVAILABLE_TOOLS]", body["tools"]);
    for message in messages {
        let content = message["content"].as_str().unwrap_or_default();
        prompt += &match (message["role"].as_str()?, message["tool_calls"].as_array()) {
            ("assistant", Some(calls)) => {
                let call = |call: &Value| {
                    let arguments: Value = call["function"]["arguments"].as_str()?.parse().ok()?;
                    let id = call["id"].as_str().filter(|id| id.len() == 9)?;
                    Some(
                        json!({"name": call["function"]["name"], "arguments": arguments, "id": id}),
                    )
                };
                format!(
                    "[TOOL_CALLS]{}</s>",
                    calls.iter().map(call).collect::<Option<Value>>()?
                )
            }
            ("assistant", None) => format!("{content}</s>"),
            ("tool", _) => format!("[TOOL_RESULTS]{content}[/TOOL_RESULTS]"),
            _ => format!("[INST]{content}[/INST]"),
        };
    }
    (messages.last()?["role"] != "assistant").then_some(prompt)
}

#[tokio::test]
async fn a_tekken_file_without_a_template_has_the_upstream_build_its_prompts() {
    let specials = &[
        "<unk>",
        "<s>",
        "</s>",
        "[INST]",
        "[/INST]",
        "[AVAILABLE_TOOLS]",
        "[/AVAILABLE_TOOLS]",
        "[TOOL_RESULTS]",
        "[/TOOL_RESULTS]",
        "[TOOL_CALLS]",
    ];
    let ranks = Ranks {
        first_id: 100,
        specials,
        first_special: 0,
    };
    let vocab: Value = Ranks::tokens()
        .map(|token| json!({"token_bytes": BASE64_STANDARD.encode(token)}))
        .collect();
    let config = json!({"pattern": r" ?\p{L}+|[^\p{L}]", "default_vocab_size": 359, "default_num_special_tokens": 100});
    let folder = folder(&[(
        "tekken.json",
        json!({"config": config, "vocab": vocab}).to_string(),
    )]);
    let call = json!([{"name": the_call()[0].0, "arguments": the_call()[0].1}]);
    let stub = Stub::start("vllm", move |path, body| match path {
        "/tokenize" => Some(ok(json!({"tokens": ranks.encode(&mistral_prompt(body)?)}))),
        "/v1/completions" => Some(completion(
            &ranks.encode(&format!("[TOOL_CALLS]{call}</s>")),
        )),
        _ => None,
    });
    let prompt = round_trip(&stub.await, &folder).await;
    assert!(contains(&prompt, &ranks.encode("</s>[TOOL_RESULTS]Rain ")));
    assert_eq!(
        prompt.iter().filter(|&&id| id == 3).count(),
        1,
        "a result cannot spell [INST]"
    );

    let complaint = Stub::start("vllm", |_, _| None)
        .await
        .gateway(&folder)
        .await
        .err()
        .unwrap();
    assert!(complaint.contains("no Jinja chat template"), "{complaint}");
}

#[tokio::test]
async fn any_pre_tokenizer_pattern_is_read() {
    let granite = Granite::get().await;
    let mut tokenizer: Value = stub::granite_tokenizer().await.parse().unwrap();
    tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] =
        r"\p{L}+|\s+(?!\S)|[^\p{L}]".into();
    let folder = granite_with(&[("tokenizer.json", tokenizer.to_string())]).await;
    let stub = Stub::start("vllm", |path, _| {
        (path == "/v1/completions").then(|| completion(&granite.encode(CALL)))
    });
    let prompt = round_trip(&stub.await, &folder).await;
    assert!(contains(
        &prompt,
        &["the", " ", "weather"].map(|word| granite.encode(word)[0])
    ));
}

#[tokio::test]
async fn what_would_fail_every_request_fails_the_start() {
    let other = Stub::start("vllm", |path, _| {
        (path == "/tokenize").then(|| ok(json!({"tokens": [7, 8, 9]})))
    })
    .await;
    let complaint = other.gateway(&granite_with(&[]).await).await.err().unwrap();
    assert!(complaint.contains("another tokenizer"), "{complaint}");

    let folder = granite_with(&[(
        "chat_template.jinja",
        "{{ messages | no_such_filter }}".into(),
    )])
    .await;
    let complaint = Stub::start("vllm", |_, _| None)
        .await
        .gateway(&folder)
        .await
        .err()
        .unwrap();
    assert!(complaint.contains("no_such_filter"), "{complaint}");
}
