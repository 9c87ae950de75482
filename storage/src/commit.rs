//! A commit: a write transaction, and then the text index's catching up with it.

use crate::log::Log;
use crate::write::Txn;
use crate::{Error, Result, text};

impl Log {
    /// One atomic and durable commit, or no I/O if `body` changes nothing. An `Err` aborts it, and `body` must pass on
    /// every error that a [`Txn`] gives it.
    pub fn write<T, E: From<Error>>(&self, body: impl FnOnce(&mut Txn<'_>) -> Result<T, E>) -> Result<T, E> {
        let (result, [before, after]) = Txn::begin(self)?.run(body)?;
        text::after_commit(self, &before, &after);
        Ok(result)
    }
}
