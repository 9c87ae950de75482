//! Work that a row need not cause as it enters, given how its pattern is used.

use super::branch::Planner;
use super::code::{Code, Word};
use super::layout::TIME;
use super::parts::{Addend, Departure, LengthWindow, Outlet};
use super::steps::{BlockId, Keeps, Limit, Step};
use crate::analysis::{Mode, Nested, NestedKind};
use crate::program::Slot;

impl Planner<'_> {
    /// Once the blocks are planned, finds what need not be done as a row enters.
    pub(super) fn ease_entry(&mut self, slot: Slot) {
        let outline = self.outline;
        // The members of several alternatives are ordered by when each entered.
        let is_mixed =
            |nested: &Nested<'_>| matches!(nested.kind, NestedKind::Aggregate(_)) && nested.alternatives.len() > 1;
        let is_ordered = outline.around(outline.places[slot].level).any(is_mixed);
        let (lag, addend, last_rows) = (self.lag(slot), self.addend(slot), self.last_rows(slot));
        let simple = self.is_simple(slot, last_rows);
        let departure = if simple { self.departure(slot, addend.is_some()) } else { Departure::Followed };
        let memory = self.memory(slot);
        (memory.lag, memory.last_rows, memory.simple, memory.departure) = (lag, last_rows, simple, departure);
        memory.addend = addend;
        memory.trigger.iter_mut().for_each(|trigger| trigger.on_enter &= lag.is_none());
        let reacts = memory.trigger.as_ref().is_some_and(|trigger| trigger.on_enter && trigger.only_with.is_none());
        memory.passive = !reacts && !memory.layout.tracked && !is_ordered;
    }

    fn lag(&self, slot: Slot) -> Option<(BlockId, i64)> {
        let (row, outline) = (self.row(slot), self.outline);
        let trigger = self.plan.memories[row].trigger.as_ref().filter(|trigger| trigger.plain && trigger.on_enter)?;
        let is_logged = !outline.changes(slot) && !outline.effect(slot).inserted && !outline.is_batched(slot);
        let block = &self.plan.blocks[trigger.block];
        let Step::Condition(first) = trigger.steps.first()? else { return None };
        let ([limits], true) =
            (&first.wait.as_ref()?.deadline[..], is_logged && block.monotone && block.rows.len() == 1)
        else {
            return None;
        };
        match limits[..] {
            [Limit { anchor: Code::Read(_, word), offset: lag @ 1.., .. }] if word == Word::never_null(TIME) => {
                Some((trigger.block, lag))
            }
            _ => None,
        }
    }

    fn addend(&self, slot: Slot) -> Option<Addend> {
        let trigger = self.plan.memories[self.row(slot)].trigger.as_ref().filter(|trigger| trigger.counts)?;
        let Outlet::Tally(tally, contribution) = &self.plan.blocks[trigger.block].outlet else { return None };
        let is_running = |&id: &usize| self.plan.aggregates[id].keeps == Keeps::Nothing;
        let aggregate =
            self.plan.tallies[*tally].aggregate.filter(is_running).filter(|_| contribution.identity.len() == 1)?;
        let word = |code: &Code| if let Code::Read(_, word) = code { Some(*word) } else { None };
        let key = match &contribution.keys[..] {
            [] => None,
            [key] => Some(word(key)?),
            _ => return None,
        };
        let (aggregate, readers) = (self.plan.aggregates[aggregate].clone(), self.plan.tallies[*tally].readers);
        let words: Vec<Word> = contribution.inputs.iter().map(word).collect::<Option<_>>()?;
        let inputs = aggregate.functions.iter().map(|function| words.get(function.input).copied()).collect();
        Some(Addend { tally: *tally, aggregate, readers, key, inputs })
    }

    fn is_simple(&self, slot: Slot, last_rows: Option<u64>) -> bool {
        let (outline, memory) = (self.outline, &self.plan.memories[self.row(slot)]);
        let only_ages = !memory.layout.versioned && !outline.effect(slot).deleted && memory.expires.is_none();
        let in_order = memory.length_windows.is_empty() || last_rows.is_some();
        let is_recalled = memory.forget.remembered_for.is_some() || memory.forget.lingers;
        let has_window = memory.layout.tracked || memory.time_window.is_some() || !memory.length_windows.is_empty();
        // In a query, an event may take a place in a window without being a member.
        let enters_late = memory.batched || (has_window && outline.setting.mode != Mode::Stream);
        let is_plain = memory.trigger.as_ref().is_none_or(|trigger| trigger.plain);
        only_ages && in_order && is_plain && !enters_late && !(memory.layout.tracked && is_recalled)
    }

    fn departure(&self, slot: Slot, has_addend: bool) -> Departure {
        match self.plan.memories[self.row(slot)].trigger.as_ref().filter(|trigger| trigger.on_leave) {
            Some(_) if has_addend => Departure::Counted,
            Some(trigger) if trigger.counts || self.plan.blocks[trigger.block].exact => Departure::Followed,
            _ => Departure::Unminded,
        }
    }

    /// It needs a ring from which rows only ever go oldest first.
    fn last_rows(&self, slot: Slot) -> Option<u64> {
        let (outline, memory) = (self.outline, &self.plan.memories[self.row(slot)]);
        let [LengthWindow { count, by }] = &memory.length_windows[..] else { return None };
        let leaves_early =
            outline.changes(slot) || outline.effect(slot).deleted || memory.expires.is_some() || memory.batched;
        let in_order = outline.setting.mode == Mode::Stream && memory.forget.until.is_none_or(|(at, _)| at == TIME);
        (by.is_empty() && in_order && !leaves_early).then_some(*count as u64)
    }
}
