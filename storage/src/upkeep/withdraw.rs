//! Taking one row back out of the log.

use crate::Result;
use crate::block::{Block, Span, Summary, Unsealed, encode};
use crate::catalog::{Monitor, Owner, Series};
use crate::index::blocks::Search;
use crate::log::Log;
use crate::model::TypeDef;
use crate::write::Txn;

impl Log {
    /// Removes a row as if it had never been appended, unless a monitor `has_read` it. True if it is not in the log.
    ///
    /// Keyed facts without a date stay, since lookup tables refer to them.
    pub fn withdraw(&self, seq: u64, has_read: impl Fn(&str, &Monitor) -> bool) -> Result<bool> {
        self.write(|txn| {
            if txn.catalog.monitors.iter().any(|(name, monitor)| has_read(name, monitor)) {
                return Ok(false);
            }
            let owners: Vec<Owner> = txn.catalog.streams().map(|(owner, ..)| owner.clone()).collect();
            for owner in owners {
                let def = txn.catalog.def(&owner)?;
                if let Some(is_gone) = txn.with_series(&owner, |txn, series| self.remove(txn, series, &def, seq))? {
                    return Ok(is_gone);
                }
            }
            Ok(true)
        })
    }

    /// None if the series does not have the row.
    fn remove(&self, txn: &mut Txn<'_>, series: &mut Series, def: &TypeDef, seq: u64) -> Result<Option<bool>> {
        let spans = |summary: &Summary| (summary.seq.first..=summary.seq.last).contains(&seq);
        let before = seq.saturating_sub(1);
        let sealed = txn.tx.sealed(series, Search::After(before))?.into_iter().find(|block| spans(&block.summary));
        let tail = txn.tx.tail(series, before)?.into_iter().find(|block| spans(&block.summary));
        let block = match (&sealed, &tail) {
            (Some(block), _) => self.map(&[*block])?.swap_remove(0),
            (None, Some(block)) => self.unsealed(block),
            (None, None) => return Ok(None),
        };
        let Some(rest) = without(&block, def, seq)? else { return Ok(None) };
        if def.is_undated() && def.fields.iter().any(|field| field.key) {
            return Ok(Some(false));
        }
        if let Some(block) = &sealed {
            txn.remove_sealed(series, block)?;
            rest.iter().try_for_each(|rest| txn.add_sealed(series, def, rest))?;
        } else {
            txn.remove_unsealed(series, &block.summary)?;
            rest.iter().try_for_each(|rest| txn.add_unsealed(series, def, rest))?;
        }
        let sealed = txn.tx.sealed(series, Search::After(0))?.into_iter().map(|block| block.summary);
        let left = sealed.chain(txn.tx.tail(series, 0)?.into_iter().map(|block| block.summary));
        series.entries = left.map(|block| block.entry(def.arrives)).reduce(Span::with);
        Ok(Some(true))
    }
}

/// What is left of a block, if it has the row.
fn without(block: &Block, def: &TypeDef, seq: u64) -> Result<Option<Option<Unsealed>>> {
    let rows = block.read_whole(def)?;
    let seqs = rows.batch.seq.to_vec();
    let stay: Vec<u32> = (0..seqs.len() as u32).filter(|&row| seqs[row as usize] as u64 != seq).collect();
    if stay.len() == seqs.len() {
        return Ok(None);
    }
    Ok(Some((!stay.is_empty()).then(|| encode(&rows.take(&stay), def.arrives)).transpose()?))
}
