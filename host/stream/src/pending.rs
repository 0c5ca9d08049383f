//! The input that has not yet become deltas.

use crate::guest::{Input, MarkerAt};
use crate::{Delta, Deltas};

/// The most text in one call to a guest. It keeps the guest's memory small and its calls short.
pub(crate) const SLICE_BYTES: usize = 16 << 10;

/// Text that the guest holds, then text that it has not seen.
///
/// The first part is kept only so that a failure can hand it back.
#[derive(Default)]
pub(crate) struct Pending {
    pub text: String,
    /// The marker tokens in the unsent text.
    markers: Vec<MarkerAt>,
    /// Deltas of earlier pushes account for the text before this offset.
    delivered: usize,
    /// The same, counting the current push, whose deltas a failure discards.
    accounted: usize,
    /// The guest has seen the text before this offset.
    sent: usize,
    sent_markers: usize,
}

impl Pending {
    /// With room for the markup of a short call.
    pub fn new() -> Self {
        Self {
            text: String::with_capacity(256),
            ..Self::default()
        }
    }

    #[inline]
    pub fn unsent_bytes(&self) -> usize {
        self.text.len() - self.sent
    }

    pub fn undelivered(&self) -> &str {
        &self.text[self.delivered..]
    }

    pub fn push_marker(&mut self, marker: u32, text: &str) {
        let start = self.text.len();
        self.text.push_str(text);
        let end = self.text.len();
        self.markers.push(MarkerAt { start, end, marker });
    }

    #[inline(always)]
    pub fn append(&mut self, input: Input<'_>) {
        if !input.markers.is_empty() {
            self.append_markers(input);
        }
        self.text.push_str(input.text);
    }

    fn append_markers(&mut self, input: Input<'_>) {
        let shift = |offset| offset - input.offset + self.text.len();
        self.markers.extend(input.markers.iter().map(|at| MarkerAt {
            start: shift(at.start),
            end: shift(at.end),
            marker: at.marker,
        }));
    }

    /// All of the text, for a buffer that is only being filled.
    pub fn as_input(&self) -> Input<'_> {
        Input {
            text: &self.text,
            offset: 0,
            markers: &self.markers,
        }
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.markers.clear();
        self.delivered = 0;
        self.accounted = 0;
        self.sent = 0;
        self.sent_markers = 0;
    }

    /// The next slice of unsent text, which then counts as sent. It splits no character or marker.
    pub fn take_slice(&mut self) -> Input<'_> {
        let offset = self.sent;
        let mut end = self.text.floor_char_boundary(offset + SLICE_BYTES);
        let markers = &self.markers[self.sent_markers..];
        let markers = &markers[..markers.partition_point(|at| at.start < end)];
        if let Some(last) = markers.last() {
            end = end.max(last.end);
        }
        self.sent = end;
        self.sent_markers += markers.len();
        Input {
            text: &self.text[offset..end],
            offset,
            markers,
        }
    }

    /// Notes that the guest holds nothing, so that deltas account for all that it was sent.
    pub fn account_for_all(&mut self) {
        self.accounted = self.sent;
    }

    /// Works out how much input `deltas`, the answer to the last slice, account for.
    pub fn account_for(&mut self, deltas: Deltas<'_>, slice_bytes: usize) {
        let before_slice = self.sent - slice_bytes;
        for delta in deltas {
            match delta {
                Delta::Reasoning(text) | Delta::Content(text) => {
                    let held = &self.text[self.accounted..self.sent];
                    let at_start = held.starts_with(text).then_some(0);
                    let Some(start) = at_start.or_else(|| held.find(text)) else {
                        // The guest rewrites text. Searching for each event would be quadratic.
                        self.accounted = self.accounted.max(before_slice);
                        return;
                    };
                    self.accounted += start + text.len();
                }
                Delta::CallEnd { .. } => self.accounted = self.accounted.max(before_slice),
                _ => {}
            }
        }
    }

    /// Forgets the text that the current push has accounted for.
    pub fn commit(&mut self) {
        self.markers.clear();
        self.sent_markers = 0;
        self.delivered = self.accounted;
        // Moving the rest only once it is the smaller half keeps the work linear.
        if self.delivered * 2 >= self.text.len() {
            self.text.drain(..self.delivered);
            self.delivered = 0;
            self.accounted = 0;
            self.sent = self.text.len();
        }
    }
}
