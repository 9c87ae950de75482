//! Planning the table of one pattern: its filter, its windows, its trigger, and when it forgets.

use std::sync::Arc;

use whilst_storage::model::{Extent, FieldType};

use super::code::{Code, Word};
use super::filter::{ColumnTest, Vectoriser};
use super::group::Input;
use super::join::{Seed, Settles};
use super::layout::{Layout, TIME};
use super::lower::key_types;
use super::parts::{Departure, Forget, LengthWindow, Table, Trigger};
use super::planner::Planner;
use super::steps::Limit;
use crate::analysis::{Bound, Keep, LevelId, NestedKind, Point, TOP};
use crate::cell::record_parts;
use crate::program::{Expr, ExprKind, Part, Reads, Slot, Slots, Window};
use crate::types::type_of;

impl<'p> Planner<'p> {
    pub(super) fn table(&mut self, slot: Slot) -> &mut Table {
        &mut self.plan.tables[self.first_table + slot]
    }

    pub(super) fn add_table(&mut self, slot: Slot) {
        let outline = self.outline;
        let (effect, versioned) = (outline.effect(slot), outline.changes(slot));
        let waits = outline.waiting_around(outline.places[slot].level).is_some();
        let tracked = outline.leaves(slot) || (waits && effect.inserted);
        let entry = outline.is_punctual(slot).then(|| outline.entry(slot).part());
        let table = Table {
            place: self.place(slot),
            input: self.input_of(slot),
            layout: Layout::new(outline.def(slot), tracked, versioned, entry),
            filter: Vec::new(),
            residual: None,
            row_filter: None,
            computed: Vec::new(),
            forget: Forget::default(),
            time_window: outline.time_window(slot),
            length_windows: Vec::new(),
            last_rows: None,
            tumbles: outline.tumbles(slot),
            in_session: outline.in_session(slot),
            members_until: i64::MAX,
            expires: None,
            read: Vec::new(),
            trigger: None,
            direct: None,
            passive: false,
            simple: false,
            departure: Departure::Followed,
            lag: None,
        };
        self.plan.inputs[table.input].tables.push(self.plan.tables.len());
        self.plan.tables.push(table);
    }

    fn input_of(&mut self, slot: Slot) -> usize {
        let (pattern, def, inputs) = (&self.outline.branch.patterns[slot], &self.plan.types, &mut self.plan.inputs);
        let def = &def[pattern.type_id];
        inputs.iter().position(|it| it.type_id == pattern.type_id && it.stream == pattern.stream).unwrap_or_else(|| {
            inputs.push(Input {
                source: 0,
                type_id: pattern.type_id,
                def: Arc::clone(def),
                stream: Arc::clone(&pattern.stream),
                key_types: def.fields.iter().filter(|field| field.key).map(|field| type_of(&field.ty)).collect(),
                inserted: self.outline.effect(slot).inserted,
                tables: Vec::new(),
                written_ahead: false,
                passive: false,
            });
            inputs.len() - 1
        })
    }

    pub(super) fn fill_table(&mut self, slot: Slot) {
        let outline = self.outline;
        self.plan_filter(slot);
        for window in outline.windows(slot) {
            if let Window::Length { count, by } = window {
                let window = LengthWindow { count: *count, by: self.keys(by), types: key_types(by) };
                self.table(slot).length_windows.push(window);
            }
        }
        self.table(slot).expires = outline.expires(slot).map(|life| (self.word(slot, Part::End).at, life));
        if outline.changes(slot) {
            let is_double =
                |part| matches!(part, Part::Field(field) if outline.def(slot).fields[field].ty == FieldType::Double);
            self.table(slot).read =
                self.parts_read(slot).into_iter().map(|part| (self.word(slot, part), is_double(part))).collect();
        }
        let block = outline.block_of(outline.places[slot].level);
        if !(self.at_end && block == TOP) {
            self.table(slot).trigger = self.trigger(slot);
            self.table(slot).forget = self.forget(slot, &self.timing.keep(slot));
        }
    }

