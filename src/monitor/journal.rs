//! Reading what a monitor has stored, beside it or without it.

use std::sync::Arc;

use whilst_query::{GroupPlan, Plan};
use whilst_storage::{List, Snapshot};

use super::edition::Edition;
use super::matches::{StoredChanges, retracted};
use super::recall::catch_up;
use super::recovery::{Recovery, Saved};
use super::{Change, LateEvent, State};
use crate::live::Driver;
use crate::{Match, Result, Store, Timestamp};

/// What a monitor has stored. See [`Store::journal`].
///
/// [`matches`](Journal::matches) and [`changes`](Journal::changes) read the store as it is at each call. The rest is as of when the journal was opened.
///
/// ```
/// # use serde_json::json;
/// # use whilst::{Rules, Store};
/// let rules = Rules::compile(
///     "declare Beat @role(event) @timestamp(ts)  ts : long  end
///      rule Silence when $last : Beat() not Beat( this after[1ms,5s] $last ) then end",
/// )?;
/// # let store = Store::temporary()?;
/// let mut monitor = store.monitor("pulse", &rules).open()?;
/// store.append("Beat", [0, 9000].map(|ts| json!({"ts": ts})))?;
/// while monitor.catch_up()?.is_some() {}
/// store.append("Beat", [json!({"ts": 1000})])?;
/// while monitor.catch_up()?.is_some() {}
///
/// // The silence until 5 s was retracted, and one until 6 s is current.
/// let journal = store.journal("pulse")?;
/// assert_eq!(journal.changes(0).count(), 3);
/// assert_eq!(journal.matches(0).next().unwrap()?.at().as_millis(), 6000);
/// assert_eq!(journal.pending()?[0].at().as_millis(), 14000);
/// assert_eq!(journal.late().next().unwrap()?.at().as_millis(), 1000);
/// # Ok::<(), whilst::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Journal {
    store: Store,
    pub(super) snapshot: Snapshot,
    pub(super) monitor: String,
    pub(super) state: State,
}

impl Store {
    /// What a monitor has stored so far. The monitor may be running, here or in another process.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such monitor.
    pub fn journal(&self, monitor: &str) -> Result<Journal> {
        Journal::open(self, self.log.snapshot()?, monitor)
    }

    /// The names of its monitors.
    ///
    /// # Errors
    /// [`Corrupt`](crate::ErrorKind::Corrupt) or [`Io`](crate::ErrorKind::Io) if the store cannot be read.
    pub fn monitors(&self) -> Result<Vec<String>> {
        Ok(self.log.snapshot()?.monitors().into_iter().map(|(name, _)| name.to_owned()).collect())
    }
}

impl Journal {
    pub(crate) fn open(store: &Store, snapshot: Snapshot, monitor: &str) -> Result<Journal> {
        Ok(Journal {
            store: store.clone(),
            state: State::of(&snapshot, monitor)?,
            monitor: monitor.to_owned(),
            snapshot,
        })
    }

    /// The text given to [`MonitorBuilder::label`](crate::MonitorBuilder::label).
    pub fn label(&self) -> Option<&str> {
        self.state.settings.label.as_deref()
    }

    /// The monitor's clock. While only the machine moves it, it is stored about every ten seconds.
    pub fn clock(&self) -> Option<Timestamp> {
        self.state.marks.clock()
    }

    /// The least id that [retention](Store::set_match_retention) has not removed.
    pub fn first_id(&self) -> u64 {
        self.snapshot.list(&self.monitor, List::Matches).first
    }

    /// The id of the last match or retraction, or 0 if there has been none.
    pub fn last_id(&self) -> u64 {
        self.snapshot.list(&self.monitor, List::Matches).last
    }

    /// The matches with an id above `after` that have not been retracted, in order of their ids.
    ///
    /// # Errors
    /// An item is [`NotFound`](crate::ErrorKind::NotFound) if the monitor has been dropped, or
    /// [`Corrupt`](crate::ErrorKind::Corrupt) if a stored line is damaged.
    pub fn matches(&self, after: u64) -> impl Iterator<Item = Result<Match>> + use<> {
        let standing = self.store.log.snapshot().map_err(Into::into).and_then(|snapshot| {
            let has_retracted = State::of(&snapshot, &self.monitor)?.corrections.retracted > 0;
            let gone =
                has_retracted.then(|| retracted(&snapshot, &self.monitor, after)).transpose()?.unwrap_or_default();
            let stands = move |change: Change| gone.binary_search(&change.id()).err().and(change.into_match());
            Ok(StoredChanges::after(snapshot, &self.monitor, after)?.filter_map(move |it| it.map(&stands).transpose()))
        });
        self.holding(standing)
    }

