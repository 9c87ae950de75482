//! A snapshot's rows on their way into the store, which knows a file by its path.

use std::fs;
use std::path::{self, Component, Path, PathBuf};

use whilst::{LookupTable, Store, TableChange, Target, Timestamp, Write};

use crate::decode::Part;
use crate::error::Result;

const PREFIX: &str = "file:";

/// All that a file has of one type on one stream.
#[derive(Debug)]
pub struct Table {
    pub part: Part,
    pub path: PathBuf,
    /// Whether rows may be missing, which are then not deleted.
    pub is_partial: bool,
    pub again: bool,
    /// The other inputs may have rows from before then that are not stored yet.
    pub saved: Option<Timestamp>,
    /// What came of it, once it is committed.
    pub change: TableChange,
}

/// In one commit. It can be made again, and then writes nothing.
pub fn commit(tables: &mut [Table], store: &Store) -> Result<()> {
    if !tables.is_empty() {
        let mut write = store.write();
        tables.iter_mut().try_for_each(|table| table.add_to(&mut write, store))?;
        tables.iter_mut().zip(write.commit()?.tables).for_each(|(table, change)| table.change = change);
    }
    Ok(())
}

impl Table {
    /// The path counts from the store's folder, so that the two can be moved together.
    fn add_to(&mut self, write: &mut Write, store: &Store) -> Result<()> {
        let target = Target::new(&self.part.type_name).stream(&self.part.stream);
        let (folder, real) = (plain(store.path()), fs::canonicalize(&self.path).ok());
        let own = format!("{PREFIX}{}", relative(&plain(&self.path), &folder).display());
        let (mut aliases, mut gone) = (Vec::new(), Vec::new());
        let whole = plain(&self.path).display().to_string().into_bytes();
        for source in store.table_sources(target.clone())? {
            let Some(path) = source.strip_prefix(PREFIX) else { continue };
            match fs::canonicalize(plain(&folder.join(path))) {
                _ if source == own => aliases.insert(0, source),
                // The store has moved without it.
                _ if store.position(&last_seen(&source))?.as_ref() == Some(&whole) => aliases.push(source),
                Ok(other) if Some(&other) == real.as_ref() => aliases.push(source),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => gone.push(source),
                _ => {}
            }
        }
        let source = aliases.first().unwrap_or(&own);
        let seen = (last_seen(source), store.position(&last_seen(source))?);
        if seen.1.as_ref() != Some(&whole) {
            // By itself, so that a race with another process costs no table.
            let mut write = store.write();
            write.position(&seen.0, seen.1.as_deref(), &whole);
            write.commit().ok();
        }
        let table = LookupTable::new(source, self.part.take_columns());
        let table = gone.iter().chain(aliases.iter().skip(1)).fold(table, |table, former| table.succeeding(former));
        let table = self.saved.into_iter().fold(table, LookupTable::changed_at);
        Ok(write.table(target, table.partial(self.is_partial).overriding(self.again))?)
    }
}

/// The name of the position that has the absolute path of a source.
fn last_seen(source: &str) -> String {
    format!("table-at:{source}")
}

/// Absolute, and without `..`. Links are kept, since a deployment may point one at each new version.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    folder.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}
