//! What a branch is analysed in.

use std::collections::BTreeSet;

use super::effects::Effect;
use crate::program::{Program, TypeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Stream,
    Query,
}

/// What the analysis of one branch depends on, beside the branch.
#[derive(Debug)]
pub(crate) struct Setting<'p> {
    pub program: &'p Program,
    pub mode: Mode,
    /// By type.
    pub effects: Vec<Effect>,
    /// The types and streams into which actions insert.
    pub fed: BTreeSet<(TypeId, &'p str)>,
    pub longest_stored: &'p [Option<i64>],
}
