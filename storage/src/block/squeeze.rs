//! Compressed bytes: their length as a `u32`, a zstd frame, and perhaps some zeros.

use zstd::bulk::{Compressor, Decompressor};

/// The zeros keep to this, so that a few wrong bytes cannot ask for much memory.
const MOST_EXPANSION: usize = 256;
const LEVEL: i32 = 1;

#[derive(Default)]
pub(super) struct Squeezer {
    compressor: Option<Compressor<'static>>,
}

impl Squeezer {
    /// Appends them to `out`. None if they are too many.
    pub fn squeeze(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
        if self.compressor.is_none() {
            self.compressor = Compressor::new(LEVEL).ok();
        }
        let (start, length) = (out.len(), u32::try_from(bytes.len()).ok()?);
        let frame = self.compressor.as_mut()?.compress(bytes).ok()?;
        out.extend(length.to_le_bytes());
        out.extend(frame);
        out.resize(out.len().max(start + bytes.len().div_ceil(MOST_EXPANSION)), 0);
        Some(())
    }
}

#[derive(Default)]
pub(super) struct Expander {
    decompressor: Option<Decompressor<'static>>,
}

impl Expander {
    /// None if they are damaged.
    pub fn expand(&mut self, squeezed: &[u8]) -> Option<Vec<u8>> {
        let (length, rest) = squeezed.split_first_chunk()?;
        let length = u32::from_le_bytes(*length) as usize;
        let frame = rest.get(..zstd::zstd_safe::find_frame_compressed_size(rest).ok()?)?;
        if self.decompressor.is_none() {
            self.decompressor = Decompressor::new().ok();
        }
        let mut bytes = (length.div_ceil(MOST_EXPANSION) <= squeezed.len()).then(|| Vec::with_capacity(length))?;
        (self.decompressor.as_mut()?.decompress_to_buffer(frame, &mut bytes).ok()? == length).then_some(bytes)
    }
}
