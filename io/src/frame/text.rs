//! From bytes to text.

use std::borrow::Cow;
use std::io::{self, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};

pub const NOT_UTF8: &str = "the text is not UTF-8; name its encoding with ";
/// How many bytes a guess looks at.
const SAMPLE: usize = 1 << 16;
/// How many ASCII bytes before the others help it.
pub const CONTEXT: usize = 16;

/// The encoding that the first bytes show or that is given, and the length of the byte-order mark.
pub fn stated(first: &[u8], given: Option<&'static Encoding>) -> Option<(&'static Encoding, usize)> {
    Encoding::for_bom(first).or(match (given, first) {
        (Some(encoding), _) => Some((encoding, 0)),
        // `chardetng` never guesses UTF-16.
        (None, [1..=255, 0, 1..=255, 0, ..]) => Some((UTF_16LE, 0)),
        (None, [0, 1..=255, 0, 1..=255, ..]) => Some((UTF_16BE, 0)),
        (None, _) => None,
    })
}

/// The likeliest encoding of some text. ASCII tells nothing.
pub fn guess(bytes: &[u8]) -> Option<&'static Encoding> {
    let lines = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_ascii());
    let telling = lines.flat_map(|line| &line[Encoding::ascii_valid_up_to(line).saturating_sub(CONTEXT)..]);
    let sample: Vec<u8> = telling.copied().take(SAMPLE).collect();
    // One broken character must not garble all the others.
    let good = sample.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii()).count();
    if good >= sample.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() {
        return (!sample.is_empty()).then_some(UTF_8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    // A few names do not tell the Latin encodings apart. The hint of a Western domain settles that for Windows-1252.
    Some(detector.guess(Some(b"uk"), Utf8Detection::Deny))
}

/// A row or a cell as text, in the encoding that was guessed for its input.
pub fn decode<'a>(bytes: &'a [u8], guessed: &'static Encoding) -> Option<Cow<'a, str>> {
    // A stray byte in a log must not garble the UTF-8 after it. Only East Asian text passes for UTF-8 by chance.
    let encoding = if guessed.is_single_byte() && str::from_utf8(bytes).is_ok() { UTF_8 } else { guessed };
    encoding.decode_without_bom_handling_and_without_replacement(bytes)
}

/// A whole file as text, and the name of its encoding if that had to be guessed. None if it is not valid in it.
pub fn decode_file(bytes: &[u8]) -> Option<(Cow<'_, str>, Option<&'static str>)> {
    let stated = stated(bytes, None);
    let (encoding, bom_length) = stated.unwrap_or_else(|| (guess(bytes).unwrap_or(UTF_8), 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom_length..])?;
    Some((text, (stated.is_none() && encoding != UTF_8).then(|| encoding.name())))
}

/// Reads another encoding as UTF-8.
pub struct Transcoder<R> {
    inner: R,
    decoder: Decoder,
    decoded: io::Cursor<Vec<u8>>,
    malformed: bool,
}

impl<R> Transcoder<R> {
    pub fn new(inner: R, encoding: &'static Encoding) -> Self {
        let decoder = encoding.new_decoder_without_bom_handling();
        Transcoder { inner, decoder, decoded: io::Cursor::default(), malformed: false }
    }
}

impl<R: Read> Read for Transcoder<R> {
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

#[test]
fn a_replacement_character_that_is_written_out_is_utf_8() {
    assert_eq!(guess("cut\u{fffd}".as_bytes()), Some(UTF_8));
}
