//! Viewing a block's columns in place. Whatever is handed out has passed its checksum, and is safe to index.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Array, Header, Rows, StoredColumn, StoredInts, StoredValues, Summary};
use crate::model::{
    Batch, Buffer, Column, ColumnBuilder, ColumnData, Dictionary, FieldType, Ints, Packed, SharedBytes, TypeDef,
};
use crate::{Error, ErrorKind, Result};

/// A block that has not been touched yet.
#[derive(Clone)]
pub(crate) struct Block {
    pub summary: Summary,
    pub file: SharedBytes,
    pub offset: u64,
    pub path: Arc<Path>,
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the block of rows {} to {}", self.summary.seq.first, self.summary.seq.last)
    }
}

impl Block {
    pub fn damaged(&self, part: impl fmt::Display) -> Error {
        Error::corrupt(&self.path, format_args!("{self:?} fails the check of {part}"))
    }

    /// The place in the file of some of the block's bytes.
    fn locate(&self, offset: u64, len: u64) -> Option<Range<usize>> {
        let end = offset.checked_add(len).filter(|&end| end <= self.summary.len)?;
        Some(self.offset.checked_add(offset)?.try_into().ok()?..self.offset.checked_add(end)?.try_into().ok()?)
    }

    fn checked(&self, array: Array) -> Option<&[u8]> {
        let bytes = (*self.file).as_ref().get(self.locate(array.offset, array.len)?)?;
        (crc32fast::hash(bytes) == array.sum).then_some(bytes)
    }

    /// All of its bytes, verified.
    pub fn bytes(&self) -> Result<&[u8]> {
        let whole = Array { offset: 0, len: self.summary.len, sum: self.summary.sum };
        self.checked(whole).ok_or_else(|| self.damaged("its bytes"))
    }

    pub fn open(&self) -> Result<OpenBlock<'_>> {
        let Summary { len, header_offset: offset, header_sum: sum, .. } = self.summary;
        let bytes = self.checked(Array { offset, len: len.saturating_sub(offset), sum });
        let header = bytes.and_then(|bytes| rkyv::from_bytes::<Header, rkyv::rancor::Failure>(bytes).ok());
        let header = header.ok_or_else(|| self.damaged("its header"))?;
        Ok(OpenBlock { header, arrays: Arrays { block: self, verified: Vec::new() } })
    }

    /// These fields of all its rows, typed as `def` says.
    pub fn read(&self, def: &TypeDef, fields: &[usize]) -> Result<Rows> {
        let mut open = self.open()?;
        let times = open.times()?;
        let batch = conform(def, Batch { columns: open.columns(def, fields)?, ..times })?;
        let appended = open.arrays.ints(&open.header.appended, batch.len());
        Ok(Rows { batch, appended: appended.ok_or_else(|| self.damaged("its commit times"))? })
    }

    pub fn read_whole(&self, def: &TypeDef) -> Result<Rows> {
        self.read(def, &Vec::from_iter(0..def.fields.len()))
    }
}

/// Turns the longs of a field that has become `double` into doubles.
pub(crate) fn conform(def: &TypeDef, mut batch: Batch) -> Result<Batch> {
    for (column, field) in batch.columns.iter_mut().zip(&def.fields) {
        if let Some(column) = column.as_mut().filter(|column| !column.holds(&field.ty)) {
            let mut widened = ColumnBuilder::new(&field.ty);
            widened.extend(column).map_err(|_| {
                Error::new(ErrorKind::Conflict, format!("field {} of {} has changed its type", field.name, def.name))
            })?;
            *column = widened.finish();
        }
    }
    Ok(batch)
}

pub(crate) struct OpenBlock<'a> {
    header: Header,
    arrays: Arrays<'a>,
}

impl OpenBlock<'_> {
    /// Its rows, without fields.
    pub fn times(&mut self) -> Result<Batch> {
        let block = self.arrays.block;
        let mut read = |stored, what: &str| {
            self.arrays.ints(stored, block.summary.rows as usize).ok_or_else(|| block.damaged(what))
        };
        Ok(Batch {
            seq: read(&self.header.seq, "its sequence numbers")?,
            start: read(&self.header.start, "its starts")?,
            end: read(&self.header.end, "its ends")?,
            columns: Vec::new(),
        })
    }

    /// The columns as they were stored: see [`conform`].
    pub fn columns(&mut self, def: &TypeDef, fields: &[usize]) -> Result<Vec<Option<Column>>> {
        let (block, mut columns) = (self.arrays.block, vec![None; def.fields.len()]);
        for &index in fields {
            if let (Some(field), Some(Some(stored))) = (def.fields.get(index), self.header.columns.get(index)) {
                let column = self.arrays.column(stored, block.summary.rows as usize);
                columns[index] = Some(column.ok_or_else(|| block.damaged(format_args!("field {}", field.name)))?);
            }
        }
        Ok(columns)
    }

    /// False if no row has a number in this range in the field.
    pub fn may_hold(&self, def: &TypeDef, field: usize, range: &RangeInclusive<f64>) -> bool {
        let numeric = |ty: &FieldType| matches!(ty, FieldType::Long | FieldType::Double | FieldType::Date);
        match self.header.columns.get(field) {
            _ if !def.fields.get(field).is_some_and(|field| numeric(&field.ty)) => true,
            Some(Some(column)) => column.least <= *range.end() && column.greatest >= *range.start(),
            _ => false,
        }
    }
}

