//! Server-sent events, gathered so that those which are ready together leave in one write.

use serde::Serialize;

/// Room for a token's event in any of the APIs.
const USUAL_BYTES: usize = 384;

/// The bytes of any number of events.
#[derive(Default)]
pub struct SseBuffer(Vec<u8>);

impl SseBuffer {
    /// An event with no name.
    pub(crate) fn data(&mut self, json: impl Serialize) {
        self.raw("data: ");
        serde_json::to_writer(&mut self.0, &json).expect("events have only string keys");
        self.raw("\n\n");
    }

    pub(crate) fn named(&mut self, name: &str, json: impl Serialize) {
        self.raw("event: ");
        self.raw(name);
        self.raw("\n");
        self.data(json);
    }

    /// An event whose data repeats its name as `type`, before `members`.
    pub(crate) fn typed(&mut self, name: &str, members: impl Serialize) {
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

    /// Appends `text` as it is.
    pub fn raw(&mut self, text: &str) {
        if self.0.is_empty() {
            self.0.reserve(USUAL_BYTES);
        }
        self.0.extend_from_slice(text.as_bytes());
    }

    /// How many bytes it holds.
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The bytes to send.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}
