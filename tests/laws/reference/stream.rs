//! Stream mode: the four steps of each instant, the agenda, timers and annotations.
//!
//! Every rule is solved afresh after every change. What was made and broken is the difference of two such answers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Map, Value as Json, json};

use super::action::{Action, Effect};
use super::calendar::batch_end;
use super::expr::Scope;
use super::first_window::add_waits;
use super::focus::{Focus, Group};
use super::logical::{Beliefs, Support};
use super::named_range::naming_facts;
use super::solve::{Identity, Mode, Origin, Part, Row, Solver, subject_of};
use super::steps::{Level, Step};
use super::world::{Moment, World};
use super::{Budget, firing};
use crate::model::{
    Feed, File, Key, Pattern, Record, Rule, Statement, Time, Var, Window, date, patterns, statements, visible,
};

type Matches = Rc<BTreeMap<Identity, Row>>;

struct Watch<'a> {
    rule: &'a Rule,
    level: Level,
    types: Vec<&'static str>,
    /// The fact patterns that name a range of time.
    naming: Vec<usize>,
    /// The rule has only plain patterns without windows, so the clock alone changes none of its matches.
    timeless: bool,
    /// The step and the zone of its batch or hopping window.
    batch: Option<(Time, Option<&'static str>)>,
    /// What holds now; for a batch rule, what held when it was last looked at.
    holding: Matches,
    wake: Time,
    /// What held when it was last looked at.
    held: BTreeSet<Identity>,
    /// The end of the latest silence. No repeating timer counts from before it.
    anew: Time,
    agenda: BTreeSet<Identity>,
    /// Whether a match has become due since the last firing was chosen.
    is_newly_due: bool,
    /// What was made as the instant opened, and is not to fire when it is looked at.
    hushed: BTreeSet<Identity>,
    /// The subjects of the matches that a look has found broken.
    doubted: Vec<Identity>,
    ticks: BTreeMap<Identity, Time>,
    /// The keys whose present episode has had its firing.
    episodes: BTreeSet<Key>,
    /// With `@resolve`: those keys in the order of their firings, each with what its end will tell. Then the ends that are due.
    begun: Vec<(Key, Json)>,
    ended: BTreeSet<usize>,
    last_passed: BTreeMap<Key, Time>,
}

fn key(vars: &[Var], row: &Row) -> Key {
    Key::List(vars.iter().map(|var| Scope::of(&row.vars).var(*var).key()).collect())
}

fn inserted(rule: &Rule) -> Vec<Feed> {
    statements(&rule.then).into_iter().filter_map(Statement::inserts).collect()
}

fn modified(rule: &Rule) -> Vec<&'static str> {
    let is_modified = |pattern: &&Pattern| {
        let mut all = statements(&rule.then).into_iter();
        all.any(|statement| matches!(statement, Statement::Modify(var, ..) if pattern.shape.bind == Some(*var)))
    };
    patterns(&rule.when).into_iter().filter(is_modified).map(|pattern| pattern.of.name).collect()
}

