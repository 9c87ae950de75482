//! Delimited text.
//!
//! The `csv` crate never fails: it reads a quote after a space as text, and lets an unclosed quote swallow the rest of
//! a file. Both would be silent misreads here, and rows must be cut in place from a buffer that may end mid-row.

use wide::u8x16;

use super::row::{Cells, Extent, Span, Spelling, Split, count_lines, line, line_end};

/// As many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;
const LANES: usize = 16;
/// Longer rows go the general way, which bounds the number of cells.
const PLAIN_BYTES: usize = 1 << 16;

/// A bit for each byte of the chunk that is one of these.
#[inline(always)]
fn places<const N: usize>(chunk: [u8; LANES], bytes: [u8; N]) -> u32 {
    let found = |found, byte| found | u8x16::from_array(chunk).simd_eq(u8x16::splat(byte));
    bytes.into_iter().fold(u8x16::splat(0), found).to_bitmask()
}

/// A quicker `split` for the usual row: one line, with no quotes and no padding. Gives its length, or None for any other.
#[inline]
pub fn split_plain(bytes: &[u8], delimiter: u8, cells: &mut Cells) -> Option<usize> {
    cells.clear();
    let mut start = 0;
    for (index, chunk) in bytes[..bytes.len().min(PLAIN_BYTES)].as_chunks().0.iter().enumerate() {
        let mut marks = places(*chunk, [delimiter, b'"', b'\n', b'\r']);
        while marks != 0 {
            let place = marks.trailing_zeros() as usize % LANES;
            let (at, byte) = (index * LANES + place, chunk[place]);
            marks &= marks - 1;
            if byte == b'"' || (start < at && bytes[start].min(bytes[at - 1]) <= b' ') {
                return None;
            }
            cells.spans.push(Span::in_row(start, at, Spelling::Text));
            start = at + 1;
            if byte != delimiter {
                let is_blank = start == cells.spans.len();
                return line_end(bytes, at, false).filter(|_| !is_blank).map(|extent| extent.bytes);
            }
        }
    }
    None
}

/// Cuts the first row of `bytes` into cells. Spaces around a cell are not part of it, unless they are within quotes.
/// Of too many cells, one more than the limit is kept.
#[inline]
pub fn split(bytes: &[u8], delimiter: u8, at_end: bool, cells: &mut Cells) -> Split {
    cells.clear();
    let (mut at, mut inner_lines, mut blank) = (0, 0, true);
    loop {
        at = skip_spaces(bytes, at, delimiter);
        let span = if bytes.get(at) == Some(&b'"') && !(delimiter == b'\t' && is_plain_quote(&bytes[at + 1..], at_end))
        {
            let Some((span, after)) = quoted(bytes, at + 1, cells) else {
                return if at_end { malformed(bytes, at_end, "a quote is never closed") } else { Split::Incomplete };
            };
            inner_lines += count_lines(&bytes[at..after]);
            at = skip_spaces(bytes, after, delimiter);
            span
        } else {
            let start = at;
            at = cell_end(bytes, at, delimiter);
            Span::in_row(start, start + bytes[start..at].trim_ascii_end().len(), Spelling::Text)
        };
        blank &= span.is_absent();
        if cells.spans.len() <= MAX_COLUMNS {
            cells.spans.push(span);
        }
        let extent = match bytes.get(at) {
            Some(&byte) if byte == delimiter => {
                at += 1;
                continue;
            }
            Some(b'\n' | b'\r') => line_end(bytes, at, at_end),
            Some(_) => {
                return malformed(bytes, at_end, "text follows a closing quote; write a quote in a cell as \"\"");
            }
            None => at_end.then_some(Extent { bytes: at, lines: 0 }),
        };
        return match extent.map(|extent| Extent { lines: extent.lines + inner_lines, ..extent }) {
            Some(extent) if blank => Split::Blank(extent),
            Some(extent) => Split::Row(extent),
            None => Split::Incomplete,
        };
    }
}

/// Whether a quote that begins a cell between tabs, and that `rest` follows, is only a character. Many programs write
/// such text with no quoting at all. It is if no cell ends where the quote does, or if it would swallow a row.
fn is_plain_quote(rest: &[u8], at_end: bool) -> bool {
    let (mut at, mut has_tab, mut has_line_end) = (0, false, false);
    while let Some(&byte) = rest.get(at).filter(|_| !(has_tab && has_line_end)) {
        match byte {
            b'"' if rest.get(at + 1) == Some(&b'"') => at += 1,
            b'"' => return !matches!(rest.get(skip_spaces(rest, at + 1, b'\t')), None | Some(b'\t' | b'\n' | b'\r')),
            b'\t' => has_tab = true,
            b'\n' | b'\r' => has_line_end = true,
            _ => {}
        }
        at += 1;
    }
    at_end || (has_tab && has_line_end)
}

