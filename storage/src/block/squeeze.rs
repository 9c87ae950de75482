//! Compressed bytes: their length as a `u32`, a zstd frame, and perhaps some zeros.

use std::cell::Cell;
use std::io;
use std::thread::LocalKey;

use zstd::bulk::{Compressor, Decompressor};

/// The zeros keep to this, so that a few wrong bytes cannot ask for much memory.
const MOST_EXPANSION: usize = 256;
const LEVEL: i32 = 1;

// Making one asks the processor for its features, which in a virtual machine takes longer than a header does.
thread_local! {
    static COMPRESSOR: Cell<Option<Compressor<'static>>> = const { Cell::new(None) };
    static DECOMPRESSOR: Cell<Option<Decompressor<'static>>> = const { Cell::new(None) };
}

/// Appends them to `out`. None if they are too many.
pub(super) fn squeeze(bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (start, length) = (out.len(), u32::try_from(bytes.len()).ok()?);
    let frame = with(&COMPRESSOR, || Compressor::new(LEVEL), |it| it.compress(bytes))?;
    out.extend(length.to_le_bytes());
    out.extend(frame);
    out.resize(out.len().max(start + bytes.len().div_ceil(MOST_EXPANSION)), 0);
    Some(())
}

/// None if they are damaged.
pub(super) fn expand(squeezed: &[u8]) -> Option<Vec<u8>> {
    let (length, rest) = squeezed.split_first_chunk()?;
    let length = u32::from_le_bytes(*length) as usize;
    let frame = rest.get(..zstd::zstd_safe::find_frame_compressed_size(rest).ok()?)?;
    let mut bytes = (length.div_ceil(MOST_EXPANSION) <= squeezed.len()).then(|| Vec::with_capacity(length))?;
    let expanded = with(&DECOMPRESSOR, Decompressor::new, |it| it.decompress_to_buffer(frame, &mut bytes))?;
    (expanded == length).then_some(bytes)
}

/// A store may be dropped, and so written to, after its thread's own values are gone.
fn with<C, T>(
    kept: &'static LocalKey<Cell<Option<C>>>,
    make: impl FnOnce() -> io::Result<C>,
    work: impl FnOnce(&mut C) -> io::Result<T>,
) -> Option<T> {
    let mut context = kept.try_with(Cell::take).ok().flatten().or_else(|| make().ok())?;
    let result = work(&mut context).ok();
    let _ = kept.try_with(|kept| kept.set(Some(context)));
    result
}
