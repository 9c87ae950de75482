//! Comparing what a rerun gives with the matches that stand, one instant at a time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use whilst_query::Firing;
use whilst_query::program::Program;
use whilst_storage::{Entries, Entry, List, Snapshot};

use super::matches::{Editions, Heading, Kind, Names, damaged};
use super::reach::Reign;
use super::state::State;
use crate::Result;

/// What has to be told. Each has the names of its edition.
#[derive(Default)]
pub(super) struct Mends {
    /// With the id of the match.
    pub lost: Vec<(Arc<Names>, u64, Firing)>,
    /// With the id of the match that it replaces.
    pub gained: Vec<(Arc<Names>, Option<u64>, Firing)>,
    pub bytes: usize,
}

impl Mends {
    pub fn len(&self) -> usize {
        self.lost.len() + self.gained.len()
    }
}

/// The instants at which one rule's matches are compared.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub from: i64,
    pub to: i64,
    /// A filter's match stays true when retention removes its event.
    pub may_lose: bool,
}

pub(super) struct Comparison {
    reign: Arc<Reign>,
    editions: Editions,
    /// By a rule's place in the edition.
    windows: Vec<Option<Window>>,
    /// By instant, and then by id.
    stored: Entries,
    next_stored: Option<Entry>,
    /// By instant, each with its rule's place.
    fresh: VecDeque<(usize, Firing)>,
    scratch: Vec<u8>,
}

impl Comparison {
    pub fn open(snapshot: &Snapshot, reign: &Arc<Reign>, windows: Vec<Option<Window>>) -> Result<Comparison> {
        let all = || windows.iter().flatten();
        let instants =
            all().map(|it| it.from).min().unwrap_or(i64::MAX)..=all().map(|it| it.to).max().unwrap_or(i64::MAX);
        let mut stored = snapshot.entries_marked(&reign.names.monitor, List::Matches, instants)?;
        let next_stored = stored.next().transpose()?;
        Ok(Comparison {
            reign: Arc::clone(reign),
            editions: Editions::new(snapshot.clone(), &reign.names.monitor, Some(&reign.names)),
            windows,
            stored,
            next_stored,
            fresh: VecDeque::new(),
            scratch: Vec::new(),
        })
    }

    fn window(&self, rule: usize, at: i64) -> Option<Window> {
        self.windows.get(rule).copied().flatten().filter(|window| (window.from..=window.to).contains(&at))
    }

    /// Takes the rerun's next firing.
    pub fn push(&mut self, state: &State, firing: Firing) {
        let rule = self.reign.names.place(&firing.rule);
        if self.window(rule, firing.at.as_nanos()).is_some() && self.reign.planned.edition.reports(state, &firing) {
            self.fresh.push_back((rule, firing));
        }
    }

    /// Compares the next instant, if there is one up to `last`. The rerun has given all of that.
    pub fn compare_next(&mut self, last: i64, mends: &mut Mends) -> Result<bool> {
        let fresh = self.fresh.front().map(|(_, firing)| firing.at.as_nanos());
        let Some(at) =
            fresh.into_iter().chain(self.next_stored.as_ref().map(|it| it.mark)).min().filter(|&at| at <= last)
        else {
            return Ok(false);
        };
        let (standing, names) = (self.standing_at(at)?, Arc::clone(&self.reign.names));
        let (mut agreed, mut gained) = (0, Vec::new());
        let mut others = None::<HashMap<(usize, &[u8]), VecDeque<usize>>>;
        let count = self.fresh.iter().take_while(|(_, firing)| firing.at.as_nanos() == at).count();
        for (rule, firing) in self.fresh.drain(..count) {
            self.scratch.clear();
            self.scratch = names.add_content(&firing, std::mem::take(&mut self.scratch));
            // Nearly always the same matches come in the same order.
            if others.is_none() && standing.get(agreed).is_some_and(|it| it.key() == (rule, &self.scratch[..])) {
                agreed += 1;
                continue;
            }
            let others = others.get_or_insert_with(|| {
                let mut by_key = HashMap::<_, VecDeque<_>>::new();
                (agreed..standing.len()).for_each(|it| by_key.entry(standing[it].key()).or_default().push_back(it));
                by_key
            });
            let like = others.get_key_value(&(rule, &self.scratch[..])).map(|(_, places)| places.front().copied());
            match like.flatten() {
                Some(place) => drop(others.get_mut(&standing[place].key()).and_then(VecDeque::pop_front)),
                None => gained.push(firing),
            }
        }
        let mut left =
            others.map_or_else(|| Vec::from_iter(agreed..standing.len()), |it| it.into_values().flatten().collect());
        left.retain(|&place| standing[place].may_lose || !gained.is_empty());
        left.sort_unstable();
        let decode = |it: &Standing| {
            let firing = it.names.decode(&it.entry)?.found().firing.clone();
            Ok(((Arc::clone(&it.names), it.entry.id), firing, it.may_lose))
        };
        let mut lost = left.into_iter().map(|place| decode(&standing[place])).collect::<Result<Vec<_>>>()?;
        if !gained.is_empty() && !lost.is_empty() {
            // A match stays as it is if only its types have changed.
            let (mut alike, likeness) =
                (HashMap::<_, Vec<_>>::new(), |it: &Firing| (it.rule.clone(), names.likeness(it)));
            lost.iter_mut()
                .rev()
                .for_each(|(_, firing, is_lost)| alike.entry(likeness(firing)).or_default().push(is_lost));
            gained
                .retain(|it| alike.get_mut(&likeness(it)).and_then(Vec::pop).map(|is_lost| *is_lost = false).is_none());
        }
        let lost = lost.into_iter().filter_map(|((names, id), firing, is_lost)| is_lost.then_some((names, id, firing)));
        self.tell(lost.collect(), gained, mends);
        Ok(true)
    }

