//! What the readers of one feed share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::position::Positions;
use super::rejects::Rejects;
use crate::decode::{Catalogue, Fault};
use crate::error::Result;
use crate::frame::Rows;
use crate::notice::Notices;
use crate::options::Options;
use crate::source::Input;

pub struct Context {
    pub catalogue: Arc<Catalogue>,
    pub options: Options,
    pub notices: Notices,
    pub again: bool,
    /// Whether the inputs were opened anew, because another process reads them too.
    pub is_reopened: bool,
    pub positions: Positions,
    pub rejects: Rejects,
    pub progress: Arc<AtomicU64>,
    /// How many bytes of rows were read since the last load.
    pub bytes: usize,
}

impl Context {
    pub fn reject(&mut self, input: &Input, rows: &Rows, fault: Fault) -> Result<()> {
        self.rejects.add(input, rows, fault, &self.options, &self.notices)
    }
}
