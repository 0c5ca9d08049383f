//! Upstreams that start late, go away and come back, and an engine that stops.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use toolsift_api::Error;
use toolsift_chat::{BoxFuture, Capabilities, Generation, Generator, Job};
use toolsift_server::{Backend, BackendSource, Config};

use crate::support::client::Api::Chat;
use crate::support::granite::{Granite, MODEL};
use crate::support::process::{Gateway, free_address};
use crate::support::replay::{Checkpoint, Ending, Kind, Replay};
use crate::{CALL, the_call, tools};

async fn assert_serves(gateway: &Gateway, replay: &Replay) {
    let request = Chat.request(replay.add_text(CALL, Ending::Stop), &tools(), true);
    let answer = gateway.ask(Chat, &request).await;
    assert_eq!(answer.reply.done_calls(), the_call(), "{answer:?}");
    assert_eq!(replay.seen().foreign_prompts, 0);
}

#[tokio::test]
async fn start_up_waits_for_the_upstreams_port() {
    let upstream = free_address();
    let url = format!("http://{upstream}");
    let gateway = Gateway::spawn(&url, &[], free_address().port());
    gateway.wait_for_log("waiting up to").await.unwrap();
    gateway.wait_for_readiness("starting").await;
    assert_eq!(gateway.get_json("/health").await["status"], "ok");

    let impatient = Gateway::start(&url, &["--upstream-wait", "0"]).await;
    assert!(impatient.err().unwrap().contains("could not be reached"));

    let replay = Replay::start_at(upstream, Kind::Vllm, &Checkpoint::Granite).await;
    assert_serves(&gateway, &replay).await;
    gateway.wait_for_readiness("ok").await;
}

#[tokio::test]
async fn an_upstream_with_another_model_under_the_same_name_is_rediscovered() {
    let other = Checkpoint::other().await;
    for (kind, flags) in [
        (Kind::Vllm, &["--model", MODEL][..]),
        (Kind::Sglang, &[]),
        (Kind::LlamaServer, &[]),
    ] {
        let address = free_address();
        let mut replay = Replay::start_at(address, kind, &Checkpoint::Granite).await;
        let gateway = Gateway::start(&replay.url, flags).await.unwrap();
        assert_serves(&gateway, &replay).await;

        // No request sees this outage.
        drop(replay);
        tokio::time::sleep(Duration::from_millis(200)).await;
        replay = Replay::start_at(address, kind, &other).await;
        assert_serves(&gateway, &replay).await;

        drop(replay);
        gateway.wait_for_readiness("upstream_unreachable").await;
        assert_eq!(gateway.get_json("/health").await["status"], "ok");
        replay = Replay::start_at(address, kind, &Checkpoint::Granite).await;
        gateway.wait_for_readiness("ok").await;
        assert_serves(&gateway, &replay).await;
    }
}

#[tokio::test]
async fn a_new_model_that_cannot_be_learnt_is_sent_nothing() {
    let address = free_address();
    let replay = Replay::start_at(address, Kind::Vllm, &Checkpoint::Granite).await;
    let gateway = Gateway::start(&replay.url, &[]).await.unwrap();
    drop(replay);
    let empty = Checkpoint::Other(Arc::new(tempfile::tempdir().unwrap()));
    let replay = Replay::start_at(address, Kind::Vllm, &empty).await;
    gateway.wait_for_readiness("upstream_changed").await;
    let answer = gateway.ask(Chat, &Chat.request(0, &[], true)).await;
    assert_eq!((answer.status, replay.seen().requests), (503, 0));
}

struct StoppedEngine;

impl Generator for StoppedEngine {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            context_length: None,
            takes_ids: false,
            gives_ids: false,
            constrains: false,
        }
    }

    fn health(&self) -> Result<(), Error> {
        Err(Error::Model("the engine has stopped".into()))
    }

    fn generate(&self, _: Job) -> BoxFuture<'_, Result<Generation, Error>> {
        unreachable!("no request is sent")
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_engine_that_has_stopped_fails_both_probes() {
    let parsers = toolsift::Parsers::builtin().unwrap();
    let catalog = parsers.catalog();
    let model =
        toolsift_template::Model::remote(&Granite::get().await.template, "", "", Vec::new());
    let (engine, catalog) = (Arc::new(StoppedEngine), move || catalog.clone());
    let chat = toolsift_chat::Chat::new(model.unwrap(), engine, catalog, Default::default());
    let source: Arc<dyn BackendSource> = Arc::new(Arc::new(Backend {
        chat: chat.unwrap(),
        model_name: "model".into(),
    }));
    let config = Config {
        api_key: None,
        allowed_origins: Vec::new(),
        max_body_bytes: 1 << 20,
        max_requests: 1,
        reasoning_field: Default::default(),
        client_timeout: Duration::from_secs(60),
        recorder: None,
    };
    let listener = toolsift_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_addr().unwrap();
    let start = async { io::Result::Ok(source) };
    let server = toolsift_server::serve(listener, parsers, config, start, std::future::pending());
    let probe = async {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        for path in ["health", "ready"] {
            let response = http
                .get(format!("http://{address}/{path}"))
                .send()
                .await
                .unwrap();
            assert_eq!(response.status(), 503);
            assert!(response.text().await.unwrap().contains("engine_stopped"));
        }
    };
    tokio::select! {
        biased;
        ended = server => panic!("{ended:?}"),
        () = probe => {}
    }
}
