//! How far before an instant a run must begin to be exact from that instant on.

use std::collections::BTreeSet;

use super::bound::{Bound, Point};
use super::outline::TOP;
use super::retention::Timing;
use super::setting::Mode;
use crate::program::{Slot, Timer};

/// Nanoseconds, or why there is no bound.
pub type Lookback = Result<i64, String>;

/// What becomes of `@once` and `@cooldown`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gates {
    Remembered,
    /// They are set from what was told, once the rule has warmed up.
    TakenOver,
}

/// For each branch, counting the rules that insert what it reads.
pub fn lookbacks(timings: &[Timing<'_>], gates: Gates) -> Vec<Lookback> {
    let patterns = timings.iter().flat_map(|timing| &timing.outline.branch.patterns);
    let read: BTreeSet<_> = patterns.map(|pattern| pattern.type_id).collect();
    // What a gate has passed in the past bears on the rules that read what its action does.
    let is_heard = |timing: &Timing<'_>| timing.outline.branch.touches().any(|(_, type_id)| read.contains(&type_id));
    let focus_moves = timings.iter().any(|timing| timing.outline.rule.moves_focus());
    let own = |timing: &Timing<'_>| {
        let rule = timing.outline.rule;
        let has_rivals = rule.grouping.activation_group.is_some() || (focus_moves && rule.minds_focus());
        let own = timing.lookback(if has_rivals || is_heard(timing) { Gates::Remembered } else { gates })?;
        match has_rivals && is_heard(timing) {
            true => Err("other rules of its group decide whether and when it acts".to_owned()),
            false => Ok(own),
        }
    };
    let own: Vec<Lookback> = timings.iter().map(own).collect();
    let inserts: Vec<Vec<_>> = timings.iter().map(|timing| timing.outline.branch.inserts().collect()).collect();
    let feeders = |timing: &Timing<'_>| -> Vec<usize> {
        let patterns = timing.outline.branch.patterns.iter().enumerate();
        let read: Vec<_> = patterns
            .filter(|(slot, _)| timing.outline.effect(*slot).inserted)
            .map(|(_, pattern)| (pattern.type_id, &*pattern.stream))
            .collect();
        let others = 0..if read.is_empty() { 0 } else { timings.len() };
        others.filter(|&other| inserts[other].iter().any(|made| read.contains(made))).collect()
    };
    let feeders: Vec<Vec<usize>> = timings.iter().map(feeders).collect();
    let mut total: Vec<Option<Lookback>> = vec![None; timings.len()];
    let is_ready = |total: &[Option<Lookback>], branch: usize| {
        total[branch].is_none() && feeders[branch].iter().all(|&feeder| total[feeder].is_some())
    };
    let mut settled_any = true;
    while std::mem::take(&mut settled_any) {
        for branch in 0..timings.len() {
            if is_ready(&total, branch) {
                let chain = feeders[branch]
                    .iter()
                    .filter_map(|&feeder| total[feeder].clone())
                    .try_fold(0, |most, next| next.map(|next| next.max(most)));
                total[branch] = Some(own[branch].clone().and_then(|own| Ok(own.saturating_add(chain?))));
                settled_any = true;
            }
        }
    }
    total.into_iter().map(|found| found.unwrap_or_else(|| Err("rules feed each other in a cycle".into()))).collect()
}

impl Timing<'_> {
    fn lookback(&self, gates: Gates) -> Lookback {
        let outline = &self.outline;
        let delay = match outline.rule.timer {
            None => 0,
            // A match that has held for longer has had its only tick, whenever it began.
            Some(Timer::Interval { delay, period: None }) if gates == Gates::TakenOver => delay.saturating_add(1),
            Some(_) => return Err("a timer counts from when its match began".into()),
        };
        if outline.setting.mode == Mode::Stream && outline.rule.awaits_focus() {
            return Err("a match can wait for the focus without end".into());
        }
        if outline.supports() {
            return Err("what `insertLogical` inserts lasts as long as its match".into());
        }
        if gates == Gates::Remembered && (outline.branch.once.is_some() || outline.branch.cooldown.is_some()) {
            return Err("`@once` and `@cooldown` remember earlier firings".into());
        }
        let mut longest =
            outline.nested.iter().filter_map(|nested| nested.first_window).max().map_or(Bound::ZERO, Bound::of);
        if outline.branch.once.is_some() {
            // A match holds, and so keeps its episode open, until one of its events leaves.
            longest = longest.max(outline.events(TOP).map(|slot| self.lifetime(slot)).min().unwrap_or(Bound::ZERO));
        }
        for slot in 0..outline.places.len() {
            longest = longest.max(self.reach(slot)?);
        }
        (longest + self.wait() + Bound::of(delay)).nanos().ok_or_else(|| "its bounds are too long".into())
    }

    /// How long after its entry time a pattern's row can bear on a firing.
    pub fn reach(&self, slot: Slot) -> Result<Bound, String> {
        let outline = &self.outline;
        if let Some(pattern) = &outline.rule.row_pattern {
            return pattern.lookback().map(Bound::of);
        }
        let (name, effect, level) = (&outline.def(slot).name, outline.effect(slot), outline.places[slot].level);
        if effect.modified || effect.deleted || (effect.inserted && !outline.is_event(slot)) {
            return Err(format!("actions change `{name}`"));
        }
        if !outline.is_event(slot) {
            return Ok(Bound::ZERO);
        }
        if outline.in_session(slot) {
            return Err(format!("a session of `{name}` can go on without end"));
        }
        if effect.dated {
            return Err(format!("an action sets the time of `{name}`"));
        }
        if outline.branch.patterns[slot].has_length_window() {
            return Err(format!("a length window on `{name}` holds events of any age"));
        }
        // A running aggregate remembers its members after their rows are forgotten, until one of their events leaves.
        let block = outline.block_of(level);
        if block != TOP && outline.events(block).all(|plain| self.lifetime(plain) == Bound::NONE) {
            return Err(format!("every `{name}` so far is counted"));
        }
        let keep = self.keep(slot);
        let from_entry = |point| self.distances[level].at_most(outline.entry(slot), point);
        let kept = match keep.interval {
            _ if !keep.deadlines.is_empty() => Bound::NONE,
            Some((start, end)) => (from_entry(Point::start(slot)) + start).min(from_entry(Point::end(slot)) + end),
            None => Bound::ZERO,
        };
        let reach = if outline.waiting_around(level).is_some() { kept } else { kept.min(self.lifetime(slot)) };
        match reach {
            Bound::NONE if !keep.deadlines.is_empty() => Err(format!("a field of `{name}` sets a deadline")),
            Bound::NONE if !keep.is_unbounded() => Err(format!("`{name}` has no `@longest`")),
            Bound::NONE => Err(format!("`{name}` is kept without limit: {}", keep.because)),
            _ => Ok(reach),
        }
    }
}
