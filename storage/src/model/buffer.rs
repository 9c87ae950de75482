//! Numbers that are either owned or read in place from a mapped file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

/// Bytes that many buffers can view, such as a mapped segment.
pub type SharedBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// An immutable array that is cheap to clone and to slice.
#[derive(Clone)]
pub struct Buffer<T> {
    owner: Owner<T>,
    /// In elements of an owned array, in bytes of a view.
    range: Range<usize>,
}

#[derive(Clone)]
enum Owner<T> {
    Owned(Arc<Vec<T>>),
    View(SharedBytes),
}

impl<T: Pod> Buffer<T> {
    /// Views part of `bytes` in place, unless it is out of bounds or misaligned.
    pub fn view(bytes: SharedBytes, range: Range<usize>) -> Option<Self> {
        bytemuck::try_cast_slice::<u8, T>((*bytes).as_ref().get(range.clone())?).ok()?;
        Some(Buffer { owner: Owner::View(bytes), range })
    }

    /// A dynamic call for a view, so take the slice once, outside a loop.
    pub fn as_slice(&self) -> &[T] {
        match &self.owner {
            Owner::Owned(values) => &values[self.range.clone()],
            Owner::View(bytes) => bytemuck::cast_slice(&(**bytes).as_ref()[self.range.clone()]),
        }
    }

    /// A copy of these rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Self {
        let values = self.as_slice();
        rows.iter().map(|&row| values[row as usize]).collect::<Vec<T>>().into()
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let step = match self.owner {
            Owner::Owned(_) => 1,
            Owner::View(_) => size_of::<T>(),
        };
        let start = self.range.start;
        Buffer { owner: self.owner.clone(), range: start + rows.start * step..start + rows.end * step }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Buffer { range: 0..values.len(), owner: Owner::Owned(Arc::new(values)) }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}
