//! Server-sent events, gathered so that those which are ready together leave in one write.

use bytes::Bytes;
use serde::Serialize;

/// Room for a token's event in any of the APIs.
const USUAL_BYTES: usize = 384;

#[derive(Default)]
pub struct Events(Vec<u8>);

impl Events {
    /// An event with no name.
    pub fn data(&mut self, json: impl Serialize) {
        self.raw("data: ");
        serde_json::to_writer(&mut self.0, &json).expect("events have only string keys");
        self.raw("\n\n");
    }

    pub fn named(&mut self, name: &str, json: impl Serialize) {
        self.raw("event: ");
        self.raw(name);
        self.raw("\n");
        self.data(json);
    }

    /// An event whose data repeats its name as `type`, before `members`.
    pub fn typed(&mut self, name: &str, members: impl Serialize) {
        #[derive(Serialize)]
        struct Typed<'a, T> {
            r#type: &'a str,
            #[serde(flatten)]
            members: T,
        }

        self.named(
            name,
            Typed {
                r#type: name,
                members,
            },
        );
    }

    pub fn raw(&mut self, text: &str) {
        if self.0.is_empty() {
            self.0.reserve(USUAL_BYTES);
        }
        self.0.extend_from_slice(text.as_bytes());
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn into_bytes(self) -> Bytes {
        self.0.into()
    }
}
