//! Runs the tasks that call parsers. `package/src/chat/host.ts` is the other side.
//!
//! A parser call is synchronous, but a plugin answers from its sandbox on another thread. So these
//! tasks are polled on a stack that JavaScript Promise Integration can suspend. The engine goes on
//! meanwhile, further down the same linear stack, and is off it again before the answer is taken.
//! wasm-bindgen's own support for this would make browsers without it unable to load the module.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use toolsift_web_bridge::Reply;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "../dist/chat/host.js")]
extern "C" {
    #[wasm_bindgen(js_name = schedulePoll)]
    fn schedule_poll();

    #[wasm_bindgen(js_name = takeReply)]
    fn take_reply() -> Reply;
}

// No JavaScript frame may lie between a suspension and its export, so wasm-bindgen wraps neither.
#[link(wasm_import_module = "../dist/chat/host.js")]
unsafe extern "C" {
    #[link_name = "suspendUntilReply"]
    safe fn suspend_until_reply();
}

type Task = LocalBoxFuture<'static, ()>;

thread_local! {
    /// Borrowed during a suspension, which is why new tasks wait in a list of their own.
    static RUNNING: RefCell<FuturesUnordered<Task>> = RefCell::default();
    static SPAWNED: RefCell<Vec<Task>> = RefCell::default();
}

struct Scheduler;

impl Wake for Scheduler {
    fn wake(self: Arc<Self>) {
        schedule_poll();
    }
}

/// Runs `task`, and settles the promise with its JSON or its error.
pub(crate) fn spawn(
    task: impl Future<Output = Result<String, JsValue>> + 'static,
) -> js_sys::Promise {
    let (task, outcome) = task.remote_handle();
    SPAWNED.with_borrow_mut(|spawned| spawned.push(task.boxed_local()));
    schedule_poll();
    wasm_bindgen_futures::future_to_promise(async { outcome.await.map(JsValue::from) })
}

/// Waits for a plugin's answer. Only tasks from [`spawn`] may call it.
pub(crate) fn await_reply() -> Reply {
    suspend_until_reply();
    take_reply()
}

/// JavaScript never calls this while an earlier call is suspended.
#[unsafe(no_mangle)]
extern "C" fn poll_tasks() {
    let waker = Waker::from(Arc::new(Scheduler));
    let mut context = Context::from_waker(&waker);
    RUNNING.with_borrow_mut(|running| {
        running.extend(SPAWNED.take());
        while let Poll::Ready(Some(())) = running.poll_next_unpin(&mut context) {}
    });
}
