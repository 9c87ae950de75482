//! One input, of whatever kind, as the merge sees it.

use super::context::Context;
use super::cursor::Turn;
use super::log::Log;
use super::position::Positions;
use crate::decode::Route;
use crate::error::Result;
use crate::frame::Window;
use crate::source::Input;

pub enum Reader {
    /// Rows that are only ever added to.
    Log(Log),
}

impl Reader {
    /// Without a window, it waits for the file to appear.
    pub fn new(input: Input, window: Option<Window>) -> Self {
        Reader::Log(Log::new(input, window))
    }

    /// Whether it can be read anew, as a pipe cannot.
    pub fn is_file(&self) -> bool {
        match self {
            Reader::Log(log) => log.is_file(),
        }
    }

    /// Reads the next row, once the one before has been taken.
    #[inline]
    pub fn advance(&mut self, context: &mut Context) -> Result<Turn> {
        match self {
            Reader::Log(log) => log.advance(context),
        }
    }

    /// The route of the row that waits, and its index.
    #[inline]
    pub fn waiting_route(&mut self) -> Option<(usize, &mut Route)> {
        match self {
            Reader::Log(log) => log.waiting_route(),
        }
    }

    pub fn route(&mut self, index: usize) -> Option<&mut Route> {
        match self {
            Reader::Log(log) => log.route(index),
        }
    }

    /// Notes how far its rows have been taken, for the load that holds them.
    pub fn record_position(&mut self, positions: &mut Positions) {
        match self {
            Reader::Log(log) => log.record_position(positions),
        }
    }

    pub fn report(&self, caught_up: bool) {
        match self {
            Reader::Log(log) => log.report(caught_up),
        }
    }

    /// Lets go of a file that has ended, once its rows are in a load. True if another may take its place.
    pub fn close(&mut self, context: &mut Context) -> bool {
        match self {
            Reader::Log(log) => log.close(context),
        }
    }
}