/// Only the first line is given up, since the quotes cannot be trusted to say where the row ends.
#[cold]
fn malformed(bytes: &[u8], at_end: bool, reason: &str) -> Split {
    line(bytes, 0, at_end).map_or(Split::Incomplete, |(_, extent)| Split::Malformed(extent, reason.to_owned()))
}

#[inline]
fn skip_spaces(bytes: &[u8], mut at: usize, delimiter: u8) -> usize {
    while bytes.get(at).is_some_and(|&byte| matches!(byte, b' ' | b'\t') && byte != delimiter) {
        at += 1;
    }
    at
}

/// The next delimiter or line end. Cells are too short for a call of `memchr` to pay.
#[inline]
fn cell_end(bytes: &[u8], mut at: usize, delimiter: u8) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk() {
        let found = places(*chunk, [delimiter, b'\n', b'\r']);
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += LANES;
    }
    let rest = &bytes[at..];
    at + rest.iter().position(|&byte| byte == delimiter || matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len())
}

/// The cell whose text begins at `start`, and the place after its closing quote.
fn quoted(bytes: &[u8], start: usize, cells: &mut Cells) -> Option<(Span, usize)> {
    let first = start + memchr::memchr(b'"', &bytes[start..])?;
    let mut close = first;
    while bytes.get(close + 1) == Some(&b'"') {
        close += 2 + memchr::memchr(b'"', &bytes[close + 2..])?;
    }
    if close == first {
        return Some((Span::in_row(start, close, Spelling::Text), close + 1));
    }
    let span = cells.copy(Spelling::Text, |text| {
        for (index, piece) in bytes[start..close].split(|&byte| byte == b'"').enumerate() {
            text.extend_from_slice(if index % 2 == 0 { piece } else { b"\"" });
        }
    });
    Some((span, close + 1))
}

#[cfg(test)]
mod tests {
    use super::super::row::Row;
    use super::*;

    fn cut(text: &str, at_end: bool) -> (Split, Vec<String>) {
        let mut cells = Cells::default();
        let split = split(text.as_bytes(), b',', at_end, &mut cells);
        let row = Row { bytes: text.as_bytes(), cells: &cells };
        (split, row.iter().map(|cell| String::from_utf8_lossy(cell.bytes).into_owned()).collect())
    }

    #[test]
    fn quotes_keep_delimiters_spaces_and_line_ends() {
        let row = "a long first cell , \" b,\"\"c\"\"\r\n\" ,,5\" nail\r\n";
        let (split, cells) = cut(&format!("{row}next"), false);
        assert_eq!(split, Split::Row(Extent { bytes: row.len(), lines: 2 }));
        assert_eq!(cells, ["a long first cell", " b,\"c\"\r\n", "", "5\" nail"]);
    }

    #[test]
    fn the_quick_way_agrees_with_the_general_one() {
        let (mut random, mut cells, mut taken) = (fastrand::Rng::with_seed(1), Cells::default(), 0);
        for _ in 0..20_000 {
            let text: String = (0..24)
                .map(|_| random.choice("aaa111é-#,,,,\n\n\r\t \"\u{e}".chars().collect::<Vec<_>>()).unwrap())
                .collect();
            let Some(length) = split_plain(text.as_bytes(), b',', &mut cells) else { continue };
            let row = Row { bytes: text.as_bytes(), cells: &cells };
            let found = row.iter().map(|cell| String::from_utf8_lossy(cell.bytes).into_owned()).collect();
            assert_eq!(cut(&text, false), (Split::Row(Extent { bytes: length, lines: 1 }), found), "{text:?}");
            taken += 1;
        }
        assert!(taken > 2000, "{taken}");
    }

    #[test]
    fn every_prefix_of_a_row_is_incomplete() {
        let row = "12,\"a\"\"b\" ,c\r\n";
        for length in 0..row.len() {
            assert_eq!(cut(&row[..length], false).0, Split::Incomplete, "{length}");
        }
    }

    #[test]
    fn a_stray_quote_spoils_one_line() {
        for text in ["1,\"a\n2,b\n", "1,\"a\n2,\"b\"\n"] {
            assert!(matches!(cut(text, true).0, Split::Malformed(Extent { bytes: 5, lines: 1 }, _)), "{text}");
        }
    }
}
