//! Ctrl-C during work that does not hold the GIL.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use std::{panic, thread};

use pyo3::prelude::*;
use whilst::ErrorKind;

use crate::failure::{Failure, Result};

pub const LOOK_EVERY: Duration = Duration::from_millis(100);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Runs Python's signal handlers, which raise `KeyboardInterrupt` on the main thread.
pub fn check() -> PyResult<()> {
    Python::attach(|py| py.check_signals())
}

/// Tells work whether anybody still waits for it.
#[derive(Debug, Clone, Default)]
pub struct Caller(Arc<AtomicBool>);

impl Caller {
    pub fn has_left(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Does work that only reads on a thread of its own. One step of a costly rule can take long, so an interrupted caller
/// leaves at once, and the work stops when it next asks.
pub fn interruptible<T: Send + 'static>(work: impl FnOnce(Caller) -> Result<T> + Send + 'static) -> Result<T> {
    let (caller, (running, ended)) = (Caller::default(), channel::<()>());
    let asked = caller.clone();
    let thread = thread::Builder::new().name("whilst".to_owned()).stack_size(STACK_BYTES).spawn(move || {
        let _running = running;
        work(asked)
    });
    let thread = thread.map_err(|cause| Failure::Own(ErrorKind::Io, format!("cannot start a thread: {cause}")))?;
    while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
        check().inspect_err(|_| caller.0.store(true, Ordering::Relaxed))?;
    }
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}
