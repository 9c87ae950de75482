//! From bytes to rows of cells.
//!
//! `unpack` undoes compression and `text` the encoding. A `window` buffers what comes of that, `layout` tells its
//! format, and `rows` cuts it with `csv` or `json`.

mod csv;
mod json;
mod layout;
mod names;
mod row;
mod rows;
mod text;
mod unpack;
mod window;

pub use names::{LINE, Wanted, nearest, simplify};
pub use row::{Cell, Row, Spelling};
pub use rows::{MAX_ROW, Mark, Next, Rows, TAIL};
pub use text::{NOT_UTF8, decode_file};
pub use window::Window;