    /// Every match and retraction with an id above `after`, in order. Call it again with the last id to follow the monitor.
    ///
    /// # Errors
    /// An item is [`NotFound`](crate::ErrorKind::NotFound) if the monitor has been dropped, or
    /// [`Corrupt`](crate::ErrorKind::Corrupt) if a stored line is damaged.
    pub fn changes(&self, after: u64) -> impl Iterator<Item = Result<Change>> + use<> {
        let stored = self.store.log.snapshot().map_err(Into::into).and_then(|snapshot| {
            State::of(&snapshot, &self.monitor)?;
            StoredChanges::after(snapshot, &self.monitor, after)
        });
        self.holding(stored)
    }

    /// The events that came after the clock had passed them, in order of arrival. Only types and streams that the rules read
    /// are listed.
    ///
    /// # Errors
    /// An item is [`Corrupt`](crate::ErrorKind::Corrupt) if the stored list is damaged.
    pub fn late(&self) -> impl Iterator<Item = Result<LateEvent>> + use<> {
        let monitor = self.monitor.clone();
        let entries = self.snapshot.entries(&monitor, List::Late, 0).map_err(Into::into);
        self.holding(entries.map(|entries| entries.map(move |entry| LateEvent::decode(&monitor, &entry?))))
    }

    /// The matches that wait for a deadline, each with that deadline as its `at`.
    ///
    /// This takes as long as a restart of the monitor.
    ///
    /// # Errors
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules call functions written in Rust: then ask
    /// [`Monitor::pending`](crate::Monitor::pending).
    pub fn pending(&self) -> Result<Vec<Match>> {
        let (pending, edition) = (self.rebuilt(|_| true)?.pending(), self.edition()?);
        Ok(pending.into_iter().filter(|it| edition.reports(&self.state, it)).map(Match::new).collect())
    }

    /// The `@once` episodes that have fired and are not over, oldest first. Each is a match with an [episode](Match::episode), whose
    /// `at` is how far the monitor has got. Only the variables of the key have values.
    ///
    /// It takes as long as a restart of those rules.
    ///
    /// # Errors
    /// [`InvalidRule`](crate::ErrorKind::InvalidRule) if the rules call functions written in Rust: then ask
    /// [`Monitor::open_episodes`](crate::Monitor::open_episodes).
    pub fn open_episodes(&self) -> Result<Vec<Match>> {
        let open = self.rebuilt(|group| group.lookback().is_none())?.open_episodes();
        Ok(open.into_iter().map(Match::new).collect())
    }

    /// The rule groups that are wanted, as the monitor has them.
    fn rebuilt(&self, is_wanted: impl Fn(&GroupPlan) -> bool) -> Result<Driver> {
        let planned = self.edition()?.plan(self.snapshot.types(), None)?;
        let saved = Saved::read(&self.snapshot, &self.monitor, &self.state, || Some(&planned))?;
        catch_up(self.recovery(&planned.plan), &saved, is_wanted)
    }

    /// The time up to which the monitor has run rules that need a type: `i64::MAX` if it still does.
    pub(crate) fn needs_type_until(&self, type_name: &str) -> Result<Option<i64>> {
        let (mut edition, mut until) = (self.edition()?, i64::MAX);
        while !edition.needs(type_name, self.snapshot.types()) {
            let Some((id, since)) = edition.follows else { return Ok(None) };
            (edition, until) = (Edition::read(&self.snapshot, &self.monitor, id)?, since.time);
        }
        Ok(Some(until))
    }

    pub(super) fn edition(&self) -> Result<Edition> {
        Edition::read(&self.snapshot, &self.monitor, self.state.edition)
    }

    pub(super) fn recovery<'a>(&'a self, plan: &'a Arc<Plan>) -> Recovery<'a> {
        Recovery { snapshot: &self.snapshot, monitor: &self.monitor, state: &self.state, plan }
    }

    /// The items, or the failure to get them. It keeps a temporary store's files while it lives.
    fn holding<T, I: Iterator<Item = Result<T>>>(
        &self,
        items: Result<I>,
    ) -> impl Iterator<Item = Result<T>> + use<T, I> {
        let (items, failure) = items.map_or_else(|error| (None, Some(Err(error))), |items| (Some(items), None));
        let store = self.store.clone();
        items.into_iter().flatten().chain(failure).inspect(move |_| {
            let _held = &store;
        })
    }
}
