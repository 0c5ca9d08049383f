//! Writes lines on a thread of its own, so that a full pipe or a slow disk stalls no request.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

/// How much may wait to be written before further lines are dropped.
const MAX_PENDING_BYTES: usize = 32 << 20;

/// How long the last lines may take when the process ends.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// A queue of lines for a file or a pipe. Clones share it. Its thread lasts as long as the process.
#[derive(Clone)]
pub struct LineWriter(Arc<Queue>);

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    pending: Vec<u8>,
    is_writing: bool,
    dropped_lines: usize,
}

impl LineWriter {
    /// `name` stands for `out` in warnings about lines that were lost.
    pub fn start(name: &'static str, out: impl Write + Send + 'static) -> io::Result<Self> {
        let writer = Self(Arc::default());
        let queue = writer.0.clone();
        thread::Builder::new()
            .name("toolsift-write".into())
            .spawn(move || queue.write_forever(name, out))?;
        Ok(writer)
    }

    /// Queues a line, with its line break. It never waits.
    pub fn push(&self, line: &[u8]) {
        let mut state = self.0.lock();
        if state.pending.len() < MAX_PENDING_BYTES {
            state.pending.extend_from_slice(line);
        } else {
            state.dropped_lines += 1;
        }
        if !state.is_writing {
            self.0.changed.notify_all();
        }
    }

    /// Waits a short while for the queued lines to be written.
    pub fn drain(&self) {
        let is_busy = |state: &mut State| state.is_writing || !state.pending.is_empty();
        drop((self.0.changed).wait_timeout_while(self.0.lock(), FLUSH_TIMEOUT, is_busy));
    }
}

/// Each write is one line.
impl Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.push(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Queue {
    fn write_forever(&self, name: &str, mut out: impl Write) {
        let mut is_failing = false;
        loop {
            let (mut lines, dropped_lines) = self.next_lines();
            if is_failing {
                // The failed write may have left half a line.
                lines.insert(0, b'\n');
            }
            let outcome = out.write_all(&lines);
            if let (Err(error), false) = (&outcome, is_failing) {
                tracing::error!("cannot write {name}: {error}");
            }
            is_failing = outcome.is_err();
            if dropped_lines > 0 {
                tracing::warn!("{dropped_lines} lines were left out of {name}, which is too slow");
            }
        }
    }

    fn next_lines(&self) -> (Vec<u8>, usize) {
        let mut state = self.lock();
        state.is_writing = false;
        self.changed.notify_all();
        let waited = self.changed.wait_while(state, |it| it.pending.is_empty());
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_writing = true;
        let lines = mem::take(&mut state.pending);
        (lines, mem::take(&mut state.dropped_lines))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
