//! Keeps work that may take long off the threads that serve sockets.

use std::collections::HashMap;
use std::future::poll_fn;
use std::num::NonZero;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::thread;

use futures::channel::mpsc;
use futures::future::RemoteHandle;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use toolsift::Parser;
use toolsift_chat::Blocking;

/// More threads than cores, so that a few large requests do not keep small ones waiting.
const SHARED_THREADS_PER_CORE: usize = 8;

/// Events that a stream's own task may get ahead of its client.
const EVENTS_AHEAD: usize = 64;

/// Moves the thread's other tasks away for one step of a turn.
pub const BLOCKING: Blocking = Blocking(|work| block_in_place(work));

/// The threads that work may occupy. Each plugin has its own, so a slow one holds up only itself.
pub struct Offload {
    cores: usize,
    shared: Threads,
    by_plugin_file: Mutex<HashMap<String, Threads>>,
}

impl Offload {
    pub fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            cores,
            shared: Threads::new((SHARED_THREADS_PER_CORE * cores).min(256)),
            by_plugin_file: Mutex::default(),
        }
    }

    pub fn shared(&self) -> Threads {
        self.shared.clone()
    }

    /// The threads for work that calls `parser`.
    pub fn for_parser(&self, parser: &Parser) -> Threads {
        let Some(file) = parser.plugin_file() else {
            return self.shared();
        };
        let mut plugins = (self.by_plugin_file.lock()).unwrap_or_else(PoisonError::into_inner);
        let threads = plugins.entry(file.into());
        threads.or_insert_with(|| Threads::new(self.cores)).clone()
    }
}

/// A limit on the threads that one kind of work occupies at once.
#[derive(Clone)]
pub struct Threads(Arc<Semaphore>);

impl Threads {
    fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    /// Runs `work` as a task of its own, which occupies a thread only while it is polled. Dropping
    /// the result cancels it.
    pub fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> RemoteHandle<T> {
        let (task, handle) = async move {
            let mut work = pin!(work);
            loop {
                let permit = self.0.acquire().await;
                let step =
                    poll_fn(|context| Poll::Ready(block_in_place(|| work.as_mut().poll(context))));
                if let Poll::Ready(result) = step.await {
                    return result;
                }
                drop(permit);
                // Until `work` wakes this task.
                futures::pending!();
            }
        }
        .remote_handle();
        tokio::spawn(task);
        handle
    }

    /// The same for a stream.
    pub fn run_stream<T: Send + 'static>(
        self,
        items: impl Stream<Item = T> + Send + 'static,
    ) -> BoxStream<'static, T> {
        let (sender, receiver) = mpsc::channel(EVENTS_AHEAD);
        let task = self.run(items.map(Ok).forward(sender));
        let keep_task = move |item| {
            let _task = &task;
            item
        };
        receiver.map(keep_task).boxed()
    }
}
