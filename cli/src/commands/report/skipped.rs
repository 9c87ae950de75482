//! The rows that no rule saw, from a rejects file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The rest are only counted.
const MOST_ROWS: usize = 1000;
const MOST_BYTES: usize = 2 << 20;

#[derive(Debug, Deserialize, Serialize)]
struct Row {
    file: Option<String>,
    line: Option<u64>,
    field: Option<String>,
    value: Option<String>,
    reason: Option<String>,
    row: Option<String>,
    #[serde(skip_serializing)]
    id: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    file: String,
    count: u64,
    rows: Vec<Row>,
}

impl Skipped {
    /// Those from this byte of the file on, if there are any.
    pub fn read(path: &Path, from: u64) -> io::Result<Option<Skipped>> {
        if !path.is_file() {
            return Ok(None);
        }
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(from))?;
        let mut skipped = Skipped { file: path.display().to_string(), count: 0, rows: Vec::new() };
        let (mut seen, mut bytes) = (HashSet::new(), 0);
        for line in BufReader::new(file).split(b'\n') {
            let line = line?;
            // A crash can tear a line, and a restart can list a row again.
            let Ok(mut row) = serde_json::from_slice::<Row>(&line) else { continue };
            if row.id.take().is_none_or(|id| seen.insert(id)) {
                (skipped.count, bytes) = (skipped.count + 1, bytes + line.len());
                skipped.rows.extend(Some(row).filter(|_| skipped.rows.len() < MOST_ROWS && bytes <= MOST_BYTES));
            }
        }
        Ok(Some(skipped).filter(|it| it.count > 0))
    }
}
