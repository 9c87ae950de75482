//! Bad rows, and what becomes of them.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use crate::decode::Fault;
use crate::error::{BadRow, Error, ErrorKind, Result};
use crate::frame::Rows;
use crate::notice::Notices;
use crate::options::{Options, Setting};
use crate::source::Input;

/// How much of a bad row is kept.
const KEPT_BYTES: usize = 1 << 20;
const ALWAYS_SHOWN: u64 = 5;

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

    /// Sets the present row aside, or fails with it.
    pub fn add(
        &mut self,
        input: &Input,
        rows: &Rows,
        fault: Fault,
        options: &Options,
        notices: &Notices,
    ) -> Result<()> {
        let (Fault { field, value, reason, can_skip }, row) = (fault, rows.row().bytes);
        let row = String::from_utf8_lossy(&row[..row.len().min(KEPT_BYTES)]).trim_end_matches(['\r', '\n']).to_owned();
        let bad = BadRow { file: input.label(), line: rows.start().lines + 1, field, value, reason, row };
        if !can_skip {
            return Err(Error::of_row(bad, ""));
        }
        if self.path.is_none() {
            let setting = options.name_of(Setting::SkipBadRows);
            return Err(Error::of_row(bad, &format!("\nMend the row, or set bad rows aside with {setting}.")));
        }
        self.total += 1;
        self.unsaved += 1;
        if self.total <= ALWAYS_SHOWN {
            notices.warn(format!("skipped {bad}"));
        } else if self.total == 10_u64.pow(self.total.ilog10()) {
            notices.warn(format!("skipped {} rows so far, the last at {bad}", self.total));
        }
        self.with_file(|file| {
            serde_json::to_writer(&mut *file, &bad)?;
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
        done.map_err(|error| Error::io(ErrorKind::Rejects, format!("cannot write to {}", path.display()), error))
    }
}
