//! Bad rows, and what becomes of them.

use std::fmt;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::Serialize;

use crate::failure::{Failure, Result, Status};
use crate::messages;
use crate::text::shorten;

/// How much of a bad row is kept, and how much of a bad value is shown.
const KEPT_BYTES: usize = 1 << 20;
const SHOWN_CHARS: usize = 80;
const ALWAYS_SHOWN: u64 = 5;

/// What is wrong with a row.
#[derive(Debug, Serialize)]
pub struct Fault {
    pub field: Option<String>,
    pub value: Option<String>,
    pub reason: String,
    #[serde(skip)]
    pub can_skip: bool,
}

impl Fault {
    pub fn of_row(reason: String) -> Box<Fault> {
        Box::new(Fault { field: None, value: None, reason, can_skip: true })
    }
}

#[derive(Debug, Serialize)]
pub struct BadRow<'a> {
    file: &'a str,
    line: u64,
    #[serde(flatten)]
    fault: Fault,
    row: String,
}

impl<'a> BadRow<'a> {
    pub fn new(file: &'a str, line: u64, fault: Fault, row: &[u8]) -> Self {
        let row = String::from_utf8_lossy(&row[..row.len().min(KEPT_BYTES)]);
        BadRow { file, line, fault, row: row.trim_end_matches(['\r', '\n']).to_owned() }
    }
}

impl fmt::Display for BadRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)?;
        if let Some(field) = &self.fault.field {
            write!(f, ", field `{field}`")?;
        }
        if let Some(value) = &self.fault.value {
            write!(f, ", value {:?}", shorten(value, SHOWN_CHARS))?;
        }
        write!(f, ": {}", self.fault.reason)
    }
}

#[derive(Debug)]
pub struct Rejects {
    /// Where bad rows go. Without it, the first one is an error.
    path: Option<PathBuf>,
    file: Option<BufWriter<File>>,
    unsaved: u64,
    total: u64,
}

impl Rejects {
    pub fn new(path: Option<PathBuf>) -> Self {
        Rejects { path, file: None, unsaved: 0, total: 0 }
    }

    pub fn add(&mut self, bad: &BadRow<'_>) -> Result<()> {
        if !bad.fault.can_skip {
            return Err(Failure::input(bad.to_string()));
        }
        if self.path.is_none() {
            return Err(Failure::input(format!("{bad}\nMend the row, or set bad rows aside with --on-error skip.")));
        }
        self.total += 1;
        self.unsaved += 1;
        if self.total <= ALWAYS_SHOWN {
            messages::warn(format_args!("skipped {bad}"));
        } else if self.total == 10_u64.pow(self.total.ilog10()) {
            messages::warn(format_args!("skipped {} rows so far, the last at {bad}", self.total));
        }
        self.with_file(|file| {
            serde_json::to_writer(&mut *file, bad)?;
            file.write_all(b"\n")
        })
    }

    /// Makes the rows durable, before the position that passes them is. Gives how many are new.
    pub fn save(&mut self) -> Result<u64> {
        if self.unsaved > 0 {
            // The path may be a device or a pipe, which cannot be synced.
            self.with_file(|file| {
                file.flush()?;
                if file.get_ref().metadata()?.is_file() { file.get_ref().sync_data() } else { Ok(()) }
            })?;
        }
        Ok(std::mem::take(&mut self.unsaved))
    }

    fn with_file(&mut self, work: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let done = match &mut self.file {
            Some(file) => work(file),
            None => (OpenOptions::new().create(true).append(true).open(path))
                .and_then(|file| work(self.file.insert(BufWriter::new(file)))),
        };
        done.map_err(|error| Failure::new(Status::Store, format!("cannot write to {}: {error}", path.display())))
    }
}
