//! From the bytes of a file to UTF-8: compression, byte-order marks and other encodings.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use super::raw::Raw;

pub const NOT_UTF8: &str = "the text is not UTF-8; name its encoding, as in --encoding shift_jis";

const SIGNATURE: usize = 4;
const GZIP: &[u8] = b"\x1f\x8b";
const UNREADABLE: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a ZIP archive or a workbook: unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook: save the sheet as CSV"),
    (b"PAR1", "a Parquet file: export it as CSV or JSON Lines"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd: pipe it in through `zstdcat`"),
    (b"\xfd7zX", "compressed with xz: pipe it in through `xzcat`"),
    (b"BZh9", "compressed with bzip2: pipe it in through `bzcat`"),
    (b"\xff\xfe\0\0", "UTF-32: save it as UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32: save it as UTF-8"),
];

/// Beyond its first bytes, gzip may expand so many times. Logs expand 5 to 50 times, and the format allows 1032.
const FREE_EXPANSION: u64 = 256 << 20;
const MAX_EXPANSION: u64 = 500;

type Layer = Box<dyn Read + Send>;

/// Reads UTF-8, once the first bytes have shown which layers lie between.
pub struct Decoded {
    reader: Reader,
    /// Bytes that were read to be looked at, and have not been passed on.
    first: Vec<u8>,
    given: Option<&'static Encoding>,
    known: bool,
    bom_length: usize,
}

enum Reader {
    Plain(Raw),
    Layered(Layer),
}

impl Reader {
    fn as_read(&mut self) -> &mut dyn Read {
        match self {
            Reader::Plain(raw) => raw,
            Reader::Layered(layer) => layer,
        }
    }
}

impl Decoded {
    pub fn new(raw: Raw, given: Option<&'static Encoding>) -> Self {
        Decoded { reader: Reader::Plain(raw), first: Vec::new(), given, known: false, bom_length: 0 }
    }

    /// Jumps to an offset in the decoded bytes. False if the only way there is to read.
    pub fn seek(&mut self, offset: u64) -> io::Result<bool> {
        let Reader::Plain(Raw::File(file)) = &mut self.reader else { return Ok(false) };
        self.first.clear();
        file.seek(offset + self.bom_length as u64).map(|()| true)
    }

    fn identify(&mut self) -> io::Result<()> {
        self.read_signature()?;
        if self.first.starts_with(GZIP) && matches!(self.reader, Reader::Plain(_)) {
            self.add_layer(|inner| {
                Box::new(Gunzip { decoder: MultiGzDecoder::new(inner.take(u64::MAX)), expanded: 0 })
            });
            self.read_signature()?;
        }
        if let Some((_, what)) = UNREADABLE.iter().find(|(signature, _)| self.first.starts_with(signature)) {
            return Err(io::Error::other(format!("it is {what}")));
        }
        let (encoding, bom_length) = encoding_of(&self.first, self.given);
        self.first.drain(..bom_length);
        self.bom_length = bom_length;
        if encoding != UTF_8 {
            self.add_layer(|inner| Box::new(Transcoder::new(inner, encoding)));
        }
        self.known = true;
        Ok(())
    }

    fn read_signature(&mut self) -> io::Result<()> {
        let missing = SIGNATURE.saturating_sub(self.first.len());
        self.reader.as_read().take(missing as u64).read_to_end(&mut self.first).map(drop)
    }

    fn add_layer(&mut self, wrap: impl FnOnce(Layer) -> Layer) {
        let inner: Layer = match std::mem::replace(&mut self.reader, Reader::Layered(Box::new(io::empty()))) {
            Reader::Plain(raw) => Box::new(raw),
            Reader::Layered(layer) => layer,
        };
        self.reader = Reader::Layered(wrap(Box::new(io::Cursor::new(std::mem::take(&mut self.first)).chain(inner))));
    }
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.known {
            self.identify()?;
        }
        if self.first.is_empty() {
            return self.reader.as_read().read(buffer);
        }
        let count = self.first.as_slice().read(buffer)?;
        self.first.drain(..count);
        Ok(count)
    }
}

