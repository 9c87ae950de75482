//! The matches of a report: finding those that are asked for, counting them, and explaining as many as fit.

use std::collections::VecDeque;
use std::iter;

use foldhash::HashMap;
use whilst::{Match, Question};
use whilst_serve::page::{Listed, Timelines, fingerprint, has_key};

use super::histogram::Histogram;
use super::sample::{Opening, Sample};
use crate::failure::Result;

/// The bytes of the page for matches, for pending ones, and for timelines.
const ROOM: usize = 24 << 20;
const PENDING_ROOM: usize = 4 << 20;
const TIMELINE_ROOM: usize = 24 << 20;
/// So many timelines are made first, to see how many will fit.
const TRIED: usize = 200;

/// What `--key` lets through.
pub struct Selection<'k> {
    keys: &'k [(String, String)],
    /// By fingerprint, whether `why` finds each match for the keys. Several can look the same, and differ in a field that no
    /// variable holds. Only those are here of which one is found.
    found: HashMap<u64, VecDeque<bool>>,
}

impl<'k> Selection<'k> {
    /// The question has the keys.
    pub fn new(keys: &'k [(String, String)], question: Question) -> Result<Self> {
        let mut found = HashMap::<_, VecDeque<_>>::default();
        let (mut instant, mut passed) = (None, HashMap::<u64, usize>::default());
        let mut add = |it: Match, is_asked: bool| {
            if instant.replace(it.at()) != Some(it.at()) {
                passed = HashMap::default();
            }
            let fingerprint = fingerprint(&it);
            if is_asked {
                let earlier = iter::repeat_n(false, passed.remove(&fingerprint).unwrap_or(0));
                found.entry(fingerprint).or_default().extend(earlier.chain([true]));
            } else {
                *passed.entry(fingerprint).or_default() += 1;
            }
        };
        if !keys.is_empty() {
            question.select(&mut add)?.into_iter().for_each(|pending| add(pending, true));
        }
        Ok(Selection { keys, found })
    }

    fn takes(&mut self, found: &Match) -> bool {
        if self.keys.is_empty() {
            return true;
        }
        if let Some(is_asked) = self.found.get_mut(&fingerprint(found)).and_then(VecDeque::pop_front) {
            return is_asked;
        }
        // `why` finds no end of an episode, and nothing that a monitor's earlier rules gave.
        let is_beyond_why = found.id().is_some() || found.episode().is_some_and(|episode| episode.has_ended());
        is_beyond_why && self.keys.iter().all(|(name, value)| has_key(found, name, value))
    }
}

pub struct Listing<'k> {
    selection: Selection<'k>,
    opening: Opening,
    fired: Sample,
    waiting: Sample,
    pub histogram: Histogram,
    pub pending: u64,
}

impl<'k> Listing<'k> {
    pub fn new(selection: Selection<'k>, opening: Opening, limit: usize) -> Self {
        let (fired, waiting) = (Sample::new(opening, limit, ROOM), Sample::new(Opening::First, limit, PENDING_ROOM));
        Listing { selection, opening, fired, waiting, histogram: Histogram::default(), pending: 0 }
    }

    pub fn add(&mut self, found: Match) {
        if self.selection.takes(&found) {
            self.fired.offer(self.histogram.add(found.rule(), found.at()), found);
        }
    }

    pub fn add_pending(&mut self, found: Match) {
        if self.selection.takes(&found) {
            self.pending += 1;
            self.waiting.offer(self.histogram.rule(found.rule()), found);
        }
    }

    /// The list, in which each match has its distance from the opening.
    pub fn finish(self) -> (Histogram, Vec<(Listed, u64)>) {
        let fired = self.fired.finish();
        let chosen = fired.iter().position(|it| match self.opening {
            Opening::Id(id) => it.found.id() == Some(id),
            _ => it.offset == 0,
        });
        let all = fired.into_iter().map(|it| (it, false)).chain(self.waiting.finish().into_iter().map(|it| (it, true)));
        let listed = all.enumerate().map(|(place, (taken, is_pending))| {
            let listed = Listed { found: taken.found, is_pending, is_chosen: chosen == Some(place), timeline: None };
            (listed, taken.offset.unsigned_abs())
        });
        (self.histogram, listed.collect())
    }
}

/// Gives timelines to the matches that are nearest to the opening.
pub fn explain(question: &Question, listed: &mut [(Listed, u64)]) -> Result<()> {
    let mut nearest: Vec<usize> = (0..listed.len()).collect();
    nearest.sort_by_key(|&place| (!listed[place].0.is_chosen, listed[place].1));
    let bytes = explain_these(question, listed, &nearest[..TRIED.min(nearest.len())])?;
    let fitting = (TIMELINE_ROOM.saturating_mul(TRIED) / bytes.max(1)).min(nearest.len());
    if fitting > TRIED {
        explain_these(question, listed, &nearest[..fitting])?;
    }
    let mut bytes = 0;
    for place in nearest {
        let timeline = &mut listed[place].0.timeline;
        timeline.take_if(|_| bytes > TIMELINE_ROOM);
        bytes += timeline.as_ref().map_or(0, |it| it.size());
    }
    Ok(())
}

/// Gives the size of their timelines.
fn explain_these(question: &Question, listed: &mut [(Listed, u64)], places: &[usize]) -> Result<usize> {
    let mut places = places.to_vec();
    places.sort_unstable();
    let of_kind = |is_pending: bool| {
        let these = places.iter().map(|&place| &listed[place].0);
        Vec::from_iter(these.filter(|it| it.is_pending == is_pending).map(|it| it.found.clone()))
    };
    let mut timelines = Timelines::of(&question.clone().matches(of_kind(false)).pending(of_kind(true)).run()?);
    let explain = |place: usize| {
        let listed = &mut listed[place].0;
        listed.timeline = timelines.take(&listed.found, listed.is_pending);
        listed.timeline.as_ref().map_or(0, |it| it.size())
    };
    Ok(places.into_iter().map(explain).sum())
}