    fn plan_filter(&mut self, slot: Slot) {
        let outline = self.outline;
        let tests = &outline.places[slot].filter;
        if outline.changes(slot) || outline.effect(slot).inserted || outline.in_session(slot) {
            self.table(slot).row_filter = self.all_of(tests.iter().copied());
        }
        if !outline.is_event(slot) {
            return;
        }
        let (filter, residual) = self.split_filter(slot);
        self.table(slot).filter = filter;
        self.table(slot).residual = self.all_of(residual);
    }

    /// The constraints on one row that can run over columns, and the others.
    pub(super) fn split_filter(&self, slot: Slot) -> (Vec<ColumnTest>, Vec<&'p Expr>) {
        let (vectoriser, mut filter, mut residual) =
            (Vectoriser { parameters: self.parameters }, Vec::new(), Vec::new());
        for &test in &self.outline.places[slot].filter {
            match vectoriser.test(test) {
                Some(columns) => filter.push(columns),
                None => residual.push(test),
            }
        }
        (filter, residual)
    }

    /// What the rule's conditions test or bind from a pattern.
    fn parts_read(&self, slot: Slot) -> Vec<Part> {
        let outline = self.outline;
        let mut parts: Vec<Part> = outline.branch.patterns[slot].fields_read.iter().copied().map(Part::Field).collect();
        let mut note = |expr: &Expr| match expr.kind {
            ExprKind::Read(own, part) if own == slot => parts.push(part),
            ExprKind::Row(own) if own == slot => parts.extend(record_parts(outline.def(slot))),
            _ => {}
        };
        for level in &outline.levels {
            let given = level.members.into_iter().flat_map(|members| members.given());
            let lists = level.lists.iter().map(|(_, list)| *list);
            level
                .tests
                .iter()
                .chain(&level.keys)
                .copied()
                .chain(given)
                .chain(lists)
                .for_each(|expr| expr.visit(&mut note));
        }
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    fn trigger(&mut self, slot: Slot) -> Option<Trigger> {
        let outline = self.outline;
        let level = outline.places[slot].level;
        let block = outline.block_of(level);
        let plain = level == block;
        let on_enter = self.timing.reacts_to_entry(slot) && !(plain && self.is_never_last(slot));
        let on_leave = outline.leaves(slot) && !(outline.is_event(slot) && outline.waiting_around(level).is_some());
        let (bound, inner) = (Reads::from_slots(Slots::of(slot)), (!plain).then_some(level));
        let seed = Seed {
            bound,
            inner,
            settles: inner.filter(|_| on_enter).and_then(|it| self.settles(it)),
            ..Seed::default()
        };
        let steps = (on_enter || on_leave).then(|| self.join(block, seed))?;
        let only_with = self.never_earlier(slot).filter(|_| plain).map(|other| self.row(other));
        let counts = plain && block != TOP && steps.is_empty();
        Some(Trigger { block: self.blocks[block], steps, plain, counts, on_enter, on_leave, only_with })
    }

    /// Of a level whose rows only ever add witnesses to an `exists`, or blockers to a `not`, for the row of one pattern.
    fn settles(&mut self, level: LevelId) -> Option<Settles> {
        let outline = self.outline;
        let id = outline.levels[level].parent?;
        let nested = &outline.nested[id];
        let is_for_good = !matches!(nested.kind, NestedKind::Aggregate(_))
            && nested.deadline.is_none()
            && nested.level == outline.block_of(level)
            && nested.alternatives.iter().all(|&level| outline.levels[level].nested.is_empty())
            && nested.inside.slots.iter().all(|slot| !outline.leaves(slot));
        let slot = outline.levels[nested.level].plain.iter().find(|&slot| is_for_good && nested.needs.is_only(slot))?;
        let table = self.table(slot);
        let at = table.layout.add_word();
        table.computed.push((Word::never_null(at), Code::Constant(Some(0))));
        Some(Settles { nested: id, slot, at })
    }

    /// Another pattern of the level whose event enters no earlier than this one's. Of two that enter together, only the
    /// first names the second, so that following these ends at a pattern which always looks.
    fn never_earlier(&self, slot: Slot) -> Option<Slot> {
        let outline = self.outline;
        let level = outline.places[slot].level;
        let follows = |later, earlier| {
            self.timing.distances[level].at_most(outline.entry(later), outline.entry(earlier)) <= Bound::ZERO
        };
        let punctual = outline.is_punctual(slot) && !outline.tumbles(slot);
        outline.events(level).find(|&other| punctual && follows(other, slot) && (other > slot || !follows(slot, other)))
    }

    /// Whether another event of every match is sure to enter after this pattern's.
    fn is_never_last(&self, slot: Slot) -> bool {
        let outline = self.outline;
        let level = outline.places[slot].level;
        let is_later =
            |other| self.timing.distances[level].at_most(outline.entry(other), outline.entry(slot)) < Bound::ZERO;
        outline.is_punctual(slot) && !outline.tumbles(slot) && outline.events(level).any(is_later)
    }

    fn forget(&mut self, slot: Slot, keep: &Keep<'p>) -> Forget {
        let outline = self.outline;
        let waiting = outline.waiting_around(outline.places[slot].level).filter(|_| outline.is_event(slot));
        let remembered_for = waiting.map(|nested| self.prefix(nested).iter().map(|slot| self.row(slot)).collect());
        let mut forget = Forget {
            after_origin: keep.after_origin,
            remembered_for,
            lingers: self.timing.tumbling().is_some(),
            ..Forget::default()
        };
        if keep.is_unbounded() {
            return forget;
        }
        let limits = self.limits_on_use(slot, keep);
        forget.until = match limits[..] {
            [] if keep.deadlines.is_empty() => Some((TIME, keep.after_entry)),
            [(at, nanos)] if keep.deadlines.is_empty() && self.covers_entry(slot, at, nanos) => {
                Some((at, nanos.max(keep.after_entry)))
            }
            _ => {
                let row = self.row(slot);
                let limit =
                    |(at, offset)| Limit { anchor: Code::Read(row, Word::never_null(at)), offset, strict: false };
                forget.computed = vec![vec![limit((TIME, keep.after_entry))]];
                forget.computed.extend((!limits.is_empty()).then(|| limits.into_iter().map(limit).collect()));
                forget.computed.extend(keep.deadlines.iter().map(|deadline| vec![self.limit(deadline)]));
                Some((self.table(slot).layout.add_word(), 0))
            }
        };
        forget
    }

    /// The words and offsets of which the earliest is the last use that other rows have for this one.
    fn limits_on_use(&mut self, slot: Slot, keep: &Keep<'p>) -> Vec<(usize, i64)> {
        let Some((after_start, after_end)) = keep.interval else { return Vec::new() };
        let is_point = self.outline.def(slot).extent == Extent::Point;
        let by_start = is_point || after_start < after_end + self.outline.longest(slot);
        let by_end = !is_point && (!by_start || after_end < after_start);
        let wanted = [(by_start, Point::start(slot), after_start), (by_end, Point::end(slot), after_end)];
        let limit = |(wanted, point, bound): (bool, Point, Bound)| {
            bound.nanos().filter(|_| wanted).map(|nanos| (self.word(slot, point.part()).at, nanos))
        };
        wanted.into_iter().filter_map(limit).collect()
    }

    /// Whether one word can also stand for the time of entry, at the cost of at most a nanosecond.
    fn covers_entry(&mut self, slot: Slot, at: usize, nanos: i64) -> bool {
        at == TIME || (self.outline.is_punctual(slot) && nanos >= -1 && at == self.word(slot, Part::End).at)
    }
}
