//! Appending: rows become columns as they are given, and reach the log in one commit.

mod cell;
mod checks;
mod columns;
mod dating;
mod ledger;
mod nested;
mod rows;
mod table;
mod target;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use checks::bad_row;
pub use columns::Columns;
use dating::Dating;
pub(crate) use rows::{Intent, to_batch};
use serde::Serialize;
pub use table::{LookupTable, TableChange};
pub use target::Target;
use whilst_storage::Append;
use whilst_storage::model::{Batch, Ints, Packed, TypeDef, select};

use crate::{Error, Result, Store, Timestamp};

impl Store {
    /// Appends rows of one type, all or none. They are durable when this returns. See [`Write::rows`].
    ///
    /// # Errors
    /// Those of [`Write::rows`] and [`Write::commit`].
    pub fn append<T: Serialize>(
        &self,
        target: impl Into<Target>,
        rows: impl IntoIterator<Item = T>,
    ) -> Result<Receipt> {
        let mut write = self.write();
        write.rows(target, rows)?;
        write.commit()
    }

    /// Begins a write of several parts.
    pub fn write(&self) -> Write {
        Write {
            store: self.clone(),
            tables: Vec::new(),
            parts: Vec::new(),
            rows: 0,
            advances: Vec::new(),
            positions: Vec::new(),
        }
    }
}

/// What a commit did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    /// The sequence numbers that its rows were given.
    pub seqs: Range<u64>,
    /// What each call of [`Write::table`] came to.
    pub tables: Vec<TableChange>,
}

/// Rows, an advance and input positions that are committed together or not at all.
///
/// It only buffers, and holds no lock until [`commit`](Write::commit). A call that fails adds nothing, and the
/// [`Error`] names the first bad row and its field.
///
/// ```
/// use whilst::{Columns, ErrorKind, Rules, Store};
///
/// let store = Store::temporary()?;
/// store.declare(&Rules::compile("declare Tick @role(event) @timestamp(ts)  ts : long  price : double  end")?)?;
/// let send = || {
///     let mut write = store.write();
///     write.columns("Tick", Columns::new().i64("ts", &[1000, 2000]).f64("price", &[9.5, 9.75]))?;
///     write.position("feed", None, b"offset 2");
///     write.commit()
/// };
/// send()?;
/// // The position has moved, so a second try stores nothing.
/// assert_eq!(send().unwrap_err().kind(), ErrorKind::Conflict);
/// assert_eq!(store.events().count()?, 2);
/// # Ok::<(), whilst::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is stored until `commit`"]
pub struct Write {
    store: Store,
    tables: Vec<table::Version>,
    parts: Vec<Append>,
    rows: usize,
    advances: Vec<Advance>,
    positions: Vec<Position>,
}

#[derive(Debug)]
struct Advance {
    to: Timestamp,
    forced: bool,
}

#[derive(Debug)]
struct Position {
    name: String,
    expected: Option<Vec<u8>>,
    next: Vec<u8>,
}

impl Write {
    /// Adds rows of a declared type. Each is a struct or a map whose keys are names of its fields.
    ///
    /// A field that is left out is null, and a key that names no field is an error, but for the `@type`, `@seq` and
    /// `@stream` of a [`Record`](crate::Record), which are skipped: the target says where rows go. A `Date`
    /// takes a [`Timestamp`], RFC 3339 text, or a number of its `@unit` (milliseconds without one) since the epoch.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an unknown type, and
    /// [`InvalidEvent`](crate::ErrorKind::InvalidEvent) for a bad row. Then none of the rows is added.
    pub fn rows<T: Serialize>(&mut self, target: impl Into<Target>, rows: impl IntoIterator<Item = T>) -> Result<()> {
        self.add(target.into(), |def| to_batch(def, rows, Intent::Add))
    }

    /// Deletes facts of a type with a `@key`. Each of `keys` is a row that has the `@key` fields and, for a dated fact,
    /// the `@timestamp` from which it is gone. Its other fields are not stored.
    ///
    /// A deletion is a row of the log, and does nothing if no fact has its key. [`rows`](Write::rows) takes a row with
    /// `"@deleted": true` for one too.
    ///
    /// ```
    /// use serde_json::json;
    /// use whilst::{Rules, Store};
    ///
    /// let store = Store::temporary()?;
    /// let rules = Rules::compile("declare Allowed  ip : String @key  end  query All Allowed() end")?;
    /// store.declare(&rules)?;
    /// store.append("Allowed", [json!({"ip": "192.0.2.1"}), json!({"ip": "192.0.2.2"})])?;
    /// let mut write = store.write();
    /// write.delete("Allowed", [json!({"ip": "192.0.2.1"})])?;
    /// write.commit()?;
    /// assert_eq!(store.query(&rules, "All").run()?.count(), 1);
    /// # Ok::<(), whilst::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`rows`](Write::rows). The type must be of facts with a `@key`.
    pub fn delete<T: Serialize>(&mut self, target: impl Into<Target>, keys: impl IntoIterator<Item = T>) -> Result<()> {
        self.add(target.into(), |def| to_batch(def, keys, Intent::Delete))
    }

    /// Makes the facts that came from a table's source those that it has now, before this write's other rows.
    ///
    /// # Errors
    /// As [`rows`](Write::rows), and [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless the type is of facts
    /// with a `@key` and no `@timestamp`.
    pub fn table(&mut self, target: impl Into<Target>, table: LookupTable) -> Result<()> {
        let target = target.into();
        self.tables.push(table.checked(self.type_of(&target)?, target)?);
        Ok(())
    }

