//! Printing a monitor's matches, which must not be lost, and telling which of them the reader has taken.
//!
//! A match that sits in a pipe has not been delivered, since it goes when the reader dies. And a reader that goes is a
//! failure here, or a service that has stopped watching would never be restarted.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use whilst::Change;

use super::printer::Sink;
use super::{Printer, Printing};
use crate::failure::{Failure, Result, Status};
use crate::interrupt;

/// A parent may read only after its child has ended, so a reader that takes nothing is not waited for without end.
const PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(2);
/// How many matches are printed between two looks at what the reader has taken.
const LOOK_AFTER: usize = 1024;
/// The end of a match that its format holds back until the flush.
const HELD_BACK: u64 = u64::MAX;

pub struct Delivery {
    printer: Printer,
    /// The matches that are not known to be taken, each with the byte of the output at which it ends. Of those that
    /// end together, only the last is here.
    untaken: VecDeque<(u64, Change)>,
    last_taken: Option<Change>,
}

impl Delivery {
    pub fn new(printing: &Printing) -> Self {
        let mut printer = Printer::new(printing);
        printer.out.heeds_interrupts = true;
        Delivery { printer, untaken: VecDeque::new(), last_taken: None }
    }

    /// After an interrupt it gives up on a reader that is slow. Then nothing more may be sent.
    pub fn send(&mut self, matches: impl IntoIterator<Item = whilst::Result<Change>>) -> Result<()> {
        let printed = matches.into_iter().zip(1..).try_for_each(|(found, count): (_, usize)| {
            if count % LOOK_AFTER == 0 {
                self.last_taken();
            }
            self.print(found?)
        });
        // The matches before a failure are still right.
        match printed.and(self.flush()) {
            Err(failure) if failure.status == Status::OutputClosed => Err(reader_gone()),
            Err(_) if interrupt::is_overdue() => Ok(()),
            sent => sent,
        }
    }

    fn print(&mut self, found: Change) -> Result<()> {
        let printed = self.printer.print(&found);
        let is_out = printed.is_ok() && matches!(self.printer.sink, Sink::Lines);
        if self.untaken.back().is_some_and(|(end, _)| *end == HELD_BACK) {
            self.untaken.pop_back();
        }
        self.untaken.push_back((if is_out { self.printer.out.given() } else { HELD_BACK }, found));
        printed
    }

    fn flush(&mut self) -> Result<()> {
        self.printer.flush()?;
        self.last_taken();
        if let Some((end @ HELD_BACK, _)) = self.untaken.back_mut() {
            *end = self.printer.out.given();
        }
        Ok(())
    }

    pub fn last_taken(&mut self) -> Option<&Change> {
        if !self.untaken.is_empty() {
            let taken = self.printer.out.taken();
            let count = self.untaken.partition_point(|(end, _)| *end <= taken);
            if let Some((_, last)) = self.untaken.drain(..count).next_back() {
                self.last_taken = Some(last);
            }
        }
        self.last_taken.as_ref()
    }

    /// As of the last look.
    pub fn is_complete(&self) -> bool {
        self.untaken.is_empty()
    }

    pub fn check_reader(&self) -> Result<()> {
        if self.printer.out.has_lost_reader() { Err(reader_gone()) } else { Ok(()) }
    }

    /// Waits for the reader to take all that was written, for as long as it keeps taking some.
    pub fn await_reader(&mut self) -> Result<()> {
        let (mut so_far, mut since) = (0, Instant::now());
        while since.elapsed() < PATIENCE && !interrupt::is_overdue() {
            // In this order, since a reader may take the rest and go in between.
            let (is_there, taken) = (self.check_reader(), self.printer.out.taken());
            if taken == self.printer.out.written() {
                break;
            }
            is_there?;
            if taken > so_far {
                (so_far, since) = (taken, Instant::now());
            }
            thread::sleep(LOOK_EVERY);
        }
        Ok(())
    }
}

fn reader_gone() -> Failure {
    Failure::new(Status::Store, "cannot write the output: its reader has gone")
}
