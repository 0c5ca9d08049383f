//! A parser component that JavaScript runs. `package/src/runner.ts` is the other side.

use std::sync::atomic::{AtomicU32, Ordering};

use serde::Serialize;
use toolsift_stream::guest::{
    Component, Event, Fault, Input, Instance, Output, Passed, Piece, Settings, TypedAdapter,
    TypedInstance,
};
use toolsift_stream::{Description, FinishReason};
use wasm_bindgen::prelude::*;

use crate::{Value, reply};

#[wasm_bindgen]
extern "C" {
    /// Holds the instances of one component, by number.
    #[derive(Clone)]
    pub type Runner;

    /// Takes a [`Request`] as JSON. It gives no reply if the component is on another thread.
    #[wasm_bindgen(method)]
    fn call(this: &Runner, instance: u32, request: &str) -> Option<Value>;

    #[wasm_bindgen(method)]
    fn release(this: &Runner, instance: u32);
}

/// A component behind a [`Runner`].
pub struct JsComponent {
    runner: Runner,
    description: Description,
    plugin_file: Option<String>,
    await_reply: fn() -> Value,
}

impl JsComponent {
    /// `description` must be valid. `await_reply` is for runners on another thread.
    pub fn new(
        runner: Runner,
        description: Description,
        plugin_file: Option<String>,
        await_reply: fn() -> Value,
    ) -> Self {
        Self {
            runner,
            description,
            plugin_file,
            await_reply,
        }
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
        Ok(Box::new(TypedAdapter::new(JsInstance {
            runner: self.runner.clone(),
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            await_reply: self.await_reply,
        })))
    }
}

struct JsInstance {
    runner: Runner,
    number: u32,
    await_reply: fn() -> Value,
}

#[derive(Serialize)]
#[serde(tag = "function", rename_all = "kebab-case")]
enum Request<'a> {
    SelectMarkers {
        settings: &'a Settings<'a>,
        added_tokens: &'a [&'a str],
    },
    Open {
        settings: &'a Settings<'a>,
    },
    Push {
        passed: Option<Passed>,
        input: Variant<'a>,
    },
    Finish {
        passed: Option<Passed>,
        input: Variant<'a>,
        reason: FinishReason,
    },
}

/// The interface's `input` and `piece`, as jco takes them.
#[derive(Serialize)]
#[serde(tag = "tag", content = "val", rename_all = "kebab-case")]
enum Variant<'a> {
    Text(&'a str),
    Marker(u32),
    Pieces(Vec<Variant<'a>>),
}

impl<'a> From<Input<'a>> for Variant<'a> {
    fn from(input: Input<'a>) -> Self {
        let Some(pieces) = input.pieces() else {
            return Self::Text(input.text());
        };
        let pieces = pieces.map(|piece| match piece {
            Piece::Text(text) => Self::Text(text),
            Piece::Marker(index) => Self::Marker(index),
        });
        Self::Pieces(pieces.collect())
    }
}

impl JsInstance {
    fn call(&self, request: &Request<'_>) -> Result<Value, Fault> {
        let request = serde_json::to_string(request).expect("a request is plain data");
        reply::returned(
            &self
                .runner
                .call(self.number, &request)
                .unwrap_or_else(self.await_reply),
        )
    }
}

impl TypedInstance for JsInstance {
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        let indexes = self.call(&Request::SelectMarkers {
            settings,
            added_tokens,
        })?;
        Ok(indexes.items().map(|index| index.number() as u32).collect())
    }

    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault> {
        self.call(&Request::Open { settings }).map(drop)
    }

    fn push(&mut self, passed: Option<Passed>, input: Input<'_>) -> Result<Output, Fault> {
        Ok(reply::output(&self.call(&Request::Push {
            passed,
            input: input.into(),
        })?))
    }

    fn finish(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        reason: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        Ok(reply::events(&self.call(&Request::Finish {
            passed,
            input: input.into(),
            reason,
        })?))
    }
}

impl Drop for JsInstance {
    fn drop(&mut self) {
        self.runner.release(self.number);
    }
}
