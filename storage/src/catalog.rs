//! The small records that describe a store, held in memory as of one commit.
//!
//! Everything that grows is a *series* of blocks: a type's rows on one stream, the advances, the dates of undated facts,
//! and each list of each monitor. They are all written, read, sealed, verified and removed by the same code.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::block::{Span, Summary};
use crate::model::{Arrives, Extent, Field, FieldType, Role, Timestamp, TypeDef};
use crate::{Error, ErrorKind, Result};

/// Of the stored bytes, which `docs/format.md` describes. It is in the file `FORMAT`, and before the [`Head`].
pub(crate) const FORMAT: u32 = 2;
/// Each of these only adds to the one before, so an older store is migrated by raising its number.
pub(crate) const READABLE: RangeInclusive<u32> = 1..=FORMAT;

pub(crate) fn other_format(store: &Path, found: u32) -> Error {
    let message =
        format!("{} has format {found}, and this version reads up to format {FORMAT}: upgrade whilst", store.display());
    Error::new(ErrorKind::Unsupported, message)
}

/// A place in the log: after this many rows and this many advances. An advance takes no sequence number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogPosition {
    pub seq: u64,
    pub advances: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retention {
    #[default]
    Forever,
    /// Nanoseconds from an event's end to the horizon.
    For(i64),
    /// What the monitors need, or everything if none reads the type.
    Needed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Monitor {
    /// Opaque, and rewritten at each commit: keep it small.
    #[serde(with = "crate::codec::bytes")]
    pub state: Vec<u8>,
    /// Retention keeps, of the types in `needs`, every row with a greater sequence number.
    pub keeps_after: u64,
    /// Each type that the monitor reads. Retention keeps its rows that end at or after the time.
    pub needs: Vec<(String, Timestamp)>,
    /// The same for what corrections read, which only [`Retention::Needed`] keeps. Format 1 ends before it.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "crate::codec::or_empty")]
    pub wants: Vec<(String, Timestamp)>,
}

/// The lists of entries that a monitor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum List {
    Matches,
    Journal,
    Late,
    Checkpoints,
}

/// The greatest sequence number, and the latest end, of all the rows that retention removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removed {
    pub seq: u64,
    pub end: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub commit: u64,
    pub seq: u64,
    pub stamp: Timestamp,
    pub next_series: u64,
    pub next_segment: u64,
}

impl Head {
    pub const EMPTY: Head = Head { commit: 0, seq: 0, stamp: Timestamp::MIN, next_series: 1, next_segment: 1 };
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredType {
    pub def: Arc<TypeDef>,
    pub retention: Retention,
}

/// Whose rows a series holds.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Owner {
    /// A row's time is the advance's, and its field is the sequence number that it follows.
    Advances,
    /// A type and a stream.
    Stream(Arc<str>, Arc<str>),
    /// A row's time is the entry's mark, and its field is the entry's bytes.
    List(Arc<str>, List),
    /// Of a type of undated facts. Its rows take effect at a row's time, from the sequence number in that row's field on.
    Dates(Arc<str>),
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Owner::Advances => f.write_str("the list of advances"),
            Owner::Stream(name, stream) => write!(f, "{name} on stream {stream}"),
            Owner::List(monitor, list) => write!(f, "the list {list:?} of monitor {monitor}"),
            Owner::Dates(name) => write!(f, "the dates of {name}"),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    pub id: u64,
    pub rows: u64,
    pub bytes: u64,
    pub last_seq: u64,
    /// Of the rows that are still there.
    pub entries: Option<Span<i64>>,
    /// The earliest entry time that there ever was.
    pub origin: Option<i64>,
    /// The latest entry time, and the earliest, of those that were not, and were, far ahead of the machine.
    pub horizon: Option<i64>,
    pub ahead: Option<i64>,
    pub longest: i64,
    pub removed: Option<Removed>,
    /// A bit for each class of block that the time tables have held.
    pub start_classes: u64,
    pub end_classes: u64,
    /// The segment that takes the next block.
    pub segment: Option<u64>,
    pub tail: TailSize,
}

impl Series {
    pub fn count_in(&mut self, block: &Summary, arrives: Arrives) {
        self.rows += block.rows;
        self.bytes += block.len;
        self.last_seq = self.last_seq.max(block.seq.last);
        self.entries = self.entries.into_iter().chain([block.entry(arrives)]).reduce(Span::with);
    }

    pub fn count_out(&mut self, block: &Summary) {
        self.rows -= block.rows;
        self.bytes -= block.len;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TailSize {
    pub blocks: u64,
    pub rows: u64,
    pub bytes: u64,
}

/// A file of one series' blocks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub id: u64,
    pub series: u64,
    /// What is committed. The file may be longer after a crash.
    pub len: u64,
    /// The bytes of the blocks that are still listed.
    pub live: u64,
}

pub(crate) fn segment_name(id: u64) -> String {
    format!("{id:08}.seg")
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Catalog {
    pub head: Head,
    pub types: BTreeMap<Arc<str>, StoredType>,
    pub series: BTreeMap<Owner, Series>,
    pub monitors: BTreeMap<Arc<str>, Monitor>,
}

impl Catalog {
    pub fn end(&self) -> LogPosition {
        LogPosition { seq: self.head.seq, advances: self.series.get(&Owner::Advances).map_or(0, |all| all.last_seq) }
    }

    pub fn advanced_to(&self) -> Option<i64> {
        Some(self.series.get(&Owner::Advances)?.entries?.last)
    }

    pub fn type_def(&self, name: &str) -> Option<Arc<TypeDef>> {
        Some(Arc::clone(&self.types.get(name)?.def))
    }

    /// The type of a series' rows.
    pub fn def(&self, owner: &Owner) -> Result<Arc<TypeDef>> {
        static ADVANCE: LazyLock<Arc<TypeDef>> = LazyLock::new(|| built_in("advance", FieldType::Long));
        static ENTRY: LazyLock<Arc<TypeDef>> = LazyLock::new(|| built_in("entry", FieldType::String));
        match owner {
            Owner::Advances | Owner::Dates(_) => Ok(Arc::clone(&ADVANCE)),
            Owner::List(..) => Ok(Arc::clone(&ENTRY)),
            Owner::Stream(name, _) => self.type_def(name).ok_or_else(|| missing("type", name)),
        }
    }

    /// Each series of events or facts, with its type.
    pub fn streams(&self) -> impl Iterator<Item = (&Owner, &Series, &StoredType)> {
        self.series.iter().filter_map(|(owner, series)| match owner {
            Owner::Stream(name, _) => Some((owner, series, self.types.get(name)?)),
            _ => None,
        })
    }

    pub fn streams_of<'a>(&'a self, type_name: &'a str) -> impl Iterator<Item = (&'a Owner, &'a Series)> {
        let of_type = move |owner: &Owner| matches!(owner, Owner::Stream(name, _) if **name == *type_name);
        self.series.range(Owner::Stream(type_name.into(), "".into())..).take_while(move |(owner, _)| of_type(owner))
    }
}

fn built_in(name: &str, ty: FieldType) -> Arc<TypeDef> {
    Arc::new(TypeDef {
        name: name.into(),
        role: Role::Event,
        fields: vec![Field::new("value", ty)],
        timestamp: None,
        extent: Extent::Point,
        arrives: Arrives::Start,
        longest: None,
    })
}

pub(crate) fn missing(what: &str, name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the store has no {what} named {name}"))
}
