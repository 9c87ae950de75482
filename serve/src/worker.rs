//! A thread that does one job until it is stopped, and begins it again when it fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::hub::{Failure, Hub};
use crate::signal::{Shared, Stop};
use crate::unit::Unit;

const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);
/// How often a worker that waits looks for a reload.
pub const TURN: Duration = Duration::from_millis(50);

/// What the job of a source or a sink works with.
#[derive(Clone)]
pub struct Context {
    pub hub: Arc<Hub>,
    pub unit: Arc<Unit>,
    pub stop: Stop,
}

/// Dropping it asks it to stop, and does not wait.
pub struct Worker {
    label: String,
    stop: Stop,
    has_ended: Shared<bool>,
}

impl Worker {
    /// The job returns once it is asked to stop. If it fails, it is run again after a rest, unless that was [fatal](Error::fatal).
    pub fn spawn(
        hub: &Arc<Hub>,
        label: String,
        mut job: impl FnMut(&Stop) -> Result<()> + Send + 'static,
    ) -> Result<Worker> {
        let worker = Worker { label: label.clone(), stop: Stop::default(), has_ended: Shared::default() };
        let (hub, stop, has_ended) = (Arc::clone(hub), worker.stop.clone(), worker.has_ended.clone());
        let thread = thread::Builder::new().name(label.clone()).stack_size(8 << 20);
        let spawned = thread.spawn(move || {
            supervise(&hub, &label, &stop, &mut job);
            // What it holds, such as a port or a monitor, must be free for its successor.
            drop(job);
            hub.failures.update(|failures| failures.remove(&label));
            has_ended.update(|has_ended| *has_ended = true);
        });
        spawned.map(|_| worker).map_err(|error| Error::store(format!("cannot start a thread: {error}")))
    }

    /// For a source or a sink.
    pub fn of_unit(
        hub: &Arc<Hub>,
        unit: &Arc<Unit>,
        label: String,
        mut job: impl FnMut(&Context) -> Result<()> + Send + 'static,
    ) -> Result<Worker> {
        let (own, unit) = (Arc::clone(hub), Arc::clone(unit));
        Worker::spawn(hub, label, move |stop| {
            job(&Context { hub: Arc::clone(&own), unit: Arc::clone(&unit), stop: stop.clone() })
        })
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn stop(&self) {
        self.stop.set();
    }

    /// Stops it, and gives whether it has ended by then.
    pub fn join(&self, deadline: Instant) -> bool {
        self.stop();
        self.has_ended.wait_until(deadline.saturating_duration_since(Instant::now()), |&has_ended| has_ended)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

fn supervise(hub: &Hub, label: &str, stop: &Stop, job: &mut impl FnMut(&Stop) -> Result<()>) {
    let mut rest = FIRST_REST;
    loop {
        let began = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| job(stop)));
        let Err(error) = outcome.unwrap_or_else(|_| Err(Error::store("it met a bug of whilst").fatal())) else {
            return;
        };
        let (message, error) = (error.to_string(), error.of(label));
        if error.is_fatal {
            return hub.fatal.update(|fatal| *fatal = fatal.take().or(Some(error)));
        }
        hub.log.error(&error);
        rest = if began.elapsed() > LONGEST_REST { FIRST_REST } else { rest };
        hub.failures.update(|failures| failures.insert(label.to_owned(), Failure { message, retried: None }));
        if pause(hub, stop, rest) {
            return;
        }
        hub.failures.update(|all| all.get_mut(label).into_iter().for_each(|it| it.retried = Some(Instant::now())));
        rest = LONGEST_REST.min(2 * rest);
    }
}

/// Waits before another try, but not beyond a reload, with which someone may have mended the cause. True if it must stop.
pub fn pause(hub: &Hub, stop: &Stop, length: Duration) -> bool {
    let (began, edition) = (Instant::now(), hub.edition());
    while !stop.sleep(TURN.min(length.saturating_sub(began.elapsed()))) {
        if began.elapsed() >= length || hub.edition() != edition {
            return false;
        }
    }
    true
}
