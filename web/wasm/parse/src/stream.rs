//! One stream. `package/src/stream.ts` is the other side.
//!
//! The browser's text encoder and decoder cost more for one token than parsing it does, so short
//! text comes in through a buffer that JavaScript fills, and goes out as an address and a length.

use serde::Serialize;
use toolsift_stream::{Delta, Deltas, Diagnostic, FinishReason, Message};
use wasm_bindgen::prelude::*;

use crate::js_error;

const BUFFER_BYTES: usize = 64;

#[wasm_bindgen]
extern "C" {
    /// Makes JavaScript's objects of the deltas. A null `text` stands for the text just pushed.
    pub type Sink;

    #[wasm_bindgen(method)]
    fn reasoning(this: &Sink, text: *const u8, length: usize);
    #[wasm_bindgen(method)]
    fn content(this: &Sink, text: *const u8, length: usize);
    #[wasm_bindgen(method, js_name = callStart)]
    fn call_start(this: &Sink, index: usize, id: &str, name: &str);
    #[wasm_bindgen(method, js_name = callArguments)]
    fn call_arguments(this: &Sink, index: usize, text: *const u8, length: usize);
    #[wasm_bindgen(method, js_name = callEnd)]
    fn call_end(this: &Sink, index: usize, complete: bool, status: &str);
    #[wasm_bindgen(method)]
    fn diagnostic(this: &Sink, json: &str);
    /// Belongs to the last delta.
    #[wasm_bindgen(method)]
    fn span(this: &Sink, start: f64, end: f64);
}

/// One generation on its way through a parser.
#[wasm_bindgen]
pub struct Stream {
    stream: toolsift_stream::Stream,
    emitter: Emitter,
    buffer: Box<[u8; BUFFER_BYTES]>,
}

struct Emitter {
    sink: Sink,
    spans: bool,
    message: Message,
}

#[derive(Serialize)]
struct Outcome<'a, M> {
    message: M,
    finish_reason: &'a str,
    diagnostics: &'a [Diagnostic],
}

impl Stream {
    pub(crate) fn new(stream: toolsift_stream::Stream, sink: Sink, spans: bool) -> Self {
        let emitter = Emitter {
            sink,
            spans,
            message: Message::default(),
        };
        Self {
            stream,
            emitter,
            buffer: Box::new([0; BUFFER_BYTES]),
        }
    }
}

#[wasm_bindgen]
impl Stream {
    /// The address of the 64 bytes that `pushBuffer` reads.
    pub fn buffer(&mut self) -> *mut u8 {
        self.buffer.as_mut_ptr()
    }

    /// Reads the ASCII text at the start of the buffer.
    #[wasm_bindgen(js_name = pushBuffer)]
    pub fn push_buffer(&mut self, length: usize) -> Result<(), JsValue> {
        let text = str::from_utf8(&self.buffer[..length]).map_err(JsError::from)?;
        self.emitter
            .send(self.stream.push_text(text).map_err(js_error)?, text);
        Ok(())
    }

    /// Reads any text.
    #[wasm_bindgen(js_name = pushText)]
    pub fn push_text(&mut self, text: &str) -> Result<(), JsValue> {
        self.emitter
            .send(self.stream.push_text(text).map_err(js_error)?, "");
        Ok(())
    }

    /// Reads one token.
    #[wasm_bindgen(js_name = pushToken)]
    pub fn push_token(&mut self, id: u32) -> Result<(), JsValue> {
        self.emitter
            .send(self.stream.push_token(id).map_err(js_error)?, "");
        Ok(())
    }

    /// Reads any number of tokens.
    #[wasm_bindgen(js_name = pushTokens)]
    pub fn push_tokens(&mut self, ids: &[u32]) -> Result<(), JsValue> {
        self.emitter
            .send(self.stream.push_tokens(ids).map_err(js_error)?, "");
        Ok(())
    }

    /// The input that no delta has accounted for yet.
    pub fn undelivered(&self) -> String {
        self.stream.undelivered().to_owned()
    }

    /// The length of that input in UTF-8 bytes.
    #[wasm_bindgen(js_name = undeliveredBytes)]
    pub fn undelivered_bytes(&self) -> usize {
        self.stream.undelivered().len()
    }

    /// Ends the stream and returns the message as JSON.
    pub fn finish(&mut self, reason: &str) -> Result<String, JsValue> {
        let reason = match reason {
            "stop" => FinishReason::Stop,
            "stop_string" => FinishReason::StopString,
            "length" => FinishReason::Length,
            "abort" => FinishReason::Abort,
            _ => return Err(JsError::new(&format!("`{reason}` is not a finish reason")).into()),
        };
        self.emitter
            .send(self.stream.finish(reason).map_err(js_error)?, "");
        let message = &self.emitter.message;
        let outcome = Outcome {
            message: message.with_statuses(),
            finish_reason: message.finish_reason(reason),
            diagnostics: &message.diagnostics,
        };
        Ok(serde_json::to_string(&outcome).map_err(JsError::from)?)
    }
}

impl Emitter {
    #[inline]
    fn send(&mut self, deltas: Deltas<'_>, pushed: &str) {
        if !self.spans {
            return deltas.for_each(|delta| self.send_one(delta, pushed));
        }
        for (delta, span) in deltas.with_spans() {
            self.send_one(delta, pushed);
            if let Some(span) = span {
                self.sink.span(span.start as f64, span.end as f64);
            }
        }
    }

    fn send_one(&mut self, delta: Delta<&str>, pushed: &str) {
        self.message.add(delta);
        let address = |text: &str| {
            if text == pushed {
                std::ptr::null()
            } else {
                text.as_ptr()
            }
        };
        match delta {
            Delta::Reasoning(text) => self.sink.reasoning(address(text), text.len()),
            Delta::Content(text) => self.sink.content(address(text), text.len()),
            Delta::CallStart { index, id, name } => self.sink.call_start(index, id, name),
            Delta::Arguments { index, text } => {
                self.sink.call_arguments(index, address(text), text.len());
            }
            Delta::CallEnd {
                index,
                complete,
                status,
            } => {
                let status = serde_json::to_string(&status).expect("a status is plain data");
                self.sink
                    .call_end(index, complete, status.trim_matches('"'));
            }
            Delta::Diagnostic { .. } => {
                let json = serde_json::to_string(&self.message.diagnostics.last());
                self.sink
                    .diagnostic(&json.expect("a diagnostic is plain data"));
            }
        }
    }
}
