//! A parser component that answers only through `exchange`, with plain generated bindings.
//!
//! Its input is the reply to give, as decimal bytes, or an order that starts with `!`.

use std::sync::atomic::{AtomicU8, Ordering};

use exports::toolsift::parser::{packed_streams, tool_parser};
use toolsift::parser::descriptions::{CallIdRule, Description, Dialect};
use toolsift::parser::streams::{Event, FinishReason, Input, Output, Passed, Settings};

wit_bindgen::generate!({ path: "../../../wit", world: "packed-parser" });

const HEADER_BYTES: usize = 15;
static EXCHANGES: AtomicU8 = AtomicU8::new(0);

struct Packed;
export!(Packed);

impl packed_streams::Guest for Packed {
    fn exchange(request: Vec<u8>) -> Vec<u8> {
        let earlier = EXCHANGES.fetch_add(1, Ordering::Relaxed);
        match str::from_utf8(&request[HEADER_BYTES..]).unwrap() {
            "!loop" => loop {
                std::hint::black_box(());
            },
            "!flood" => vec![0; 32 << 20],
            "!earlier-exchanges" => vec![1, 1, 0, 0, 0, b'0' + earlier],
            bytes => (bytes.split_whitespace())
                .map(|byte| byte.parse().unwrap())
                .collect(),
        }
    }
}

impl tool_parser::Guest for Packed {
    fn describe() -> Description {
        let dialect = Dialect {
            name: "packed".into(),
            aliases: Vec::new(),
            models: String::new(),
            fallback: false,
            call_id: CallIdRule::Any,
            reasoning: Vec::new(),
            framing: None,
        };
        Description {
            name: "packed".into(),
            version: "1".into(),
            dialects: vec![dialect],
            reasoning_styles: Vec::new(),
        }
    }

    fn select_markers(_: Settings, _: Vec<String>) -> Result<Vec<u32>, String> {
        Ok(Vec::new())
    }

    fn open(_: Settings) -> Result<(), String> {
        Ok(())
    }

    fn push(_: Option<Passed>, _: Input) -> Result<Output, String> {
        Err("call `exchange`".into())
    }

    fn finish(_: Option<Passed>, _: Input, _: FinishReason) -> Result<Vec<Event>, String> {
        Err("call `exchange`".into())
    }
}
