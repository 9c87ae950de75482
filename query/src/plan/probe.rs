//! Choosing the next pattern of a join, and how its rows are found.

use super::code::{Code, Order, Word};
use super::join::{Equal, Join, Term};
use super::keys::{Form, Lookup, Sides};
use super::layout::SERIAL;
use super::steps::{End, Key, Narrowing, Offset, Probe, Span, Step};
use crate::analysis::{Bound, Point};
use crate::program::{Comparison, Expr, LocalId, Part, Reads, Slot, Slots, Type, Window, as_read};

/// A window this short is quicker to scan than to index.
const SHORT_WINDOW: usize = 4;

impl<'p> Join<'_, 'p> {
    /// A value that is known now, and that a read must equal. The nearest through the equalities comes first.
    pub(super) fn value_for(&self, term: Term) -> Option<Equal<'p>> {
        let mut reached = vec![term];
        let mut next = 0;
        while let Some(&from) = reached.get(next) {
            for (_, value) in self.equalities.iter().filter(|(read, _)| as_read(read) == Some(from)) {
                match *value {
                    Equal::Expr(expr) if !self.is_ready(expr) => {
                        reached.extend(as_read(expr).filter(|term| !reached.contains(term)))
                    }
                    known => return Some(known),
                }
            }
            next += 1;
        }
        None
    }

    fn keys_of(&self, slot: Slot) -> Vec<(Part, bool, Equal<'p>)> {
        let reads = self.equalities.iter().filter_map(|(read, _)| Some((as_read(read)?, read.ty != Type::Double)));
        let mut parts: Vec<(Part, bool)> =
            reads.filter(|((own, _), _)| *own == slot).map(|((_, part), exact)| (part, exact)).collect();
        parts.sort_unstable();
        parts.dedup();
        parts.into_iter().filter_map(|(part, exact)| Some((part, exact, self.value_for((slot, part))?))).collect()
    }

    /// The points of the bound events that the distances know of.
    fn anchors(&self) -> impl Iterator<Item = Point> {
        let outline = self.planner.outline;
        let path = outline.path(self.seed.inner.unwrap_or(self.level));
        let known = move |&slot: &Slot| outline.is_event(slot) && path.contains(&outline.places[slot].level);
        self.seed.bound.slots.iter().filter(known).flat_map(move |slot| {
            let is_point = outline.longest(slot) == Bound::ZERO;
            std::iter::once(Point::start(slot)).chain((!is_point).then_some(Point::end(slot)))
        })
    }

    fn lookup(&self, slot: Slot) -> Lookup<'_> {
        Lookup { slot, bound: &self.seed.bound }
    }

    /// The tests to come that mean what they say from the start, as one that waits for a first window does not.
    fn sure_tests(&self) -> Vec<&'p Expr> {
        let has_unsure = self.planner.outline.nested.iter().any(|nested| !nested.unsure.is_empty());
        self.tests.iter().copied().filter(|test| !has_unsure || Reads::of(test).locals.is_empty()).collect()
    }

    /// The equalities that are not those of a field, each with its test.
    fn computed_keys(&self, slot: Slot) -> Vec<(&'p Expr, Sides<'p>)> {
        let is_computed =
            |it: &Sides<'_>| as_read(it.own).is_none() || it.own.ty != it.known.ty || it.form == Form::Folded;
        let key = |test| Some((test, self.lookup(slot).equality(test).filter(is_computed)?));
        self.sure_tests().into_iter().filter_map(key).collect()
    }

    /// The same among the keys of a running aggregate that has changed.
    fn computed_ties(&self, slot: Slot) -> Vec<(&'p Expr, LocalId)> {
        let is_computed = |key: &Expr| as_read(key).is_none() && self.lookup(slot).is_own(key);
        self.seed.keys.iter().copied().filter(|(key, _)| is_computed(key)).collect()
    }

    fn alternatives(&self, slot: Slot) -> Option<Vec<Sides<'p>>> {
        self.sure_tests().into_iter().find_map(|test| self.lookup(slot).alternatives(test))
    }

    fn is_keyed(&self, slot: Slot) -> bool {
        let has_computed = || !self.computed_keys(slot).is_empty() || !self.computed_ties(slot).is_empty();
        !self.keys_of(slot).is_empty() || has_computed() || self.alternatives(slot).is_some()
    }

    pub(super) fn place_probe(&mut self, only_keyed: bool) -> bool {
        // The narrower the time that it spans around what is bound, the fewer rows it is likely to give.
        let span = |slot: Slot| {
            let point = Point::start(slot);
            self.anchors()
                .map(|anchor| self.distances.at_most(anchor, point) + self.distances.at_most(point, anchor))
                .min()
        };
        let candidates = self.slots.iter().filter(|&slot| !only_keyed || self.is_keyed(slot));
        let Some(slot) = candidates.min_by_key(|&slot| span(slot)) else { return false };
        let step = self.lookup_step(slot);
        self.slots = self.slots.without(Slots::of(slot));
        self.push(step, &Reads::default(), &Reads::from_slots(Slots::of(slot)), 0);
        true
    }

    fn lookup_step(&mut self, slot: Slot) -> Step {
        let outline = self.planner.outline;
        let mut keys = self.field_keys(slot);
        // A row gets its serial only as it enters, too late for an index. It needs none, since the serials are in order.
        let serial = keys.iter().position(|key| key.word == Word::never_null(SERIAL));
        serial.into_iter().for_each(|serial| keys.swap(0, serial));
        let is_short =
            |window: &Window| matches!(window, Window::Length { count, by } if *count <= SHORT_WINDOW && by.is_empty());
        if serial.is_some() || (outline.windows(slot).any(is_short) && !self.remembers(slot)) {
            return Step::Probe(Box::new(Probe { by_serial: serial.is_some(), ..self.scan(slot, keys) }));
        }
        for (test, sides) in self.computed_keys(slot) {
            keys.push(self.key(slot, sides));
            if sides.own.ty == sides.known.ty {
                self.tests.retain(|other| !std::ptr::eq(*other, test));
            }
        }
        for (key, local) in self.computed_ties(slot) {
            let word = self.own_word(slot, key, if key.ty == Type::Double { Form::Double } else { Form::Same });
            keys.push(Key { word, value: Code::Local(local), exact: true });
        }
        let Some(alternatives) = self.alternatives(slot) else { return Step::Probe(Box::new(self.probe(slot, keys))) };
        let (mut probes, mut earlier) = (Vec::new(), Vec::new());
        for sides in alternatives {
            let key = self.key(slot, sides);
            let pair = Box::new([Code::Read(self.planner.row(slot), key.word), key.value.clone()]);
            let mut probe = self.probe(slot, keys.iter().cloned().chain([key]).collect());
            if !earlier.is_empty() {
                probe.narrowing.get_or_insert_default().repeats = Some(Code::Or(earlier.clone()));
            }
            earlier.push(Code::Compare(Comparison::Equal, Order::Long, pair));
            probes.push(probe);
        }
        Step::Either(probes)
    }

    fn field_keys(&mut self, slot: Slot) -> Vec<Key> {
        let mut keys = Vec::new();
        for (part, exact, value) in self.keys_of(slot) {
            if let Equal::Expr(expr) = value {
                self.enforced.extend(as_read(expr).filter(|_| exact).map(|other| ((slot, part), other)));
            }
            keys.push(Key { value: self.lower_equal(value), word: self.planner.word(slot, part), exact });
        }
        keys
    }

    pub(super) fn lower_equal(&mut self, value: Equal<'p>) -> Code {
        match value {
            Equal::Local(local) => Code::Local(local),
            Equal::Expr(expr) => self.planner.lower(expr),
        }
    }

    fn key(&mut self, slot: Slot, sides: Sides<'p>) -> Key {
        Key {
            word: self.own_word(slot, sides.own, sides.form),
            value: self.in_form(sides.known, sides.form),
            exact: true,
        }
    }

    /// Where a table holds an expression of its row, making room for it if need be.
    fn own_word(&mut self, slot: Slot, own: &'p Expr, form: Form) -> Word {
        if let (Some((_, part)), Form::Same) = (as_read(own), form) {
            return self.planner.word(slot, part);
        }
        let is_it =
            |known: &Expr| std::ptr::eq(known, own) || (as_read(own).is_some() && as_read(own) == as_read(known));
        if let Some(&(.., word)) = self.planner.computed.iter().find(|known| is_it(known.0) && known.1 == form) {
            return word;
        }
        let (code, table) = (self.in_form(own, form), self.planner.table(slot));
        let word = table.layout.add_nullable();
        table.computed.push((word, code));
        self.planner.computed.push((own, form, word));
        word
    }

    fn in_form(&mut self, expr: &Expr, form: Form) -> Code {
        match form {
            Form::Same => self.planner.lower(expr),
            Form::Double if expr.ty == Type::Double => self.planner.tie(expr),
            Form::Double => Code::ToDouble(Box::new(self.planner.lower(expr))),
            Form::Folded => Code::Folded(Box::new(self.planner.lower(expr))),
        }
    }

    fn remembers(&self, slot: Slot) -> bool {
        self.planner.outline.is_event(slot) && self.planner.outline.waiting_around(self.level).is_some()
    }

    /// A probe without an index.
    fn scan(&mut self, slot: Slot, keys: Vec<Key>) -> Probe {
        let mut probe = Probe {
            row: self.planner.row(slot),
            keys,
            index: None,
            earliest: Vec::new(),
            earliest_end: Vec::new(),
            latest: Vec::new(),
            remembers: self.remembers(slot),
            tracked: self.planner.table(slot).layout.tracked,
            by_serial: false,
            narrowing: None,
        };
        if self.planner.outline.is_event(slot) {
            self.limit_in_time(slot, &mut probe);
        }
        if let Some(settles) = self.seed.settles.filter(|settles| settles.slot == slot) {
            probe.narrowing.get_or_insert_default().settled = Some(settles.at);
        }
        probe
    }

    fn probe(&mut self, slot: Slot, keys: Vec<Key>) -> Probe {
        let mut probe = self.scan(slot, keys);
        let is_timed = probe.earliest.len() + probe.earliest_end.len() + probe.latest.len() > 0;
        let narrowing = Narrowing {
            span: if is_timed || probe.remembers { None } else { self.span(slot) },
            fence: self.fence(slot),
            ..probe.narrowing.take().map(|it| *it).unwrap_or_default()
        };
        let Narrowing { sheds, settled, span, fence, .. } = &narrowing;
        // Rows can only be passed over for good by being taken out of a chain, so those need one even without a key.
        if !probe.keys.is_empty() || *sheds || settled.is_some() {
            let (layout, keys) = (&mut self.planner.table(slot).layout, probe.keys.iter().map(|it| it.word).collect());
            let index = if settled.is_some() { layout.add_index(keys, true) } else { layout.index(keys) };
            probe.index = Some((index, layout.indexes[index].link));
        }
        let narrows = *sheds || settled.is_some() || span.is_some() || fence.is_some();
        Probe { narrowing: narrows.then(|| Box::new(narrowing)), ..probe }
    }

    fn span(&mut self, slot: Slot) -> Option<Span> {
        let ends = self.lookup(slot).span(&self.sure_tests())?;
        let [low, high] = [ends.0, ends.1].map(|sides| {
            let Key { word, value, .. } = self.key(slot, sides);
            End { word, value, is_double: sides.form == Form::Double }
        });
        self.planner.plan.caches += 1;
        Some(Span { id: self.planner.plan.caches, low, high })
    }

    fn limit_in_time(&mut self, slot: Slot, probe: &mut Probe) {
        let outline = self.planner.outline;
        let entry = outline.entry(slot);
        // Rows are in the order in which they really entered, which is never before their entry time.
        let punctual = outline.is_punctual(slot);
        let lasts = entry == Point::start(slot) && outline.longest(slot) != Bound::ZERO;
        for anchor in self.anchors().collect::<Vec<_>>() {
            let mut offset = |nanos: i64| Offset {
                row: self.planner.row(anchor.slot()),
                at: self.planner.word(anchor.slot(), anchor.part()).at,
                nanos,
            };
            let behind = self.distances.at_most(entry, anchor).nanos();
            probe.earliest.extend(behind.map(|nanos| offset(-nanos)));
            probe.latest.extend(self.distances.at_most(anchor, entry).nanos().filter(|_| punctual).map(&mut offset));
            let end_behind = self
                .distances
                .at_most(Point::end(slot), anchor)
                .nanos()
                .filter(|&nanos| lasts && behind != Some(nanos));
            // The longest row that is held may be far shorter than the longest that is stored.
            let by_longest = end_behind.filter(|_| outline.def(slot).longest.is_none());
            probe.earliest_end.extend(by_longest.map(|nanos| offset(-nanos)));
            if end_behind.is_some() {
                probe.narrowing.get_or_insert_default().sheds = true;
            }
        }
        if !probe.earliest_end.is_empty() {
            let interval = (self.planner.word(slot, Part::Start).at, self.planner.word(slot, Part::End).at);
            self.planner.table(slot).layout.interval = Some(interval);
        }
    }
}