impl<'a> Watch<'a> {
    fn new(rule: &'a Rule, file: &File) -> Watch<'a> {
        let mut level = Level::of_rule(&rule.when);
        let by_any = Vec::from_iter(file.rules.iter().flat_map(inserted));
        let changed = Vec::from_iter(by_any.iter().map(|feed| feed.0).chain(file.rules.iter().flat_map(modified)));
        let naming = level.0.iter().flat_map(|branch| naming_facts(branch, &changed)).collect();
        add_waits(&mut level, &inserted(rule), &by_any);
        let windows: Vec<_> = level.patterns().flat_map(|pattern| pattern.windows.clone()).collect();
        Watch {
            rule,
            types: level.patterns().map(|pattern| pattern.of.name).collect(),
            timeless: windows.is_empty() && level.direct().all(|step| step.inner().is_none()),
            batch: windows.iter().find_map(|window| match *window {
                Window::Batch(_, step, zone) => Some((step, zone)),
                _ => None,
            }),
            level,
            naming,
            holding: Matches::default(),
            wake: Time::MAX,
            held: BTreeSet::new(),
            anew: Time::MIN,
            agenda: BTreeSet::new(),
            is_newly_due: false,
            hushed: BTreeSet::new(),
            doubted: Vec::new(),
            ticks: BTreeMap::new(),
            episodes: BTreeSet::new(),
            begun: Vec::new(),
            ended: BTreeSet::new(),
            last_passed: BTreeMap::new(),
        }
    }

    fn solve(&mut self, world: &World, origin: Origin, budget: &Budget) {
        let solver = Solver::new(world, Mode::Stream { origin }, budget);
        let rows = solver.matches(&self.level).into_iter();
        self.holding = Rc::new(rows.map(|row| (row.identity(self.rule.timer.is_none()), row)).collect());
        self.wake = if self.batch.is_some() { Time::MAX } else { solver.wake.get() };
    }

    /// Looks at these matches. One that begins to hold fires or starts its timer, unless it is `silent`.
    fn look(&mut self, matches: Vec<Identity>, now: Time, silent: impl Fn(&Identity, &Row) -> bool) {
        let keeps_due = (self.rule.lock_on_active || self.rule.agenda_group.is_some()) && self.rule.timer.is_none();
        let is_cancelled = |it: &&Identity| keeps_due && self.agenda.contains(*it) && !self.holding.contains_key(*it);
        let still_due: BTreeSet<_> = matches.iter().filter(is_cancelled).map(subject_of).collect();
        for identity in matches {
            let Some(row) = self.holding.get(&identity) else {
                if self.held.remove(&identity) && self.rule.inserts_logically() {
                    self.doubted.push(subject_of(&identity));
                }
                self.hushed.remove(&identity);
                self.agenda.remove(&identity);
                self.ticks.remove(&identity);
                continue;
            };
            if self.held.insert(identity.clone()) && (!silent(&identity, row) || still_due.contains(&row.subject())) {
                match &self.rule.timer {
                    Some(timer) if timer.tick_after(now).is_some() => {
                        self.ticks.insert(identity, timer.first_tick(now.max(self.anew)));
                    }
                    Some(timer) => drop(self.ticks.insert(identity, timer.first_tick(now))),
                    None => self.is_newly_due |= self.agenda.insert(identity),
                }
            }
        }
    }

    fn begin_anew(&mut self, time: Time) {
        self.anew = time;
        if let Some(timer) = self.rule.timer.as_ref().filter(|timer| timer.tick_after(time).is_some()) {
            self.ticks.values_mut().for_each(|tick| *tick = timer.first_tick(time));
        }
    }

    /// Ends the episodes of those keys that are `looked_at` and have no match.
    fn end_episodes(&mut self, looked_at: impl Fn(&Key) -> bool) {
        if let Some(vars) = &self.rule.once {
            let alive: BTreeSet<Key> = self.holding.values().map(|row| key(vars, row)).collect();
            self.episodes.retain(|key| alive.contains(key) || !looked_at(key));
            self.ended.extend((0..self.begun.len()).filter(|at| !self.episodes.contains(&self.begun[*at].0)));
        }
    }

    /// With `@resolve`, has a firing name the episode that it begins.
    fn begin_episode(&mut self, row: &Row, report: &mut Json) {
        let Some(vars) = self.rule.once.as_ref().filter(|_| self.rule.resolves) else { return };
        // As a key, -0.0 is 0.0.
        let value = |var: &Var| match Scope::of(&row.vars).var(*var).json() {
            zero if zero.is_f64() && zero == 0.0 => json!(0.0),
            value => value,
        };
        let shown = |var: &Var| (var.name(), if vars.contains(var) { value(var) } else { Json::Null });
        let bindings: Map<_, _> = visible(&self.rule.when).iter().map(shown).collect();
        let values = Vec::from_iter(vars.iter().map(value));
        let episode = |state| json!({"state": state, "key": values, "began": report["at"]});
        let end = json!({"rule": self.rule.name, "episode": episode("ended"), "bindings": bindings});
        report["episode"] = episode("open");
        self.begun.push((key(vars, row), end));
    }

    /// Of the ends that are due, that of the earliest start.
    fn next_end(&mut self, now: Time) -> Option<Json> {
        let (_, mut end) = self.begun.remove(self.ended.pop_first()?);
        self.ended = self.ended.iter().map(|at| at - 1).collect();
        end["at"] = date(now).into();
        Some(end)
    }

    fn look_at_all(&mut self, now: Time) {
        let begun = self.holding.keys().filter(|identity| !self.held.contains(*identity));
        let ended = self.held.iter().filter(|identity| !self.holding.contains_key(*identity));
        let (changed, hushed) = (begun.chain(ended).cloned().collect(), std::mem::take(&mut self.hushed));
        self.look(changed, now, |identity, _| hushed.contains(identity));
        self.end_episodes(|_| true);
    }

    /// Those of the matches that a change to a fact completed which are about past events.
    fn revived(&self, by_facts: &BTreeSet<Identity>, now: Moment, past: usize) -> BTreeSet<Identity> {
        let is_named =
            |row: &Row| row.seats().any(|(it, _)| self.naming.contains(&it.pattern) && it.since.time == now.time);
        let is_revived =
            |it: &&Identity| self.holding.get(*it).is_some_and(|row| is_past(row, now, past) && !is_named(row));
        let has_past = self.rule.timer.is_none() && !self.rule.inserts_logically();
        by_facts.iter().filter(|_| has_past).filter(is_revived).cloned().collect()
    }

    /// Looks at what a change made and broke.
    fn look_at_change(&mut self, before: &Matches, silent: impl Fn(&Identity) -> bool, now: Time) {
        let (rule, after) = (self.rule, self.holding.clone());
        let made = after.iter().filter(|(identity, _)| !before.contains_key(*identity));
        let broken = before.iter().filter(|(identity, _)| !after.contains_key(*identity));
        let changed: Vec<_> = made.chain(broken).collect();
        self.look(changed.iter().map(|(identity, _)| (*identity).clone()).collect(), now, |it, _| silent(it));
        // A timed match outlives a change of its aggregates, which can take it from its key as if it had been broken.
        let key_of = |row| key(rule.once.as_ref().unwrap(), row);
        let moved = || before.iter().filter(|(it, row)| after.get(*it).is_some_and(|now| key_of(now) != key_of(row)));
        self.end_episodes(|episode| changed.iter().copied().chain(moved()).any(|(_, row)| key_of(row) == *episode));
    }

    /// For a batch rule: cancels the firings whose matches an action broke, or hands them to what it left in their place.
    fn revise_agenda(&mut self, before: &Matches) {
        let after = self.holding.clone();
        let broken: Vec<_> = self.agenda.iter().filter(|identity| !after.contains_key(*identity)).cloned().collect();
        let rows: Vec<_> = broken.iter().map(|identity| &before[identity]).collect();
        let heirs = after.iter().filter(|(_, heir)| rows.iter().any(|row| row.subject() == heir.subject()));
        self.look(broken.iter().chain(heirs.map(|heir| heir.0)).cloned().collect(), 0, |_, _| false);
        let once = self.rule.once.as_ref();
        self.end_episodes(|episode| rows.iter().any(|row| key(once.unwrap(), row) == *episode));
    }

    /// Puts the ticks that are due on the agenda, and drops those of a repeating timer that are past the horizon.
    fn tick(&mut self, now: Moment, horizon: Time) {
        let Some(timer) = &self.rule.timer else { return };
        self.ticks.retain(|identity, tick| {
            let next = timer.tick_after(*tick);
            if next.is_some() && *tick > horizon {
                return false;
            }
            if !now.has_closed(*tick) {
                return true;
            }
            self.is_newly_due |= self.agenda.insert(identity.clone());
            next.inspect(|next| *tick = *next).is_some_and(|next| next <= horizon)
        });
    }

    /// A match that has waited for the focus may have been broken since it was last looked at.
    fn due(&self) -> impl Iterator<Item = (&Identity, &Row)> {
        self.agenda.iter().filter_map(|identity| self.holding.get_key_value(identity))
    }

    /// The end of an episode needs no focus.
    fn has_due_in(&self, group: Group) -> bool {
        (self.rule.agenda_group == group && self.due().next().is_some()) || (group.is_none() && !self.ended.is_empty())
    }

    /// Whether `@once` and `@cooldown` let a firing through.
    fn passes(&mut self, row: &Row, now: Time) -> bool {
        let episode = self.rule.once.as_ref().map(|vars| key(vars, row));
        let cooldown = self.rule.cooldown.as_ref().map(|(time, vars)| (key(vars, row), *time));
        let cooling = |(key, time): &(Key, Time)| self.last_passed.get(key).is_some_and(|last| now < last + time);
        if episode.as_ref().is_some_and(|key| self.episodes.contains(key)) || cooldown.as_ref().is_some_and(cooling) {
            return false;
        }
        self.episodes.extend(episode);
        self.last_passed.extend(cooldown.map(|(key, _)| (key, now)));
        true
    }

    /// Each hopping window has matches of its own: those that bind its events, or have them as an aggregate's members.
    fn renew(&mut self) {
        let hops = |step: &Step| {
            let mut windows = step.pattern().into_iter().flat_map(|pattern| &pattern.windows);
            windows.any(|window| matches!(window, Window::Batch(length, step, _) if length != step))
        };
        let is_new = |row: &Row| {
            let steps = &self.level.0[row.branch];
            let bodies =
                steps.iter().filter_map(|it| if let Step::Aggregate(body, _) = it { Some(body) } else { None });
            let members = row.parts.iter().filter_map(|it| if let Part::Members(all) = it { Some(all) } else { None });
            let is_filled = |(body, members): (&Level, &Rc<[Row]>)| {
                !members.is_empty() && body.0.iter().all(|way| way.iter().any(hops))
            };
            self.rule.timer.is_none() && (steps.iter().any(hops) || bodies.zip(members).any(is_filled))
        };
        self.held.retain(|identity| !self.holding.get(identity).is_some_and(is_new));
    }

    fn batch_has_members(&self, world: &World) -> bool {
        let mut seats = self.level.patterns().flat_map(|pattern| &world.shelves[&pattern.id].seats);
        seats.any(|seat| seat.batch.is_some() && seat.present(world.now, world.now))
    }
}

/// Whether the match binds events, all of them past, and has no deadline that is still open.
fn is_past(row: &Row, now: Moment, past: usize) -> bool {
    let mut events = row.seats().filter(|(seat, _)| seat.record.of.is_event()).peekable();
    events.peek().is_some()
        && events.all(|(seat, held)| (seat.entered < now.time || seat.record.age < past) && !held)
        && row.deadline.is_none_or(|deadline| now.has_closed(deadline))
}

/// What makes a change.
#[derive(Clone, PartialEq)]
enum Cause {
    /// Rows enter, or what has lost its support goes. It is looked at at once.
    Other,
    Action(Support),
    /// What has lost its support goes as an instant opens, and is looked at when that closes.
    Opening,
}

/// One part of a change.
enum Move {
    Effect(Effect),
    /// With the place of its belief.
    Logical(usize, Record),
    /// The same in the place of a stated fact that was deleted.
    Return(usize, Record),
    /// What has lost its support goes.
    Sweep,
}

pub struct Run<'a> {
    world: World,
    watches: Vec<Watch<'a>>,
    /// Inserted events that wait for their entry time, in order of insertion.
    future: Vec<(Record, Option<usize>)>,
    focus: Focus,
    beliefs: Beliefs,
    first: Time,
    origin: Origin,
    horizon: Time,
    /// While an undated fact enters, the age of the first thing that is not past.
    past: usize,
    pub silences: Vec<Range<Time>>,
    pub budget: Budget,
    pub firings: Vec<serde_json::Value>,
}

