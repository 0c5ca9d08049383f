//! An instance as a stream sees it, with its place under the limit on open streams.

use toolsift_stream::guest::{
    Event, Fault, FinishReason, Input, Instance, Output, Passed, Settings, TypedAdapter,
    TypedInstance,
};

use crate::instance::Guest;
use crate::sandbox::Permit;

/// An instance that grew past this is not reused, since linear memory never shrinks.
const MAX_IDLE_BYTES: usize = 2 << 20;

struct Lease {
    guest: Guest,
    permit: Permit,
}

pub(crate) fn lend(guest: Guest, permit: Permit) -> Box<dyn Instance> {
    let lease = Lease { guest, permit };
    if lease.guest.has_exchange() {
        Box::new(lease)
    } else {
        Box::new(TypedAdapter::new(lease))
    }
}

impl Instance for Lease {
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        self.guest.select_markers(settings, added_tokens)
    }

    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault> {
        self.guest.open(settings)
    }

    fn exchange(&mut self, request: &[u8]) -> Result<&[u8], Fault> {
        self.guest.exchange(request)
    }

    fn note_nothing_held(&mut self) {
        self.guest.meter().note_nothing_held();
    }

    /// Only a built-in is trusted to forget a stream, so a plugin can never carry anything from one
    /// stream to another.
    fn suspend(&mut self) -> bool {
        self.permit.release();
        self.guest.is_builtin() && self.guest.meter().memory_bytes() <= MAX_IDLE_BYTES
    }

    fn resume(&mut self) -> Result<(), Fault> {
        self.guest.meter().start_stream();
        self.permit.acquire()
    }
}

impl TypedInstance for Lease {
    fn select_markers(
        &mut self,
        settings: &Settings<'_>,
        added_tokens: &[&str],
    ) -> Result<Vec<u32>, Fault> {
        self.guest.select_markers(settings, added_tokens)
    }

    fn open(&mut self, settings: &Settings<'_>) -> Result<(), Fault> {
        self.guest.open(settings)
    }

    fn push(&mut self, passed: Option<Passed>, input: Input<'_>) -> Result<Output, Fault> {
        self.guest.push(passed, input)
    }

    fn finish(
        &mut self,
        passed: Option<Passed>,
        input: Input<'_>,
        reason: FinishReason,
    ) -> Result<Vec<Event>, Fault> {
        self.guest.finish(passed, input, reason)
    }

    fn note_nothing_held(&mut self) {
        self.guest.meter().note_nothing_held();
    }
}
