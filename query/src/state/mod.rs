//! The containers that operators keep their state in. They know nothing of rules.

mod held;
mod ring;
mod time_queue;
mod words;

pub(crate) use held::held;
pub use held::{Bytes, Held, Inspector};
pub use ring::{Chain, Cursor, Needed, Ring, RowNumber, mix};
pub use time_queue::TimeQueue;
pub use words::{Words, key_of};