impl<'a> Run<'a> {
    /// A run whose origin is open and has had no event.
    pub fn new(file: &'a File, origin: Time, horizon: Time) -> Run<'a> {
        let rules = file.rules.iter().filter(|rule| rule.parameters.is_none() && rule.sql.is_none());
        let watches: Vec<_> = rules.map(|rule| Watch::new(rule, file)).collect();
        let mut world = World::new(watches.iter().map(|watch| &watch.level), file.globals.clone());
        world.now = Moment::opening(origin);
        let mut run = Run {
            world,
            watches,
            future: Vec::new(),
            focus: Focus::new(file),
            beliefs: Beliefs::default(),
            first: origin,
            origin: Origin { time: origin, aged: 0 },
            horizon,
            past: 0,
            silences: Vec::new(),
            budget: Budget::new(),
            firings: Vec::new(),
        };
        run.solve(|_| true);
        run
    }

    /// Rows enter together, as one change.
    pub fn enter(&mut self, rows: impl IntoIterator<Item = Record>) {
        let rows = Vec::from_iter(rows);
        self.past = if rows.iter().any(|row| row.entry().is_none()) { self.world.next_age() } else { 0 };
        self.change(rows.into_iter().map(Effect::Insert).map(Move::Effect).collect(), &Cause::Other);
        self.fire();
        self.past = 0;
    }

    /// Closes every instant before `time`, and leaves that one open.
    pub fn advance(&mut self, time: Time) {
        while self.world.now.time < time && !self.budget.is_spent() {
            self.close();
            self.open(self.next_instant().min(time));
        }
    }

    /// Closes every instant up to `last`.
    pub fn finish(&mut self, last: Time) {
        self.close();
        while self.next_instant() <= last.min(Time::MAX - 1) && !self.budget.is_spent() {
            self.open(self.next_instant());
            self.close();
        }
        // A deadline that nothing has waited for is over too.
        if self.world.now.time < last && last < Time::MAX {
            self.open(last);
            self.close();
        }
    }

    pub fn pending(&self) -> usize {
        let solver = Solver::new(&self.world, Mode::Stream { origin: self.origin }, &self.budget);
        let can_fire = |watch: &&Watch| self.focus.can_come_to(watch.rule.agenda_group);
        self.watches.iter().filter(can_fire).map(|watch| solver.pending(&watch.level)).sum()
    }

    fn next_instant(&self) -> Time {
        let now = self.world.now.time;
        let of_rules = self.watches.iter().flat_map(|watch| {
            let batch = watch.batch.map(|(size, zone)| batch_end(now, size, zone));
            let batch = batch.filter(|end| *end <= self.horizon || watch.batch_has_members(&self.world));
            watch.ticks.values().copied().chain(batch).chain([watch.wake])
        });
        let future = self.future.iter().filter_map(|(event, _)| event.entry());
        let silence = self.silences.iter().map(|silence| silence.start).find(|start| *start > now);
        of_rules.chain(future).chain(silence).chain(self.world.next_change()).min().unwrap_or(Time::MAX)
    }

    fn solve(&mut self, chosen: impl Fn(&Watch) -> bool) {
        for watch in self.watches.iter_mut().filter(|watch| watch.batch.is_none() && chosen(watch)) {
            watch.solve(&self.world, self.origin, &self.budget);
        }
    }

    /// Step 1.
    fn open(&mut self, time: Time) {
        self.budget.spend(100);
        self.world.now = Moment::opening(time);
        if let Some(silence) = self.silences.iter().find(|silence| silence.start == time) {
            self.origin = Origin { time: silence.end, aged: self.origin.aged.max(time - 1 - self.origin.time) };
            self.watches.iter_mut().for_each(|watch| watch.begin_anew(silence.end));
        }
        let supporting =
            self.watches.iter().enumerate().filter(|(_, it)| it.batch.is_none() && it.rule.inserts_logically());
        let earlier = Vec::from_iter(supporting.map(|(at, watch)| (at, watch.holding.clone())));
        self.solve(|watch| !watch.timeless);
        loop {
            for (at, row) in earlier.iter().flat_map(|(at, matches)| matches.values().map(|row| (*at, row))) {
                if row.seats().any(|(seat, _)| !self.world.is_seated(seat)) {
                    self.beliefs.withdraw(&(at, row.subject()));
                }
            }
            if !self.sweep(&Cause::Opening) {
                return;
            }
        }
    }

    /// Deletes what has lost its support, and says whether there was any.
    fn sweep(&mut self, cause: &Cause) -> bool {
        let moves = self.unsupported();
        !moves.is_empty() && {
            self.change(moves, cause);
            true
        }
    }

    fn unsupported(&mut self) -> VecDeque<Move> {
        let unsupported = self.beliefs.sweep(&self.world);
        self.future.retain(|(_, belief)| belief.is_none_or(|place| self.beliefs.is_held(place)));
        unsupported.into_iter().map(Effect::Delete).map(Move::Effect).collect()
    }

    /// The end of step 2, then steps 3 and 4.
    fn close(&mut self) {
        let now = self.world.now.time;
        while let Some(due) = self.future.iter().position(|(event, _)| event.entry() == Some(now)) {
            let (event, belief) = self.future.remove(due);
            belief.into_iter().for_each(|place| self.beliefs.enters(place, self.world.next_age()));
            self.enter([event]);
        }
        self.world.now = Moment::closing(now);
        self.solve(|watch| !watch.timeless);
        for watch in &mut self.watches {
            if let Some((size, zone)) = watch.batch {
                let ends = now > self.first && batch_end(now - 1, size, zone) == now;
                if !ends || (now > self.horizon && !watch.batch_has_members(&self.world)) {
                    continue;
                }
                watch.solve(&self.world, self.origin, &self.budget);
                watch.renew();
            }
            watch.look_at_all(now);
        }
        self.fire();
        while self.world.expire() {
            self.solve(|_| true);
            self.watches.iter_mut().filter(|watch| watch.batch.is_none()).for_each(|watch| watch.look_at_all(now));
            self.fire();
        }
    }

    /// Makes a move, and puts first those that follow from it. If it changes the world, gives the type, whether that is
    /// as a fact changes, and whether it is or follows from a deletion.
    fn make(&mut self, next: Move, moves: &mut VecDeque<Move>, cause: &Cause) -> Option<(&'static str, bool, bool)> {
        let (record, belief, deletes) = match next {
            Move::Sweep => {
                moves.extend(self.unsupported());
                return None;
            }
            Move::Effect(Effect::SetFocus(group)) => {
                self.focus.stack.push(group);
                return None;
            }
            Move::Effect(Effect::InsertLogical(record)) => {
                let Cause::Action(support) = cause else { return None };
                let place = self.beliefs.support(&record, support.clone(), &self.world)?;
                moves.push_front(Move::Logical(place, record));
                return None;
            }
            Move::Effect(Effect::Insert(row)) if row.deletes => {
                let held = self.world.thing(self.world.holder_of_key(&row, None)?)?;
                moves.push_front(Move::Effect(Effect::Delete(held.clone())));
                return None;
            }
            Move::Effect(Effect::Delete(record)) => {
                self.world.delete(record.age);
                self.beliefs.delete(record.age).into_iter().for_each(|it| moves.push_front(Move::Return(it.0, it.1)));
                return Some((record.of.name, !record.of.is_event(), true));
            }
            Move::Effect(Effect::Update(record)) => {
                let name = record.of.name;
                self.world.thing(record.age)?;
                self.world.holder_of_key(&record, Some(record.age)).into_iter().for_each(|it| self.beliefs.give_up(it));
                self.beliefs.modify(&record);
                self.world.update(record);
                return Some((name, true, false));
            }
            Move::Effect(Effect::Insert(record)) => (record, None, false),
            Move::Logical(place, record) => (record, Some(place), false),
            Move::Return(place, record) => (record, Some(place), true),
        };
        let changed = (record.of.name, !record.of.is_event(), deletes);
        if record.of.is_event() && record.entry() > Some(self.world.now.time) {
            self.future.push((record, belief));
            return None;
        }
        self.world.holder_of_key(&record, None).into_iter().for_each(|age| self.beliefs.state(age));
        belief.into_iter().for_each(|place| self.beliefs.enters(place, self.world.next_age()));
        self.world.enter(record);
        Some(changed)
    }

    /// Makes moves one at a time, then looks at what they made and broke between them.
    fn change(&mut self, mut moves: VecDeque<Move>, cause: &Cause) {
        let before: Vec<Matches> = self.watches.iter().map(|watch| watch.holding.clone()).collect();
        // For each match that was made, whether the move that last made it was like a fact's, and whether a deletion.
        let mut made_by = vec![BTreeMap::new(); self.watches.len()];
        while let Some(next) = moves.pop_front() {
            let Some((name, like_a_fact, deletes)) = self.make(next, &mut moves, cause) else { continue };
            for (watch, made_by) in self.watches.iter_mut().zip(&mut made_by) {
                if watch.batch.is_none() && watch.types.contains(&name) {
                    let earlier = watch.holding.clone();
                    watch.solve(&self.world, self.origin, &self.budget);
                    let made = watch.holding.keys().filter(|identity| !earlier.contains_key(*identity));
                    made_by.extend(made.map(|made| (made.clone(), (like_a_fact, deletes))));
                }
            }
        }
        let actor = if let Cause::Action((at, _)) = cause { Some((*at, self.watches[*at].rule)) } else { None };
        for (at, watch) in self.watches.iter_mut().enumerate() {
            if watch.batch.is_some() && !watch.agenda.is_empty() {
                watch.solve(&self.world, self.origin, &self.budget);
                watch.revise_agenda(&before[at]);
            } else if !Rc::ptr_eq(&before[at], &watch.holding) {
                let by_facts = made_by[at].iter().filter(|(_, how)| how.0).map(|(made, _)| made.clone()).collect();
                let revived = watch.revived(&by_facts, self.world.now, self.past);
                if *cause == Cause::Opening {
                    watch.hushed.retain(|identity| watch.holding.contains_key(identity));
                    watch.hushed.extend(revived.into_iter().filter(|made| !before[at].contains_key(made)));
                    continue;
                }
                let loops = watch.rule.no_loop && actor.is_some_and(|actor| actor.0 == at);
                let locks = actor.is_some_and(|actor| self.focus.locks(actor.1, watch.rule));
                let silent = |made: &Identity| loops || revived.contains(made) || (locks && !made_by[at][made].1);
                watch.look_at_change(&before[at], silent, self.world.now.time);
            }
        }
    }

    /// Runs the agenda until nothing is due in a group that has the focus.
    fn fire(&mut self) {
        let now = self.world.now.time;
        while self.budget.spend(100) {
            for (at, watch) in self.watches.iter_mut().enumerate() {
                watch.tick(self.world.now, self.horizon);
                let has_ended = |subject: &Identity| watch.holding.values().all(|row| row.subject() != *subject);
                watch.doubted.drain(..).filter(has_ended).for_each(|subject| self.beliefs.withdraw(&(at, subject)));
            }
            if self.sweep(&Cause::Other) {
                continue;
            }
            for watch in &mut self.watches {
                if std::mem::take(&mut watch.is_newly_due) && watch.rule.auto_focus {
                    self.focus.stack.push(watch.rule.agenda_group);
                }
            }
            let has_due = |group| self.watches.iter().any(|watch| watch.has_due_in(group));
            let Some(group) = self.focus.choose(has_due) else { return };
            let due = self.watches.iter_mut().enumerate().filter(|(_, watch)| watch.has_due_in(group));
            let (at, watch) = due.min_by_key(|(at, watch)| (-watch.rule.salience, *at)).unwrap();
            if let Some(end) = watch.next_end(now) {
                self.firings.push(end);
                continue;
            }
            self.budget.spend(10 * watch.agenda.len());
            let (identity, row) = watch.due().min_by_key(|(_, row)| (row.branch, row.rank())).unwrap();
            let (identity, mut row) = (identity.clone(), row.clone());
            row.vars.extend(Vec::from_iter(row.seats().filter_map(|(seat, _)| self.world.binding(seat))));
            watch.agenda.remove(&identity);
            if watch.passes(&row, now) {
                self.budget.spend_on_firing();
                let (mut report, effects) = act(watch.rule, &row, now);
                watch.begin_episode(&row, &mut report);
                self.firings.push(report);
                let (rivals, support) = (watch.rule.activation_group, (at, row.subject()));
                let is_rival = |it: &&mut Watch| rivals.is_some() && it.rule.activation_group == rivals;
                self.watches.iter_mut().filter(is_rival).for_each(|rival| rival.agenda.clear());
                self.beliefs.withdraw(&support);
                let moves = effects.into_iter().map(Move::Effect).chain([Move::Sweep]);
                self.change(moves.collect(), &Cause::Action(support));
            }
        }
    }
}

/// Runs a rule's action, and gives the firing as it is reported and the action's effects.
pub fn act(rule: &Rule, row: &Row, at: Time) -> (serde_json::Value, Vec<Effect>) {
    let mut action = Action::new(row.vars.clone(), at);
    action.run(&rule.then);
    let inserted = action.effects.iter().filter_map(|effect| match effect {
        Effect::Insert(record) | Effect::InsertLogical(record) => Some(record.json()),
        _ => None,
    });
    let mut report = firing(rule, row, at);
    let lists = [("outputs", action.outputs), ("inserted", inserted.collect::<Vec<_>>())];
    for (name, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        report[name] = list.into();
    }
    (report, action.effects)
}