    fn standing_at(&mut self, at: i64) -> Result<Vec<Standing>> {
        let (mut standing, mut retracted) = (Vec::new(), Vec::new());
        while let Some(entry) = self.next_stored.take_if(|entry| entry.mark == at) {
            self.next_stored = self.stored.next().transpose()?;
            let (Heading { edition, rule, kind }, content) =
                Heading::of(&entry).ok_or_else(|| damaged(&entry, &self.reign.names.monitor))?;
            let content = entry.bytes.len() - content.len();
            match (kind, self.window(rule, at).filter(|_| self.reign.editions().contains(&edition))) {
                (_, None) => {}
                (Kind::Lost { retracts, .. }, _) => retracted.push(retracts),
                (_, Some(Window { may_lose, .. })) => {
                    let names = Arc::clone(self.editions.names(edition)?);
                    standing.push(Standing { entry, names, rule, content, may_lose });
                }
            }
        }
        retracted.sort_unstable();
        standing.retain(|it| retracted.binary_search(&it.entry.id).is_err());
        Ok(standing)
    }

    /// Pairs each new match with a lost one that is about the same thing.
    fn tell(&self, lost: Vec<(Arc<Names>, u64, Firing)>, gained: Vec<Firing>, mends: &mut Mends) {
        let (names, program) = (&self.reign.names, self.reign.planned.rules.program());
        let (mut subjects, mut replaceable) = (HashMap::new(), HashMap::<_, VecDeque<u64>>::new());
        let mut about = |firing: &Firing| {
            let subject = subjects.entry(firing.rule.clone()).or_insert_with(|| subject(program, &firing.rule));
            let values = firing.values.iter().zip(&*subject).filter(|(_, is_subject)| **is_subject);
            let key = firing.episode.iter().flat_map(|episode| &episode.key);
            (firing.rule.clone(), firing.is_end(), names.key(values.map(|(value, _)| value).chain(key)))
        };
        for (own, id, firing) in lost {
            if !gained.is_empty() {
                replaceable.entry(about(&firing)).or_default().push_back(id);
            }
            mends.bytes += firing.bytes();
            mends.lost.push((own, id, firing));
        }
        for firing in gained {
            let replaced = if replaceable.is_empty() { None } else { replaceable.get_mut(&about(&firing)) };
            mends.bytes += firing.bytes();
            mends.gained.push((Arc::clone(names), replaced.and_then(VecDeque::pop_front), firing));
        }
    }
}

fn subject(program: &Program, name: &str) -> Vec<bool> {
    let rule = program.rules.iter().find(|rule| &*rule.name == name);
    rule.map(|rule| rule.subject(|type_id| program.types[type_id].def.is_event())).unwrap_or_default()
}

struct Standing {
    entry: Entry,
    names: Arc<Names>,
    rule: usize,
    /// Where that begins in the entry.
    content: usize,
    may_lose: bool,
}

impl Standing {
    fn key(&self) -> (usize, &[u8]) {
        (self.rule, &self.entry.bytes[self.content..])
    }
}
