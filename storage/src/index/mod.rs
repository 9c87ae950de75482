//! The redb file: the store's only commit point.
//!
//! redb's ordinary reads verify nothing and can panic on damage. So the file is verified whenever it is opened, which
//! is cheap because it is small; each value has a checksum of its own; and a panic inside redb becomes an error.

mod begin;
pub(crate) mod blocks;
mod catalog;
mod file;
#[cfg(test)]
mod tests;
mod tx;

pub(crate) use file::{FILE, Index};
pub(crate) use tx::{Table, Tx};
