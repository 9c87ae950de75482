//! The whole state of a run as bytes, for rules whose lookback has no bound.
//!
//! Once retention has cut the log, a checkpoint is the only copy of that state, so it is part of the stored format. A
//! change to what the words mean, or to the [`shape`] of a plan, needs a new [`VERSION`] and a way to read the old one.
//! The stores in `tests/stores` hold checkpoints of every kind of state, and their test fails until there is one.

use rkyv::rancor;

use super::engine::Engine;
use super::persist::{Persist, Sink};
use super::ring::Ring;
use super::shape::{is_shape_of, shape};
use crate::cell::{Heap, Object};
use crate::plan::Plan;

/// The first eight bytes. The archive follows.
const VERSION: [u8; 8] = 1_u64.to_le_bytes();

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct Checkpoint {
    shape: Vec<u64>,
    words: Vec<u64>,
    /// The plan's constants come first.
    objects: Vec<Saved>,
}

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
enum Saved {
    Free,
    Text(String),
    Items(Vec<Option<u64>>),
}

/// Names the parts that outlive a change, once for saving and for loading.
macro_rules! lasting_parts {
    ($($($part:ident).+),*) => {
        impl Engine {
            pub fn save(&self, sink: &mut impl Sink) {
                self.scope.rings.iter().for_each(|ring| ring.save(sink));
                $(self$(.$part)+.save(sink);)*
            }

            fn load(&mut self, plan: &Plan, words: &mut &[u64]) -> Option<()> {
                self.scope.rings = plan.memories.iter().map(|memory| Ring::load(words, &memory.layout)).collect::<Option<_>>()?;
                $(self$(.$part)+ = Persist::load(words)?;)*
                words.is_empty().then_some(())
            }
        }
    };
}

lasting_parts!(
    clock, windows, deadlines, tallies, scope.warm, facts, episodes, batches, timers, futures, agenda, runaway
);

impl Engine {
    /// `None` if it is beyond the 2 GB that a checkpoint can hold.
    pub fn checkpoint(&self, plan: &Plan) -> Option<Vec<u8>> {
        let saved = |object: &Object| match object {
            Object::Free => Saved::Free,
            Object::Text(text) => Saved::Text(text.to_string()),
            Object::Items(items) => Saved::Items(items.to_vec()),
        };
        let mut checkpoint = Checkpoint {
            shape: shape(plan),
            words: Vec::new(),
            objects: self.scope.heap.objects().iter().map(saved).collect(),
        };
        self.save(&mut checkpoint.words);
        // Offsets in the archive have 32 bits and a sign.
        let fits = size_of_val(&checkpoint.words[..]) + self.scope.heap.bytes() < i32::MAX as usize;
        let archive = fits.then(|| rkyv::to_bytes::<rancor::Error>(&checkpoint).ok())??;
        Some([&VERSION[..], &archive].concat())
    }

    pub fn restore(plan: &Plan, bytes: &[u8]) -> Option<Engine> {
        let mut aligned = rkyv::util::AlignedVec::<16>::new();
        aligned.extend_from_slice(bytes.strip_prefix(&VERSION)?);
        let checkpoint = rkyv::from_bytes::<Checkpoint, rancor::Error>(&aligned).ok()?;
        let object = |saved: Saved| match saved {
            Saved::Free => Object::Free,
            Saved::Text(text) => Object::Text(text.into()),
            Saved::Items(items) => Object::Items(items.into()),
        };
        let objects: Vec<Object> = checkpoint.objects.into_iter().map(object).collect();
        if !is_shape_of(&checkpoint.shape, plan) || !objects.starts_with(plan.constants.objects()) {
            return None;
        }
        let mut engine = Engine::empty(plan, 0);
        engine.scope.heap = Heap::from_objects(objects);
        engine.load(plan, &mut &checkpoint.words[..])?;
        // The first release had other warm-ups, which matters only while one is not over. One that was over before a
        // silence moved the origin stays so.
        let age = engine.clock.now.saturating_sub(engine.clock.origin);
        let warm: Vec<bool> = plan.warm_ups.iter().map(|warm_up| warm_up.length <= age).collect();
        let saved = &engine.scope.warm;
        if warm.len() != saved.len() || warm.iter().zip(saved).any(|(&warm, &saved)| warm && !saved) {
            if warm.contains(&false) || saved.contains(&false) {
                return None;
            }
            engine.scope.warm = warm;
        }
        engine.set_alarms(plan);
        Some(engine)
    }
}
