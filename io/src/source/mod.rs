//! Where bytes come from: files and pipes.

mod contract;
mod file;
mod handle;
mod input;
mod listing;
mod pipe;
mod saving;

pub use contract::{Origin, Source};
pub use file::{DiskFile, Until};
pub use handle::{FileId, Handle, Reading, Stamp, nanos};
pub use input::Input;
pub use saving::{Save, Saves, changed_at, has_writer};
