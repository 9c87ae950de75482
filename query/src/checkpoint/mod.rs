//! What the rules know, as bytes, for the rule groups whose state the log cannot rebuild.
//!
//! Once retention has cut the log, a checkpoint is the only copy of that state, so it is part of the stored format. It
//! speaks in the language's terms ([`saved`]), and says nothing of how an operator holds its state.

pub mod saved;
mod values;
mod version_1;

use std::collections::BTreeSet;

pub use saved::Section;
pub use values::Values;

use crate::plan::Plan;
use crate::program::Meaning;

/// The first eight bytes. The sections follow, in postcard.
const VERSION: [u8; 8] = 2_u64.to_le_bytes();

#[derive(Debug, Clone, Default)]
pub struct Checkpoint {
    sections: Vec<Section>,
}

impl Checkpoint {
    pub fn new(sections: Vec<Section>) -> Checkpoint {
        Checkpoint { sections }
    }

    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    pub fn section(&self, meaning: Meaning) -> Option<&Section> {
        self.sections.iter().find(|section| section.meaning == meaning)
    }

    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// Takes the sections of another, in place of any with the same meanings.
    pub fn update(&mut self, newer: Checkpoint) {
        let replaced: BTreeSet<Meaning> = newer.sections.iter().map(|section| section.meaning).collect();
        self.retain(|meaning| !replaced.contains(&meaning));
        self.sections.extend(newer.sections);
    }

    pub fn retain(&mut self, is_kept: impl Fn(Meaning) -> bool) {
        self.sections.retain(|section| is_kept(section.meaning));
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        // Writing to a vector cannot fail.
        postcard::to_extend(&self.sections, VERSION.to_vec()).unwrap_or_default()
    }

    /// `None` if it is damaged, or of version 1.
    pub fn from_bytes(bytes: &[u8]) -> Option<Checkpoint> {
        postcard::from_bytes(bytes.strip_prefix(&VERSION)?).ok().map(Checkpoint::new)
    }

    /// Version 1 was the words of a whole rule file's state, which only a plan of the same text can tell apart.
    pub fn from_version_1(bytes: &[u8], plan: &Plan) -> Option<Checkpoint> {
        version_1::read(bytes, plan).map(Checkpoint::new)
    }
}
