//! Tells whether other tasks have had their turn.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use futures::task::AtomicWaker;

/// One round of the scheduler. Being polled again is no sign of one, as a connection polls its body
/// several times in a row.
#[derive(Default)]
pub struct Round {
    is_over: AtomicBool,
    task: AtomicWaker,
}

impl Round {
    /// Has the task of `context` woken at the end of a new round.
    pub fn start(self: &Arc<Self>, context: &Context) {
        self.is_over.store(false, Ordering::Release);
        self.task.register(context.waker());
        let waker = Waker::from(self.clone());
        _ = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&waker));
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }
}

impl Wake for Round {
    fn wake(self: Arc<Self>) {
        self.is_over.store(true, Ordering::Release);
        self.task.wake();
    }
}