/// The encoding that the first bytes show, and the length of the byte-order mark.
fn encoding_of(first: &[u8], given: Option<&'static Encoding>) -> (&'static Encoding, usize) {
    Encoding::for_bom(first).unwrap_or(match (given, first) {
        (Some(encoding), _) => (encoding, 0),
        (None, [1..=255, 0, 1..=255, 0, ..]) => (UTF_16LE, 0),
        (None, [0, 1..=255, 0, 1..=255, ..]) => (UTF_16BE, 0),
        (None, _) => (UTF_8, 0),
    })
}

/// A whole file as text, and whether Windows-1252 had to be assumed.
pub fn decode_file(bytes: &[u8]) -> Option<(Cow<'_, str>, bool)> {
    let (encoding, bom_length) = encoding_of(bytes, None);
    let bytes = &bytes[bom_length..];
    match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        Some(text) => Some((text, false)),
        None if encoding == UTF_8 => Some((as_western(bytes)?, true)),
        None => None,
    }
}

/// Text that is not UTF-8 as Windows-1252, if it looks like a Western language: accents come singly or in pairs among
/// plain letters, whereas other scripts give runs of high bytes.
pub fn as_western(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let has_run = bytes.windows(3).any(|three| three.iter().all(|byte| !byte.is_ascii()));
    let has_utf8 = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    let (text, _) = WINDOWS_1252.decode_without_bom_handling(bytes);
    let has_unassigned = text.chars().any(|c| ('\u{80}'..'\u{a0}').contains(&c));
    (!has_run && !has_utf8 && !has_unassigned).then_some(text)
}

struct Gunzip {
    /// The limit only counts the bytes taken.
    decoder: MultiGzDecoder<io::Take<Layer>>,
    expanded: u64,
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.expanded > FREE_EXPANSION && self.expanded / MAX_EXPANSION > packed {
            let mend = "if that is right, pipe it in through `zcat`";
            return Err(io::Error::other(format!("it expands to over {MAX_EXPANSION} times its size; {mend}")));
        }
        self.decoder.read(buffer).inspect(|&count| self.expanded += count as u64)
    }
}

struct Transcoder {
    inner: Layer,
    decoder: Decoder,
    decoded: io::Cursor<Vec<u8>>,
    malformed: bool,
}

impl Transcoder {
    fn new(inner: Layer, encoding: &'static Encoding) -> Self {
        let decoder = encoding.new_decoder_without_bom_handling();
        Transcoder { inner, decoder, decoded: io::Cursor::default(), malformed: false }
    }
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.position() == self.decoded.get_ref().len() as u64 {
            if self.malformed {
                return Err(io::Error::other(format!("it is not valid {}", self.decoder.encoding().name())));
            }
            let mut block = [0; 1 << 14];
            let count = self.inner.read(&mut block)?;
            if count == 0 {
                return Ok(0);
            }
            let mut decoded = vec![0; self.decoder.max_utf8_buffer_length(count).unwrap_or(4 * block.len())];
            let (result, _, written) =
                self.decoder.decode_to_utf8_without_replacement(&block[..count], &mut decoded, false);
            self.malformed = result != encoding_rs::DecoderResult::InputEmpty;
            decoded.truncate(written);
            self.decoded = io::Cursor::new(decoded);
        }
        self.decoded.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn gzip_that_expands_beyond_reason_is_refused() {
        let expand = |text: &[u8]| {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
            packer.write_all(text).unwrap();
            let mut packed = (Box::new(io::Cursor::new(packer.finish().unwrap())) as Layer).take(u64::MAX);
            // As if it had got this far at the greatest rate that is allowed.
            packed.set_limit(u64::MAX - FREE_EXPANSION / MAX_EXPANSION);
            io::copy(&mut Gunzip { decoder: MultiGzDecoder::new(packed), expanded: FREE_EXPANSION }, &mut io::sink())
        };
        assert!(expand(&[0; 1 << 20]).is_err());
        assert!(expand(&"2026-01-01,heartbeat\n".repeat(1000).into_bytes()).is_ok());
    }
}
