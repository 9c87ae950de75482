//! A part of a run that can be sent to another process.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use whilst_storage::Snapshot;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::job::Part;
use crate::gaps::Known;
use crate::{Error, ErrorKind, Result, Store, Timestamp, TypeInfo};

/// One stretch of time of a replay or a query, over the store as it was at one moment. See
/// [`Run::slices`](crate::Run::slices).
///
/// It serializes as opaque bytes, which the same version of this library reads back.
///
/// ```
/// # use serde_json::json;
/// # use whilst::{Rules, Store, Summary};
/// # let rules = Rules::compile("declare Tick @role(event) @timestamp(ts) ts : long end  rule Each when Tick() then end")?;
/// # let store = Store::temporary()?;
/// # store.declare(&rules)?;
/// store.append("Tick", (0..100).map(|ts| json!({"ts": ts})))?;
/// let slices = store.replay(&rules).slices(4)?;
/// store.append("Tick", [json!({"ts": 50})])?;
///
/// // Each of these could run in another process. None sees the later row.
/// let parts = slices.iter().map(|slice| store.replay(&rules).slice(slice).count());
/// assert_eq!(Summary::join(parts.collect::<Result<Vec<_>, _>>()?).matched, 100);
/// # Ok::<(), whilst::Error>(())
/// ```
#[derive(Clone)]
pub struct Slice {
    pub(super) run: Arc<Pinned>,
    pub(super) part: Part,
}

/// What the slices of one run share.
#[derive(Serialize, Deserialize)]
pub(super) struct Pinned {
    pub snapshot: Vec<u8>,
    /// It can move with the machine clock, and so is no part of the snapshot.
    pub horizon: i64,
    /// A digest of the rules, the query, the range, `drain` and the parameters.
    pub request: u64,
    /// Those that are known before the run starts.
    pub warnings: Vec<String>,
    pub known: Known,
    pub unsplit_because: Option<String>,
}

impl Slice {
    /// Why the run is this one slice and cannot be more, such as a rule whose lookback has no bound.
    pub fn unsplit_because(&self) -> Option<&str> {
        self.run.unsplit_because.as_deref()
    }

    /// The stored types as they were when it was cut, for [`RulesBuilder::types`](crate::RulesBuilder::types).
    pub fn types(&self) -> Vec<TypeInfo> {
        Snapshot::pinned_types(&self.run.snapshot).into_iter().flatten().map(TypeInfo).collect()
    }

    pub(super) fn snapshot(&self, store: &Store) -> Result<Snapshot> {
        store.log.snapshot_at(&self.run.snapshot).map_err(|error| match error.kind() {
            whilst_storage::ErrorKind::Conflict => {
                Error::new(ErrorKind::Conflict, format!("the slice was not cut from this store: {error}"))
            }
            _ => error.into(),
        })
    }
}

/// Another version of the library gives another digest, since it may cut or plan differently.
pub(super) fn digest(bytes: &[u8]) -> u64 {
    xxh3_64_with_seed(bytes, xxh3_64_with_seed(env!("CARGO_PKG_VERSION").as_bytes(), 0))
}

impl Serialize for Slice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = postcard::to_allocvec(&(&*self.run, self.part)).map_err(ser::Error::custom)?;
        bytes.extend(digest(&bytes).to_le_bytes());
        bytes.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Slice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        let sound = bytes.split_last_chunk().filter(|(body, sum)| digest(body) == u64::from_le_bytes(**sum));
        let read = sound.and_then(|(body, _)| postcard::from_bytes::<(Pinned, Part)>(body).ok());
        let refusal = || de::Error::custom("the slice is damaged, or was cut by another version of whilst");
        read.map(|(run, part)| Slice { run: Arc::new(run), part }).ok_or_else(refusal)
    }
}

impl fmt::Debug for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [self.part.from, self.part.to].map(|end| end.map(Timestamp::from_nanos));
        f.debug_struct("Slice").field("from", &from).field("to", &to).finish_non_exhaustive()
    }
}
