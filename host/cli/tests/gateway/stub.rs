//! An upstream whose answers a test writes itself, for the routes and members that the replay lacks.

use std::fs;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{StatusCode, Uri};
use bytes::Bytes;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::granite::{Granite, MODEL};
use crate::support::process::Gateway;

/// A status and a body.
pub type Reply = (u16, String);

pub struct Stub {
    pub url: String,
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Stub {
    /// `answer` gets each request's path and body. Where it gives nothing, `/v1/models` lists one
    /// model of `owner`, and other paths are not found.
    pub async fn start(
        owner: &'static str,
        answer: impl Fn(&str, &Value) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let requests: Arc<Mutex<Vec<_>>> = Arc::default();
        let (seen, answer) = (requests.clone(), Arc::new(answer));
        let router = Router::new().fallback(async move |uri: Uri, body: Bytes| {
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            let model =
                json!({"id": "base", "owned_by": owner, "root": MODEL, "max_model_len": 4096});
            let (status, text) = answer(uri.path(), &body).unwrap_or_else(|| match uri.path() {
                "/v1/models" => ok(json!({"data": [model]})),
                _ => (404, String::new()),
            });
            seen.lock().unwrap().push((uri.path().to_owned(), body));
            (StatusCode::from_u16(status).unwrap(), text)
        });
        let listener = toolsift_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, requests }
    }

    /// A gateway in front of it, for the model in `folder`.
    pub async fn gateway(&self, folder: &TempDir) -> Result<Gateway, String> {
        Gateway::start(&self.url, &["--model", folder.path().to_str().unwrap()]).await
    }

    /// The bodies that were sent to `path`.
    pub fn bodies(&self, path: &str) -> Vec<Value> {
        let requests = self.requests.lock().unwrap();
        requests
            .iter()
            .filter(|(own, _)| own == path)
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn last(&self, path: &str) -> Value {
        self.bodies(path).pop().unwrap()
    }
}

pub fn ok(body: Value) -> Reply {
    (200, body.to_string())
}

pub fn refusal(message: &str) -> Reply {
    (400, json!({"error": {"message": message}}).to_string())
}

pub fn events(events: &[Value]) -> Reply {
    (
        200,
        events
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect(),
    )
}

/// A completion of vLLM or SGLang in one event.
pub fn completion(ids: &[u32]) -> Reply {
    events(&[json!({"choices": [{"token_ids": ids, "finish_reason": "stop"}]})])
}

/// A checkpoint with these files.
pub fn folder(files: &[(&str, String)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The default model's tokenizer and template, with `files` added or in their place.
pub async fn granite_with(files: &[(&str, String)]) -> TempDir {
    let own = [
        ("tokenizer.json", granite_tokenizer().await),
        ("chat_template.jinja", Granite::get().await.template.clone()),
    ];
    folder(&[&own, files].concat())
}

pub async fn granite_tokenizer() -> String {
    let files = toolsift_hub::ModelFiles::locate(MODEL).unwrap();
    fs::read_to_string(files.file("tokenizer.json").await.unwrap()).unwrap()
}
