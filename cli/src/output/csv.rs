//! CSV that a spreadsheet can open safely.

use std::borrow::Cow;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use serde_json::Value;
use tempfile::SpooledTempFile;
use whilst_io::looks_like_formula;

use crate::text::{harmless, is_decimal};

/// Rows beyond this many bytes wait in a temporary file.
const HELD_IN_MEMORY: usize = 32 << 20;

pub struct Csv {
    /// Each row as its count of cells, the length of its text, and that text.
    held: BufWriter<SpooledTempFile>,
    rows: usize,
    /// How many columns the last header had.
    announced: usize,
    on_terminal: bool,
    /// Whether a text that looks like a number or a boolean gets quotes, which keep it a text when it is loaded again.
    pub marks_text: bool,
}

impl Csv {
    pub fn new(on_terminal: bool) -> Self {
        Csv {
            held: BufWriter::new(SpooledTempFile::new(HELD_IN_MEMORY)),
            rows: 0,
            announced: 0,
            on_terminal,
            marks_text: false,
        }
    }

    pub fn add(&mut self, cells: &[Value]) -> io::Result<()> {
        let marked = |value| match (value, cell(value)) {
            (Value::String(_), text) if self.marks_text && is_mistakable(&text) => format!("\"{text}\"").into(),
            (_, text) => text,
        };
        let mut line = cells.iter().map(marked).collect::<Vec<_>>().join(",");
        if self.on_terminal {
            line = harmless(&line).into_owned();
        }
        self.rows += 1;
        self.held.write_all(&cells.len().to_le_bytes())?;
        self.held.write_all(&line.len().to_le_bytes())?;
        self.held.write_all(line.as_bytes())
    }

    pub fn flush(&mut self, columns: &[String], out: &mut impl Write) -> io::Result<()> {
        if columns.len() > self.announced {
            let header: Vec<_> = columns.iter().map(|name| quoted(name.into())).collect();
            writeln!(out, "{}{}", if self.announced > 0 { "\n" } else { "" }, header.join(","))?;
            self.announced = columns.len();
        }
        self.held.rewind()?;
        let mut held = BufReader::new(self.held.get_mut());
        for _ in 0..std::mem::take(&mut self.rows) {
            let (cells, length) = (read_size(&mut held)?, read_size(&mut held)?);
            io::copy(&mut held.by_ref().take(length as u64), out)?;
            writeln!(out, "{}", ",".repeat(columns.len().saturating_sub(cells)))?;
        }
        self.held.rewind()
    }
}

fn read_size(from: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; size_of::<usize>()];
    from.read_exact(&mut bytes).map(|()| usize::from_le_bytes(bytes))
}

fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => Cow::Borrowed(""),
        // A decimal comes as text, and its minus begins no formula.
        Value::String(text) if looks_like_formula(text.as_bytes()) && !is_decimal(text) => {
            quoted(format!("'{text}").into())
        }
        Value::String(text) => quoted(text.into()),
        other => quoted(other.to_string().into()),
    }
}

fn is_mistakable(text: &str) -> bool {
    let truths = ["true", "false", "yes", "no", "on", "off"];
    text.parse::<f64>().is_ok() || truths.iter().any(|truth| text.eq_ignore_ascii_case(truth))
}

/// Quotes also go around what another reader would take for a delimiter, or trim.
fn quoted(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains([',', '"', '\n', '\r', ';', '\t']) || text.trim().len() < text.len() {
        return format!("\"{}\"", text.replace('"', "\"\"")).into();
    }
    text
}
