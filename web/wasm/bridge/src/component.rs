//! A parser component that JavaScript runs. `package/src/runner.ts` is the other side.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Serialize;
use toolsift_stream::Description;
use toolsift_stream::guest::{Component, Fault, Instance, Settings, printable};
use wasm_bindgen::prelude::*;

use crate::Value;

#[wasm_bindgen]
extern "C" {
    /// Holds the instances of one component, by number. Its calls give no reply if the component is
    /// on another thread.
    #[derive(Clone)]
    pub type Runner;

    /// Takes a packed request.
    #[wasm_bindgen(method, js_name = call)]
    fn exchange(this: &Runner, instance: u32, request: &[u8]) -> Option<Reply>;
    /// Takes a [`Setup`] as JSON.
    #[wasm_bindgen(method, js_name = call)]
    fn set_up(this: &Runner, instance: u32, request: &str) -> Option<Reply>;
    #[wasm_bindgen(method)]
    fn release(this: &Runner, instance: u32);

    /// A runner's answer. It has a `value`, or else one of the two errors.
    pub type Reply;

    #[wasm_bindgen(method, getter = value)]
    fn bytes(this: &Reply) -> Option<Vec<u8>>;
    #[wasm_bindgen(method, getter)]
    fn value(this: &Reply) -> Option<Value>;
    #[wasm_bindgen(method, getter)]
    fn reported(this: &Reply) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn trapped(this: &Reply) -> String;
}

impl Reply {
    #[cold]
    fn fault(&self) -> Fault {
        match self.reported() {
            Some(error) => Fault::Reported(error),
            None => Fault::Trapped(printable(&self.trapped())),
        }
    }
}

/// A component behind a [`Runner`].
pub struct JsComponent {
    runner: Runner,
    description: Description,
    plugin_file: Option<String>,
    await_reply: fn() -> Reply,
}

impl JsComponent {
    /// `description` must be valid. `await_reply` is for runners on another thread.
    pub fn new(
        runner: Runner,
        description: Description,
        plugin_file: Option<String>,
        await_reply: fn() -> Reply,
    ) -> Self {
        Self {
            runner,
            description,
            plugin_file,
            await_reply,
        }
    }

    /// For a runner that answers at once.
    pub fn on_this_thread(
        runner: Runner,
        description: Description,
        plugin_file: Option<String>,
    ) -> Arc<dyn Component> {
        let never = || unreachable!("the runner is on this thread");
        Arc::new(Self::new(runner, description, plugin_file, never))
    }
}

impl Component for JsComponent {
    fn description(&self) -> &Description {
        &self.description
    }

    fn plugin_file(&self) -> Option<&str> {
        self.plugin_file.as_deref()
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault> {
        static NEXT_NUMBER: AtomicU32 = AtomicU32::new(0);
        Ok(Box::new(JsInstance {
            runner: self.runner.clone(),
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            await_reply: self.await_reply,
            is_builtin: self.plugin_file.is_none(),
            reply: Vec::new(),
        }))
    }
}

struct JsInstance {
    runner: Runner,
    number: u32,
    await_reply: fn() -> Reply,
    is_builtin: bool,
    reply: Vec<u8>,
}

/// A call to `select-markers` if it has added tokens, and otherwise to `open`.
#[derive(Serialize)]
struct Setup<'a> {
    settings: &'a Settings<'a>,
    added_tokens: Option<&'a [&'a str]>,
}

impl JsInstance {
    fn set_up(&self, setup: &Setup<'_>) -> Result<Value, Fault> {
        let request = serde_json::to_string(setup).expect("settings are plain data");
        let reply = self.runner.set_up(self.number, &request);
        let reply = reply.unwrap_or_else(self.await_reply);
        reply.value().ok_or_else(|| reply.fault())
    }
}

impl Instance for JsInstance {
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        let indexes = self.set_up(&Setup {
            settings,
            added_tokens: Some(added_tokens),
        })?;
        Ok(indexes.items().map(|index| index.number() as u32).collect())
    }

    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault> {
        self.set_up(&Setup {
            settings,
            added_tokens: None,
        })?;
        Ok(())
    }

    fn exchange(&mut self, request: &[u8]) -> Result<&[u8], Fault> {
        let reply = self.runner.exchange(self.number, request);
        let reply = reply.unwrap_or_else(self.await_reply);
        self.reply = reply.bytes().ok_or_else(|| reply.fault())?;
        Ok(&self.reply)
    }

    fn suspend(&mut self) -> bool {
        self.is_builtin
    }
}

impl Drop for JsInstance {
    fn drop(&mut self) {
        self.runner.release(self.number);
    }
}
