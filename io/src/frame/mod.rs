//! From bytes to rows of cells.
//!
//! `unpack` undoes compression and `text` the encoding. A `window` buffers what comes of that, `format` and
//! `layout` tell what it holds, and `rows` cuts it with `csv`, `json`, `log` or `zeek`.

mod compression;
mod csv;
mod digest;
mod format;
mod header;
mod json;
mod layout;
mod log;
mod names;
mod row;
mod rows;
mod text;
mod unpack;
mod window;
mod wrapper;
mod zeek;

pub use digest::Digest;
pub use names::{LINE, Wanted, nearest, simplify};
pub use row::{Cell, Row, Spelling};
pub use rows::{MAX_ROW, Mark, Next, Rows, TAIL};
pub use text::{NOT_UTF8, decode, decode_file};
pub use window::Window;
