//! Parses many outputs on all cores, without the GIL.

use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert;
use crate::errors::from_stream;
use crate::output::Output;
use crate::stream::Setup;

/// Starting a thread costs about as much as parsing a few short turns.
const MIN_OUTPUTS_A_THREAD: usize = 8;

pub fn parse<'py>(
    setup: &Setup,
    outputs: &Bound<'py, PyAny>,
    reason: Option<&str>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let py = outputs.py();
    if outputs.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("expected many outputs, not one str"));
    }
    let reason = convert::finish_reason(reason)?;
    let outputs = outputs.try_iter()?.map(|output| Output::extract(&output?));
    let outputs: Vec<Output> = outputs.collect::<PyResult<_>>()?;
    let parsed = py.detach(|| map_in_parallel(&outputs, |output| setup.parse(output, reason)));
    let results = parsed.into_iter().enumerate().map(|(index, parsed)| {
        let parsed = parsed.map_err(from_stream).inspect_err(|error| {
            let _ = error.add_note(py, format!("in output {index} of the batch"));
        });
        parsed?.to_python(py)
    });
    results.collect()
}

/// The threads last only as long as the batch, so that a `fork` loses none.
fn map_in_parallel<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<OnceLock<R>> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let take_items = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            results[index].get_or_init(|| work(item));
        }
    };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        for _ in 1..cores.min(items.len().div_ceil(MIN_OUTPUTS_A_THREAD)) {
            // If a thread cannot be started, the others take its share.
            let _ = thread::Builder::new().spawn_scoped(scope, take_items);
        }
        take_items();
    });
    let results = results.into_iter();
    results.filter_map(OnceLock::into_inner).collect()
}
