//! The whole state of a run as bytes, for rules whose lookback has no bound.

use std::hash::BuildHasher;

use rkyv::rancor;

use super::engine::Engine;
use super::persist::{Persist, Sink};
use super::ring::Ring;
use crate::cell::{Heap, Object};
use crate::plan::Plan;

/// Raise it whenever the words of any state change their meaning.
const VERSION: u64 = 1;

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct Checkpoint {
    /// State means nothing without the plan whose rows it holds.
    plan: u64,
    words: Vec<u64>,
    objects: Vec<Saved>,
}

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
enum Saved {
    Free,
    Text(String),
    Items(Vec<Option<u64>>),
}

fn fingerprint(plan: &Plan) -> u64 {
    let parts =
        (&plan.memories, &plan.blocks, &plan.tallies, &plan.aggregates, &plan.branches, plan.constants.objects());
    foldhash::quality::FixedState::with_seed(VERSION).hash_one(format!("{parts:?}"))
}

/// Names the parts that outlive a change, once for saving and for loading.
macro_rules! lasting_parts {
    ($($part:ident),*) => {
        impl Engine {
            pub fn save(&self, sink: &mut impl Sink) {
                self.scope.rings.iter().for_each(|ring| ring.save(sink));
                $(self.$part.save(sink);)*
            }

            fn load(&mut self, plan: &Plan, words: &mut &[u64]) -> Option<()> {
                self.scope.rings = plan.memories.iter().map(|memory| Ring::load(words, &memory.layout)).collect::<Option<_>>()?;
                $(self.$part = Persist::load(words)?;)*
                words.is_empty().then_some(())
            }
        }
    };
}

lasting_parts!(clock, windows, deadlines, tallies, warm, facts, episodes, batches, timers, futures, agenda, runaway);

impl Engine {
    /// `None` if it is beyond the 2 GB that a checkpoint can hold.
    pub fn checkpoint(&self, plan: &Plan) -> Option<Vec<u8>> {
        let saved = |object: &Object| match object {
            Object::Free => Saved::Free,
            Object::Text(text) => Saved::Text(text.to_string()),
            Object::Items(items) => Saved::Items(items.to_vec()),
        };
        let mut checkpoint = Checkpoint {
            plan: fingerprint(plan),
            words: Vec::new(),
            objects: self.scope.heap.objects().iter().map(saved).collect(),
        };
        self.save(&mut checkpoint.words);
        // Offsets in the archive have 32 bits and a sign.
        let fits = size_of_val(&checkpoint.words[..]) + self.scope.heap.bytes() < i32::MAX as usize;
        fits.then(|| rkyv::to_bytes::<rancor::Error>(&checkpoint).ok()).flatten().map(|bytes| bytes.into_vec())
    }

    pub fn restore(plan: &Plan, bytes: &[u8]) -> Option<Engine> {
        let mut aligned = rkyv::util::AlignedVec::<16>::new();
        aligned.extend_from_slice(bytes);
        let checkpoint = rkyv::from_bytes::<Checkpoint, rancor::Error>(&aligned)
            .ok()
            .filter(|found| found.plan == fingerprint(plan))?;
        let object = |saved: Saved| match saved {
            Saved::Free => Object::Free,
            Saved::Text(text) => Object::Text(text.into()),
            Saved::Items(items) => Object::Items(items.into()),
        };
        let mut engine = Engine::empty(plan, 0);
        engine.scope.heap = Heap::from_objects(checkpoint.objects.into_iter().map(object).collect());
        engine.load(plan, &mut &checkpoint.words[..])?;
        engine.set_alarms(plan);
        Some(engine)
    }
}
