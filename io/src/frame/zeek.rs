//! Zeek's tab-separated logs, whose lines that begin with `#` name the columns and their types.

use std::ops::Range;

use super::csv::MAX_COLUMNS;
use super::log::lines;
use super::row::{Cells, Extent, Span, Spelling, Split, line};

const FIELDS: &[u8] = b"#fields";
const DIRECTIVES: [&[u8]; 9] = [
    b"#separator",
    b"#set_separator",
    b"#empty_field",
    b"#unset_field",
    b"#path",
    b"#open",
    FIELDS,
    b"#types",
    b"#close",
];

pub struct Zeek {
    pub columns: Vec<String>,
    /// Whether the rows from here on are under another header.
    pub has_changed: bool,
    types: Vec<Type>,
    separator: u8,
    set_separator: u8,
    empty: Vec<u8>,
    unset: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Type {
    /// None if the header has no `#types`.
    scalar: Option<Scalar>,
    is_list: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scalar {
    Time,
    Whole,
    Fraction,
    Bool,
    Text,
}

impl Type {
    fn new(name: &[u8]) -> Type {
        let item = name.strip_suffix(b"]").and_then(|name| name.rsplit(|&byte| byte == b'[').next());
        let scalar = match item.unwrap_or(name) {
            b"time" => Scalar::Time,
            b"count" | b"int" | b"port" => Scalar::Whole,
            b"double" | b"interval" => Scalar::Fraction,
            b"bool" => Scalar::Bool,
            _ => Scalar::Text,
        };
        Type { scalar: Some(scalar), is_list: item.is_some() }
    }
}

impl Zeek {
    /// Whether an input begins as such a log does.
    pub fn begins(head: &[u8]) -> bool {
        [&b"#separator "[..], b"#fields\t"].iter().any(|start| head.trim_ascii_start().starts_with(start))
    }

    /// None until the header has ended. Its lines are passed over later, like any that come between rows.
    pub fn new(head: &[u8], at_end: bool) -> Option<Result<Zeek, String>> {
        let (empty, unset) = (b"(empty)".to_vec(), b"-".to_vec());
        let (columns, types) = (Vec::new(), Vec::new());
        let mut zeek = Zeek { columns, has_changed: false, types, separator: b'\t', set_separator: b',', empty, unset };
        let mut has_ended = at_end;
        for text in lines(head, at_end).filter(|text| !text.is_empty()) {
            let Some(name) = directive(text).filter(|&name| name != FIELDS || zeek.columns.is_empty()) else {
                has_ended = true;
                break;
            };
            let value = text.get(name.len() + 1..).unwrap_or_default();
            let items = value.split(|&byte| byte == zeek.separator);
            match (name, &unescape(value)[..]) {
                (b"#separator", &[byte]) => zeek.separator = byte,
                (b"#set_separator", &[byte]) => zeek.set_separator = byte,
                (b"#separator" | b"#set_separator", _) => return Some(Err("its separator is not one byte".to_owned())),
                (b"#empty_field", _) => zeek.empty = value.to_vec(),
                (b"#unset_field", _) => zeek.unset = value.to_vec(),
                (b"#types", _) => zeek.types = items.map(Type::new).collect(),
                (FIELDS, _) => zeek.columns = items.map(|name| String::from_utf8_lossy(name).into_owned()).collect(),
                _ => {}
            }
        }
        zeek.types.resize(zeek.columns.len(), Type::default());
        has_ended.then(|| match zeek.columns.len() {
            0 => Err("it begins like a log of Zeek's, but has no `#fields` line above its rows".to_owned()),
            1..=MAX_COLUMNS => Ok(zeek),
            _ => Err(format!("its header has more than {MAX_COLUMNS} columns")),
        })
    }

    pub fn stated_type(&self, column: usize) -> Option<&'static str> {
        let Type { scalar, is_list } = *self.types.get(column)?;
        let names = match scalar? {
            Scalar::Time => ["Date", "List<Date>"],
            Scalar::Whole => ["long", "List<Long>"],
            Scalar::Fraction => ["double", "List<Double>"],
            Scalar::Bool => ["boolean", "List<Boolean>"],
            Scalar::Text => ["String", "List<String>"],
        };
        Some(names[usize::from(is_list)])
    }

    pub fn split(&mut self, bytes: &[u8], at_end: bool, cells: &mut Cells) -> Split {
        self.has_changed = false;
        let Some((length, extent)) = line(bytes, 0, at_end) else { return Split::Incomplete };
        let length = bytes[..length].iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        let text = &bytes[..length];
        if text.trim_ascii().is_empty() || directive(text).is_some() {
            return self.pass_over(text.trim_ascii_end(), extent);
        }
        cells.clear();
        let (mut start, mut count) = (0, 0);
        for end in memchr::memchr_iter(self.separator, text).chain([length]) {
            if let Some(&kind) = self.types.get(count) {
                let span = self.cell(text, start..end, kind, cells);
                cells.spans.push(span);
            }
            (start, count) = (end + 1, count + 1);
        }
        if count != self.columns.len() {
            return Split::Malformed(
                extent,
                format!("`#fields` has {} columns, but this row has {count}", self.columns.len()),
            );
        }
        Split::Row(extent)
    }

    fn pass_over(&mut self, text: &[u8], extent: Extent) -> Split {
        let Some([_, names @ ..]) = text.strip_prefix(FIELDS) else { return Split::Blank(extent) };
        let names = names.split(|&byte| byte == self.separator).map(String::from_utf8_lossy);
        self.has_changed = !names.eq(self.columns.iter().map(String::as_str));
        if self.has_changed { Split::Incomplete } else { Split::Blank(extent) }
    }

    #[inline]
    fn cell(&self, row: &[u8], place: Range<usize>, kind: Type, cells: &mut Cells) -> Span {
        let text = &row[place.clone()];
        let spelling = match kind.scalar {
            _ if text == self.unset || text.is_empty() => return Span::default(),
            _ if kind.is_list => return cells.copy(Spelling::Json, |out| self.write_list(text, kind, out)),
            Some(Scalar::Bool) => return cells.copy(Spelling::Json, |out| out.extend(truth(text).unwrap_or(text))),
            Some(Scalar::Time | Scalar::Whole | Scalar::Fraction) => Spelling::Json,
            Some(Scalar::Text) => Spelling::JsonString,
            None => Spelling::Text,
        };
        if text == self.empty {
            Span::in_row(0, 0, spelling)
        } else if text.contains(&b'\\') {
            cells.copy(spelling, |out| out.extend(unescape(text)))
        } else {
            Span::in_row(place.start, place.end, spelling)
        }
    }

    /// As JSON, which is how a `List` is read from any cell.
    fn write_list(&self, text: &[u8], kind: Type, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, item) in text.split(|&byte| byte == self.set_separator).filter(|_| text != self.empty).enumerate() {
            out.extend((index > 0).then_some(b','));
            match kind.scalar {
                _ if item == self.unset => out.extend(b"null"),
                Some(Scalar::Time | Scalar::Whole | Scalar::Fraction)
                    if item.last().is_some_and(u8::is_ascii_digit) =>
                {
                    out.extend(item);
                }
                Some(Scalar::Bool) if truth(item).is_some() => out.extend(truth(item).unwrap_or_default()),
                _ if item == self.empty => out.extend(b"\"\""),
                _ => _ = serde_json::to_writer(&mut *out, &String::from_utf8_lossy(&unescape(item))),
            }
        }
        out.push(b']');
    }
}

fn truth(text: &[u8]) -> Option<&'static [u8]> {
    match text {
        b"T" => Some(b"true"),
        b"F" => Some(b"false"),
        _ => None,
    }
}

fn directive(text: &[u8]) -> Option<&'static [u8]> {
    let follows = |name: &&[u8]| {
        text.strip_prefix(*name).is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
    };
    text.starts_with(b"#").then(|| DIRECTIVES.into_iter().find(follows)).flatten()
}

/// Undoes `\x09` and `\\`, unless that would give bytes that are not text.
fn unescape(text: &[u8]) -> Vec<u8> {
    let (mut out, mut rest) = (Vec::with_capacity(text.len()), text);
    let digit = |byte: u8| char::from(byte).to_digit(16);
    loop {
        let (byte, length) = match *rest {
            [] => return if str::from_utf8(&out).is_ok() { out } else { text.to_vec() },
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', b'x', high, low, ..] => {
                digit(high).zip(digit(low)).map_or((b'\\', 1), |(high, low)| ((high * 16 + low) as u8, 4))
            }
            [byte, ..] => (byte, 1),
        };
        out.push(byte);
        rest = &rest[length..];
    }
}
