//! A snapshot's rows on their way into the store, which knows a file by its path.

use std::fs;
use std::path::{self, Component, Path, PathBuf};

use whilst::{ErrorKind, LookupTable, Store, TableChange, Target, Timestamp, Write};

use crate::decode::Part;
use crate::error::Result;

const PREFIX: &str = "file:";

/// All that a file has of one type on one stream.
#[derive(Debug)]
pub struct Table {
    pub part: Part,
    pub path: PathBuf,
    /// It replaces another file that was last read under this name.
    pub name: Option<String>,
    /// Whether rows may be missing, which are then not deleted.
    pub is_partial: bool,
    pub again: bool,
    /// The other inputs may have rows from before then that are not stored yet.
    pub saved: Option<Timestamp>,
    /// What came of it, once it is committed.
    pub change: TableChange,
}

/// In one commit. It can be made again, and then writes nothing. False if another source has meanwhile taken a table that
/// was to be replaced.
pub fn commit(tables: &mut [Table], store: &Store) -> Result<bool> {
    if tables.is_empty() {
        return Ok(true);
    }
    let (mut write, mut replaces) = (store.write(), false);
    for table in tables.iter_mut() {
        replaces |= table.add_to(&mut write, store)?;
    }
    let receipt = match write.commit() {
        Err(error) if replaces && error.kind() == ErrorKind::Conflict => return Ok(false),
        other => other?,
    };
    tables.iter_mut().zip(receipt.tables).for_each(|(table, change)| table.change = change);
    Ok(true)
}

impl Table {
    /// The path counts from the store's folder, so that the two can be moved together. True if it replaces a table.
    fn add_to(&mut self, write: &mut Write, store: &Store) -> Result<bool> {
        let target = Target::new(&self.part.type_name).stream(&self.part.stream);
        let (folder, absolute, real) = (plain(store.path()), plain(&self.path), fs::canonicalize(&self.path).ok());
        let own = format!("{PREFIX}{}", relative(&absolute, &folder).display());
        let (mut aliases, mut gone, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        let name = self.name.as_deref().map(str::as_bytes);
        let whole = absolute.display().to_string().into_bytes();
        for source in store.table_sources(target.clone())? {
            let Some(path) = source.strip_prefix(PREFIX) else { continue };
            match fs::canonicalize(plain(&folder.join(path))) {
                _ if source == own => aliases.insert(0, source),
                // The store has moved without it.
                _ if store.position(&last_seen(&source))?.as_ref() == Some(&whole) => aliases.push(source),
                Ok(other) if Some(&other) == real.as_ref() => aliases.push(source),
                _ if name.is_some() && store.position(&last_name(&source))?.as_deref() == name => replaced.push(source),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => gone.push(source),
                _ => {}
            }
        }
        let source = aliases.first().unwrap_or(&own);
        remember(store, &last_seen(source), &whole)?;
        remember(store, &last_name(source), name.unwrap_or_default())?;
        let table = LookupTable::new(source, self.part.take_columns());
        let table = gone.iter().chain(aliases.iter().skip(1)).fold(table, |table, former| table.succeeding(former));
        let table = replaced.iter().fold(table, |table, former| table.replacing(former));
        let table = self.saved.into_iter().fold(table, LookupTable::changed_at);
        for former in &replaced {
            write.position(&last_name(former), name, name.filter(|_| self.is_partial).unwrap_or_default());
        }
        write.table(target, table.partial(self.is_partial).overriding(self.again))?;
        Ok(!replaced.is_empty())
    }
}

/// The name of the position that has the absolute path of a source.
fn last_seen(source: &str) -> String {
    format!("table-at:{source}")
}

/// The name of the position that has the name under which a source was read.
fn last_name(source: &str) -> String {
    format!("table-name:{source}")
}

/// In a commit by itself, so that a race with another process costs no table.
fn remember(store: &Store, position: &str, value: &[u8]) -> Result<()> {
    let old = store.position(position)?;
    if old.as_deref().unwrap_or_default() != value {
        let mut write = store.write();
        write.position(position, old.as_deref(), value);
        write.commit().ok();
    }
    Ok(())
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
