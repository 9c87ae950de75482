//! Files that were put into a followed folder whole, and whose last line has no end.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::old_files::is_compressed;
use super::watch::SETTLED;
use crate::frame::Window;
use crate::options::Options;
use crate::source::{DiskFile, Handle, Stamp, Until};

/// A writer that buffers its output may leave half a line for some time.
const PATIENCE: Duration = Duration::from_secs(60);

/// Whether a file has been left alone for long enough that no more is expected of it.
pub fn is_left_alone(path: &Path, stamp: &Stamp) -> bool {
    stamp.age() >= if is_compressed(path) { SETTLED } else { PATIENCE }
}

/// Whether its last line is to count without an end. A compressed file that is cut short is still being written.
pub fn ends_unended(file: &Handle, options: &Options) -> bool {
    if !is_left_alone(&file.path, &file.reading().stamp) {
        return false;
    } else if !is_compressed(&file.path) {
        return file.ends_a_line().is_ok_and(|ends| !ends);
    }
    let mut window = Window::new(Box::new(DiskFile::new(file.anew(), Until::End, Arc::default())), options);
    while window.extend(window.end().saturating_sub(1)).unwrap_or(false) {}
    window.ended() && window.from(window.end().saturating_sub(1)) != b"\n"
}
