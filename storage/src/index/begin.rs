//! Beginning a transaction.

use super::{Index, Tx};
use crate::Result;
use crate::disk::Folder;
use crate::options::Options;

impl Index {
    pub fn create(store: &Folder, options: &Options, fill: impl FnOnce(&mut Tx<'_>) -> Result<()>) -> Result<()> {
        Index::build(store, options, |draft| {
            let mut tx = Tx::writing(draft)?;
            tx.create_tables()?;
            fill(&mut tx)?;
            tx.commit()
        })
    }

    pub fn read(&self) -> Result<Tx<'_>> {
        Tx::reading(self)?.read_head()
    }

    pub fn write(&self) -> Result<Tx<'_>> {
        self.check_identity()?;
        Tx::writing(self)?.read_head()
    }
}
