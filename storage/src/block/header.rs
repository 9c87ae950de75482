//! A block's header, as rkyv archives it. The order of the fields and of the variants is the format.

use std::ops::Range;

use rkyv::{Archive, Archived, Deserialize, Serialize};

// Cargo merges features, so another crate could give rkyv a layout under which old bytes pass validation and are
// misread. The manifest names ours, which makes rkyv itself refuse to build. This does not depend on that.
const _: () = {
    let _little_endian_and_aligned: fn(Archived<u32>) -> rkyv::rend::u32_le = |number| number;
    assert!(size_of::<Archived<usize>>() == 4, "whilst needs rkyv's feature pointer_width_32");
    let sizes = (size_of::<Archived<Header>>(), size_of::<Archived<Option<StoredColumn>>>());
    assert!(matches!(sizes, (176, 176)), "the layout of a block's header is part of the format");
};

#[derive(Debug, Archive, Serialize, Deserialize)]
pub(super) struct Header {
    pub seq: StoredInts,
    pub start: StoredInts,
    pub end: StoredInts,
    pub appended: StoredInts,
    /// By field index. One that is `None` or missing is all null.
    pub columns: Vec<Option<StoredColumn>>,
    /// Of each page before the header.
    pub sums: Vec<u32>,
}

/// Where some bytes are.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Archive, Serialize, Deserialize, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct Array {
    /// In a block it counts from the block's start, and is a multiple of 8.
    pub offset: u64,
    pub len: u64,
}

impl Array {
    pub fn range(self) -> Option<Range<usize>> {
        Some(self.offset.try_into().ok()?..self.offset.checked_add(self.len)?.try_into().ok()?)
    }
}

#[derive(Debug, Clone, Copy, Archive, Serialize, Deserialize)]
pub(super) struct StoredInts {
    pub base: i64,
    pub scale: i64,
    /// Bytes for each row. With none, the packed values count from 0.
    pub width: u8,
    pub packed: Array,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
pub(super) struct StoredColumn {
    /// If the rows are lists, the rest describes their items.
    pub list: Option<StoredList>,
    pub nulls: Option<Array>,
    pub values: StoredValues,
    /// Of the numbers, leaving out NaN.
    pub least: f64,
    pub greatest: f64,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
pub(super) struct StoredList {
    pub nulls: Option<Array>,
    pub offsets: Array,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
pub(super) enum StoredValues {
    Boolean(StoredInts),
    Long(StoredInts),
    Double(Array),
    Date(StoredInts),
    String {
        codes: StoredInts,
        offsets: Array,
        bytes: Array,
    },
    Decimal {
        digits: StoredInts,
        places: u8,
    },
    /// A byte a row. It is no field's: it follows the last field, in a block that has a deletion.
    Deletions(Array),
}