    /// Adds rows of a declared type from its columns. This is the fastest way in.
    ///
    /// # Errors
    /// As [`rows`](Write::rows), and [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the columns differ in
    /// length.
    pub fn columns(&mut self, target: impl Into<Target>, columns: Columns) -> Result<()> {
        self.add(target.into(), |def| columns.into_batch(def))
    }

    /// Mixes the rows added so far, which would otherwise be numbered one call after another.
    ///
    /// Each successful call of [`rows`](Write::rows), [`delete`](Write::delete) or [`columns`](Write::columns) is a part,
    /// counted from 0. `order` names, for each place in the log in turn, the part whose next row goes there.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `order` names each part once for each of its rows.
    pub fn interleave(&mut self, order: &[u32]) -> Result<()> {
        let mismatch = || Error::argument("the order must name each part once for each of its rows");
        let mut places: Vec<Vec<u32>> = self.parts.iter().map(|part| Vec::with_capacity(part.batch.len())).collect();
        if let [ones, others] = &mut places[..] {
            // Two inputs often take turns row by row, and a pass for each is then quicker.
            for (part, places) in [(0, ones), (1, others)] {
                select(order, 0, places, |named| named == part);
            }
        } else {
            for (place, &part) in order.iter().enumerate() {
                places.get_mut(part as usize).ok_or_else(mismatch)?.push(place as u32);
            }
        }
        let is_whole = |(part, places): (&Append, &Vec<u32>)| part.batch.len() == places.len();
        if order.len() != self.rows || self.rows > u32::MAX as usize || !self.parts.iter().zip(&places).all(is_whole) {
            return Err(mismatch());
        }
        for (part, places) in self.parts.iter_mut().zip(places) {
            part.batch.seq = Ints { base: 0, scale: 1, packed: Packed::U32(places.into()) };
        }
        Ok(())
    }

    /// Records, after this write's rows, that every event that enters before `to` has been appended. Matches that wait
    /// for an earlier deadline can then fire.
    ///
    /// An advance cannot be taken back, so the commit fails if `to` is past the machine clock.
    pub fn advance(&mut self, to: Timestamp) {
        self.advances.push(Advance { to, forced: false });
    }

    /// As [`advance`](Write::advance), even past the machine clock.
    pub fn force_advance(&mut self, to: Timestamp) {
        self.advances.push(Advance { to, forced: true });
    }

    /// Moves a named position in a source of yours, such as an offset in a queue, together with the rows that were read
    /// from it. The commit fails with [`ErrorKind::Conflict`](crate::ErrorKind::Conflict) unless the stored position is
    /// `expected`, so rows are stored once however often a commit is tried. The command line keeps its own positions
    /// under names that begin with `file:`.
    pub fn position(&mut self, name: &str, expected: Option<&[u8]>, next: &[u8]) {
        let (name, expected) = (name.to_owned(), expected.map(<[u8]>::to_vec));
        self.positions.push(Position { name, expected, next: next.to_vec() });
    }

    /// Stores everything, durably.
    ///
    /// # Errors
    /// [`Conflict`](crate::ErrorKind::Conflict) if a position is not as expected or a type no longer fits its rows, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an advance past the machine clock. After
    /// [`Io`](crate::ErrorKind::Io) the commit may have landed, and after any other error nothing has.
    pub fn commit(mut self) -> Result<Receipt> {
        let log = &self.store.log;
        for Advance { to, forced } in &self.advances {
            if to.in_range()?.0 > log.now() && !forced {
                let message = format!("{to} is past the machine clock, and an advance cannot be taken back");
                return Err(Error::argument(message));
            }
        }
        self.parts.retain(|part| !part.batch.is_empty());
        let committed = log.write(|txn| {
            for Position { name, expected, next } in &self.positions {
                txn.set_position(name.as_bytes(), expected.as_deref(), Some(next))?;
            }
            for part in &self.parts {
                txn.type_def(&part.def.name).map_or(Ok(()), |stored| checks::check_unchanged(part, &stored))?;
            }
            let first = txn.end().seq + 1;
            let has_facts = !self.tables.is_empty() || self.parts.iter().any(|part| part.def.is_undated());
            let dating = has_facts.then(|| Dating::open(log)).transpose()?;
            let tables = ledger::apply(log, txn, &self.tables)?;
            if let Some(dating) = dating.as_ref().filter(|_| txn.end().seq >= first) {
                self.tables.iter().try_for_each(|table| dating.date(txn, table, first))?;
            }
            if !self.parts.is_empty() {
                let first = txn.append(&self.parts)?;
                dating.map(|dating| dating.date_among(txn, &self.parts, first)).transpose()?;
            }
            if let Some(to) = self.advances.iter().map(|advance| advance.to).max() {
                txn.advance(to.0)?;
            }
            Ok(Receipt { seqs: first..txn.end().seq + 1, tables })
        });
        self.store.commits.announce();
        committed
    }

    fn type_of(&self, target: &Target) -> Result<Arc<TypeDef>> {
        target.check()?;
        let snapshot = self.store.log.snapshot()?;
        let unknown = || Error::unknown_type(&target.type_name, &snapshot.types());
        snapshot.type_def(&target.type_name).ok_or_else(unknown)
    }

    fn add(&mut self, target: Target, build: impl FnOnce(&TypeDef) -> Result<Batch>) -> Result<()> {
        let def = self.type_of(&target)?;
        let mut batch = build(&def)?;
        batch.seq = Ints::counting(self.rows as i64, batch.len());
        self.rows += batch.len();
        self.parts.push(Append { def, stream: target.stream, batch });
        Ok(())
    }
}