struct Arrays<'a> {
    block: &'a Block,
    /// Columns share arrays, and each is verified once.
    verified: Vec<Array>,
}

impl Arrays<'_> {
    fn view<T: Pod>(&mut self, array: Array) -> Option<Buffer<T>> {
        if !self.verified.contains(&array) {
            self.block.checked(array)?;
            self.verified.push(array);
        }
        Buffer::view(Arc::clone(&self.block.file), self.block.locate(array.offset, array.len)?)
    }

    fn ints(&mut self, stored: &StoredInts, len: usize) -> Option<Ints> {
        let packed = match stored.width {
            0 => Packed::Counting(len),
            1 => Packed::U8(self.view(stored.packed)?),
            2 => Packed::U16(self.view(stored.packed)?),
            4 => Packed::U32(self.view(stored.packed)?),
            8 => Packed::I64(self.view(stored.packed)?),
            _ => return None,
        };
        Some(Ints { base: stored.base, scale: stored.scale, packed }).filter(|ints| ints.len() == len)
    }

    fn with_nulls(&mut self, data: ColumnData, nulls: Option<Array>, len: usize) -> Option<Column> {
        let nulls = match nulls {
            Some(array) => Some(self.view::<u8>(array).filter(|nulls| nulls.as_slice().len() == len)?),
            None => None,
        };
        Some(Column { data, nulls }).filter(|column| column.len() == len)
    }

    /// At least two offsets, in order, and the last of them.
    fn offsets(&mut self, array: Array) -> Option<(Buffer<u32>, usize)> {
        let offsets = self.view::<u32>(array)?;
        let (values, later) = (offsets.as_slice(), offsets.as_slice().get(1..)?);
        let sorted = values.iter().zip(later).fold(true, |sorted, (before, after)| sorted & (before <= after));
        let last = *later.last().filter(|_| sorted)? as usize;
        Some((offsets, last))
    }

    fn column(&mut self, stored: &StoredColumn, len: usize) -> Option<Column> {
        let Some(list) = &stored.list else { return self.values(stored, len) };
        let (offsets, items) = self.offsets(list.offsets)?;
        let items = Box::new(self.values(stored, items)?);
        self.with_nulls(ColumnData::List { offsets, items }, list.nulls, len)
    }

    fn values(&mut self, stored: &StoredColumn, len: usize) -> Option<Column> {
        let data = match &stored.values {
            StoredValues::Boolean(ints) => ColumnData::Boolean(self.ints(ints, len).filter(|ints| all_below(ints, 2))?),
            StoredValues::Long(ints) => ColumnData::Long(self.ints(ints, len)?),
            StoredValues::Date(ints) => ColumnData::Date(self.ints(ints, len)?),
            StoredValues::Double(array) => ColumnData::Double(self.view(*array)?),
            StoredValues::String { codes, offsets, bytes } => {
                let (offsets, _) = self.offsets(*offsets).filter(|&(_, last)| last as u64 <= bytes.len)?;
                let dictionary = Dictionary { offsets, bytes: self.view(*bytes)? };
                let codes = self.ints(codes, len).filter(|codes| all_below(codes, dictionary.len()))?;
                ColumnData::String { codes, dictionary }
            }
        };
        self.with_nulls(data, stored.nulls, len)
    }
}

/// Whether every value is from 0 up to `limit`, judged by the two ends of what the packed values can give.
fn all_below(ints: &Ints, limit: usize) -> bool {
    fn greatest<T: Pod + Ord + Into<i64>>(buffer: &Buffer<T>) -> i64 {
        buffer.as_slice().iter().copied().fold(T::zeroed(), T::max).into()
    }
    let greatest = match &ints.packed {
        Packed::Counting(len) => len.saturating_sub(1) as i64,
        Packed::U8(buffer) => greatest(buffer),
        Packed::U16(buffer) => greatest(buffer),
        Packed::U32(buffer) => greatest(buffer),
        Packed::I64(_) => return false,
    };
    let far_end = ints.scale.checked_mul(greatest).and_then(|reach| reach.checked_add(ints.base));
    [Some(ints.base), far_end].iter().all(|end| end.is_some_and(|end| (0..limit as i64).contains(&end)))
}
