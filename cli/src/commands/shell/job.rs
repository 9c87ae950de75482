//! Running one command in a process of its own, which a signal can stop.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::{Failure, Result, Status};
use crate::messages;

const LONGEST_REST: Duration = Duration::from_millis(20);
const MARK: &str = "WHILST_SHELL_JOB";
/// How a job tells its shell that nobody reads their output any more.
const OUTPUT_CLOSED: u8 = 141;

pub fn exit_status(status: Status) -> u8 {
    if status == Status::OutputClosed && is_job() { OUTPUT_CLOSED } else { status as u8 }
}

/// Whether this process runs a statement of a shell.
pub fn is_job() -> bool {
    std::env::var_os(MARK).is_some()
}

pub struct Jobs {
    signal: Arc<AtomicUsize>,
    /// While no job runs, a signal ends the shell as it would any program.
    is_idle: Arc<AtomicBool>,
}

impl Jobs {
    /// On a terminal, Ctrl-C never ends the shell.
    pub fn new(is_typed: bool) -> Result<Self> {
        let jobs = Jobs { signal: Arc::default(), is_idle: Arc::new(AtomicBool::new(true)) };
        for signal in [SIGINT, SIGTERM] {
            let ends = if is_typed && signal == SIGINT { Arc::default() } else { Arc::clone(&jobs.is_idle) };
            flag::register_conditional_default(signal, ends)
                .and_then(|_| flag::register_usize(signal, Arc::clone(&jobs.signal), signal as usize))
                .map_err(|error| Failure::usage(format!("cannot catch signals: {error}")))?;
        }
        Ok(jobs)
    }

    /// Gives the time that the command took. `held` is dropped as soon as it has ended.
    pub fn run<T>(&self, command: &mut Command, held: T) -> Result<Duration> {
        self.signal.store(0, Ordering::Relaxed);
        self.is_idle.store(false, Ordering::Relaxed);
        let started = Instant::now();
        let ended = command.env(MARK, "1").stdin(Stdio::null()).spawn().and_then(|mut child| {
            while child.try_wait()?.is_none() {
                if self.signal.load(Ordering::Relaxed) != 0 {
                    child.kill()?;
                }
                thread::sleep((started.elapsed() / 50).min(LONGEST_REST));
            }
            child.wait()
        });
        let took = started.elapsed();
        drop(held);
        self.is_idle.store(true, Ordering::Relaxed);
        let signal = self.signal.load(Ordering::Relaxed) as i32;
        if signal == SIGTERM {
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
        let ended = ended.map_err(|error| Failure::usage(format!("cannot run the statement: {error}")))?;
        // The command has said what was wrong.
        let said = |status| Failure::new(status, "");
        match ended.code() {
            Some(0) => Ok(took),
            _ if signal != 0 => {
                messages::say(format_args!("\nstopped after {}", spell(took)));
                Err(said(Status::Usage))
            }
            Some(code) if code == i32::from(OUTPUT_CLOSED) => Err(said(Status::OutputClosed)),
            Some(2) => Err(said(Status::Usage)),
            Some(4) => Err(said(Status::Store)),
            _ => Err(Failure::new(Status::Store, format!("the statement ended with {ended}"))),
        }
    }
}

pub fn spell(time: Duration) -> String {
    if time.as_secs() == 0 { format!("{} ms", time.as_millis()) } else { format!("{:.2} s", time.as_secs_f64()) }
}
