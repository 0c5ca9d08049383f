//! Answers chat completion requests.

use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use futures::StreamExt;
use futures::channel::oneshot;
use js_sys::Promise;
use serde_json::{Value, json};
use toolsift_api::chat_completions::{ChatRequest, Chunk, Completion};
use toolsift_api::{ApiError, Error, Event, ReasoningField};
use toolsift_chat::{Chat, Generator, Options, Trace, TracedTurn, TurnOptions};
use toolsift_engine::Info;
use toolsift_stream::Catalog;
use toolsift_stream::guest::Component;
use toolsift_template::Model;
use toolsift_web_bridge::{JsComponent, Runner, read_description, seed};
use wasm_bindgen::prelude::*;

use crate::fiber;

#[wasm_bindgen]
extern "C" {
    /// Takes the chunks of a streamed answer, and then what the model wrote, as JSON.
    pub type Listener;

    #[wasm_bindgen(method)]
    fn chunk(this: &Listener, json: &str);
    #[wasm_bindgen(method, js_name = rawOutput)]
    fn raw_output(this: &Listener, json: &str);
}

/// A list of parser components.
#[wasm_bindgen]
#[derive(Default)]
pub struct Components(Vec<Arc<dyn Component>>);

#[wasm_bindgen]
impl Components {
    /// An empty list.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a built-in component, or with `plugin_file` one whose runner answers later.
    pub fn add(
        &mut self,
        runner: Runner,
        description: &str,
        plugin_file: Option<String>,
    ) -> Result<(), JsError> {
        let description = read_description(description)?;
        let component = JsComponent::new(runner, description, plugin_file, fiber::await_reply);
        self.0.push(Arc::new(component));
        Ok(())
    }
}

/// A loaded model.
#[wasm_bindgen]
pub struct Session {
    name: String,
    info: Info,
    chat: Rc<Chat>,
    builtins: Components,
    catalog: Arc<Mutex<Arc<Catalog>>>,
}

/// An answer in the making. Freeing it stops generation.
#[wasm_bindgen]
pub struct Answer {
    outcome: Promise,
    _keep_going: oneshot::Sender<()>,
}

#[wasm_bindgen]
impl Answer {
    /// The JSON of the whole completion, or `null` if it was stopped. An error is OpenAI's, as JSON.
    pub fn outcome(&self) -> Promise {
        self.outcome.clone()
    }
}

impl Session {
    pub(crate) fn new(
        name: String,
        info: Info,
        model: Model,
        generator: Arc<dyn Generator>,
        builtins: Components,
    ) -> Result<Self, JsError> {
        let catalog = Arc::new(Mutex::new(Arc::new(Catalog::new(builtins.0.clone(), seed))));
        let shared = catalog.clone();
        let current = move || {
            shared
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone()
        };
        let options = Options {
            clock: local_seconds,
            ..Options::default()
        };
        let chat = Rc::new(Chat::new(model, generator, current, options)?);
        Ok(Self {
            name,
            info,
            chat,
            builtins,
            catalog,
        })
    }
}

#[wasm_bindgen]
impl Session {
    /// Facts about the model, as JSON.
    pub fn info(&self) -> String {
        let Info {
            architecture,
            precision,
            context_length,
            ..
        } = &self.info;
        json!({
            "name": self.name,
            "architecture": architecture,
            "precision": precision.to_string(),
            "contextLength": context_length,
        })
        .to_string()
    }

    /// Replaces the plugins for later turns.
    #[wasm_bindgen(js_name = setPlugins)]
    pub fn set_plugins(&self, plugins: Components) -> Result<(), JsError> {
        let mut all = self.builtins.0.clone();
        for plugin in plugins.0 {
            let known = Catalog::new(all.clone(), seed);
            if let Some(name) = plugin
                .description()
                .names()
                .find(|name| known.find(name).is_ok())
            {
                let file = plugin.plugin_file().unwrap_or_default();
                let message =
                    format!("the plugin {file} claims `{name}`, which another parser has");
                return Err(JsError::new(&message));
            }
            all.push(plugin);
        }
        *self.catalog.lock().unwrap_or_else(PoisonError::into_inner) =
            Arc::new(Catalog::new(all, seed));
        Ok(())
    }

    /// The parser that the model's template calls for and the evidence, as JSON.
    pub fn detect(&self) -> Promise {
        let chat = self.chat.clone();
        fiber::spawn(
            async move { Ok(json!(*chat.detection().map_err(JsError::from)?).to_string()) },
        )
    }

    /// Starts to answer the JSON body of a chat completion request.
    pub fn answer(&self, body: String, listener: Listener) -> Answer {
        let completion = Completion {
            id: format!("chatcmpl-{:x}", seed()),
            model: self.name.clone(),
            created: jiff::Timestamp::now().as_second().unsigned_abs(),
            reasoning_field: ReasoningField::default(),
        };
        let (chat, (keep_going, stopped)) = (self.chat.clone(), oneshot::channel());
        let outcome = fiber::spawn(async move {
            let trace = Trace::default();
            let outcome = answer(&chat, &body, &completion, &listener, &trace, stopped).await;
            if let Some(turn) = trace.take() {
                listener.raw_output(&raw_output(&turn).to_string());
            }
            outcome.map_err(|failure| failure.to_json().to_string().into())
        });
        Answer {
            outcome,
            _keep_going: keep_going,
        }
    }
}

async fn answer(
    chat: &Chat,
    body: &str,
    completion: &Completion,
    listener: &Listener,
    trace: &Trace,
    stopped: oneshot::Receiver<()>,
) -> Result<String, ApiError> {
    let ChatRequest {
        request,
        stream,
        include_usage,
        custom_tools,
        left_out_tools,
    } = ChatRequest::read(body.as_bytes())?;
    if !custom_tools.is_empty() || !left_out_tools.is_empty() {
        return Err(Error::invalid("tools", "Only tools of type `function` are supported.").into());
    }
    let choices = request.choices as usize;
    let options = TurnOptions {
        trace: Some(trace.clone()),
        ..TurnOptions::default()
    };
    let mut events = chat.turn_with(request, &options).await?.take_until(stopped);
    let send = |chunk: Chunk<'_>| {
        if stream {
            listener.chunk(&json!(chunk).to_string());
        }
    };
    (0..choices).for_each(|index| send(completion.opening(index)));

    while let Some(event) = events.next().await {
        let event = event?;
        completion.chunk(&event).into_iter().for_each(send);
        if let Event::Finish(finish) = event {
            if include_usage {
                send(completion.usage(&finish.usage));
            }
            if let Some(error) = finish.incomplete_call_error().filter(|_| stream) {
                return Err(error);
            }
            return Ok(completion.whole(&finish).to_string());
        }
    }
    Ok("null".into())
}

/// The package's `RawOutput`. A repaired turn gives what the model wrote first.
fn raw_output(turn: &TracedTurn) -> Value {
    let mut output = json!({
        "text": String::from_utf8_lossy(&turn.output),
        "parser": turn.parser,
        "finish": turn.finish,
        "reasoningOpen": turn.reasoning_open,
    });
    if let Some(style) = &turn.reasoning_style {
        output["reasoningParser"] = json!(style);
    }
    if let Some(options) = &turn.dialect_options {
        output["dialectOptions"] = serde_json::from_str(options).expect("the options are JSON");
    }
    output
}

fn local_seconds() -> i64 {
    let now = jiff::ZonedDateTime::now();
    now.timestamp().as_second() + i64::from(now.offset().seconds())
}
