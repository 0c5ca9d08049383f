//! Plugins that come and go under a running server.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::guests::rogue;
use crate::support::client::{Answer, Api::Chat};
use crate::support::process::{self, Gateway};
use crate::support::replay::{Ending, Kind, Script};
use crate::with;

/// The listing, once `condition` holds of it.
async fn listing(gateway: &Gateway, condition: impl Fn(&Value) -> bool) -> Value {
    for _ in 0..1200 {
        let listing = gateway.get_json("/v1/parsers").await;
        if condition(&listing) {
            return listing;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the change was never listed");
}

fn last_parser(listing: &Value) -> &Value {
    listing["parsers"].as_array().unwrap().last().unwrap()
}

#[tokio::test]
async fn a_dropped_plugin_is_listed_and_chosen_and_fails_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (replay, gateway) = process::start(
        Kind::OpenAi,
        &["--plugins", folder.path().to_str().unwrap()],
    )
    .await;
    let file = folder.path().join("mine.wasm");
    let request = |seed, stream| {
        with(
            Chat.request(seed, &[], stream),
            json!({"tool_call_parser": "mine"}),
        )
    };
    let hello = replay.add_text("Hello", Ending::Stop);
    assert_eq!(gateway.ask(Chat, &request(hello, true)).await.status, 400);

    fs::write(&file, rogue("mine", "1")).unwrap();
    let first = listing(&gateway, |listing| last_parser(listing)["name"] == "mine").await;
    assert_eq!(last_parser(&first)["source"], "mine.wasm");
    let paused = replay.add(Script {
        pause_at: Some(0),
        ..replay.script("Hello")
    });
    let open = gateway
        .post(Chat.path())
        .json(&request(paused, true))
        .send()
        .await
        .unwrap();

    fs::write(&file, rogue("mine", "2")).unwrap();
    let second = listing(&gateway, |listing| last_parser(listing)["version"] == "2").await;
    assert_ne!(
        last_parser(&first)["digest"],
        last_parser(&second)["digest"]
    );
    fs::write(&file, "not a component").unwrap();
    listing(&gateway, |listing| {
        listing["errors"][0]["file"] == "mine.wasm"
    })
    .await;
    assert_eq!(
        gateway
            .ask(Chat, &request(hello, false))
            .await
            .reply
            .content,
        "2:Hello;"
    );

    // To this plugin, text that starts with `!` is an order, and an unknown one is an error.
    let failing = replay.add_text("!", Ending::Stop);
    let failed = gateway.ask(Chat, &request(failing, true)).await;
    assert_eq!(
        (&failed.error["code"], &failed.error["undelivered"]),
        (&json!("parser_failed"), &json!("!"))
    );
    assert!(failed.message().contains("mine.wasm"), "{failed:?}");
    assert_eq!(
        gateway
            .metric("toolsift_guest_failures_total{parser=\"mine\"}")
            .await,
        1.0
    );

    replay.resume();
    assert_eq!(Answer::read(Chat, open).await.reply.content, "1:Hello;");
}
