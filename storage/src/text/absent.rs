//! Without the `text` feature no shard is read or written, and a search reads every row.

use super::Proposals;
use crate::Result;
use crate::block::Block;
use crate::catalog::Catalog;
use crate::log::Log;
use crate::model::words::Terms;
use crate::options::Effort;

pub(crate) fn propose(_: &Log, _: u64, _: &[Block], _: &[(usize, Terms)]) -> Result<Proposals> {
    Ok(Proposals::default())
}

pub(crate) fn after_commit(_: &Log, _: &Catalog, _: &Catalog) {}

pub(crate) fn tidy(_: &Log, _: Effort) -> Result<()> {
    Ok(())
}

pub(crate) fn damage(_: &Log) -> Result<Vec<String>> {
    Ok(Vec::new())
}
