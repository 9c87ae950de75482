//! Firing: reporting a match, and running its action.

use std::sync::Arc;

use whilst_storage::model::{Record, Timestamp, Value};

use super::Words;
use super::agenda::Change;
use super::clock::Phase;
use super::engine::{Cause, Engine};
use super::member::Origin;
use super::scope::{Due, Scope};
use crate::cell::Cell;
use crate::plan::{Branch, Detail, Instruction, MemoryId, Plan};
use crate::program::TypeId;

/// With this many bytes of firings waiting, the evaluator pauses for them to be taken.
const HELD_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Firing {
    pub rule: Arc<str>,
    pub at: Timestamp,
    pub names: Arc<[String]>,
    /// One for each name; empty under [`Detail::Count`].
    pub values: Vec<Value>,
    pub outputs: Vec<Output>,
    pub inserted: Vec<Record>,
}

impl Firing {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let outputs = self.outputs.iter().map(|output| value_bytes(&output.value));
        let inserted = self.inserted.iter().map(record_bytes);
        size_of::<Firing>() + self.values.iter().map(value_bytes).chain(outputs).chain(inserted).sum::<usize>()
    }
}

fn value_bytes(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::List(items) => items.iter().map(value_bytes).sum(),
            Value::Record(record) => record_bytes(record),
            _ => 0,
        }
}

fn record_bytes(record: &Record) -> usize {
    size_of::<Record>() + record.fields.iter().map(value_bytes).sum::<usize>()
}

#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    pub target: Option<Arc<str>>,
    /// The one argument, or a list of none or several.
    pub value: Value,
}

/// What a run has to show.
#[derive(Debug)]
pub struct Report {
    pub from: i64,
    pub firings: Vec<Firing>,
    /// Their bytes, and how many make the evaluator pause.
    pub held: usize,
    pub pause_at: usize,
    pub fired: u64,
    /// How many pending matches have been found.
    pub waiting: u64,
    /// Those matches, if they are wanted. Each has its branch and its order there, since groups are found in no order.
    pub pending: Option<Vec<((usize, Words), Firing)>>,
    /// By source: the latest deadline at which its absence made a rule fire.
    pub absences: Vec<Option<i64>>,
}

impl Report {
    pub fn new(plan: &Plan) -> Report {
        Report {
            from: i64::MIN,
            firings: Vec::new(),
            held: 0,
            pause_at: HELD_BYTES,
            fired: 0,
            waiting: 0,
            pending: None,
            absences: vec![None; plan.sources.len()],
        }
    }
}

/// What an action does to the run, once its statements are over.
#[derive(Debug)]
enum Effect {
    Insert(TypeId, Vec<Cell>),
    Delete { source: usize, identity: u64 },
    Update { source: usize, origin: Origin, record: Vec<Cell> },
}

impl Engine {
    /// Looks at what the last change made, and fires until nothing is due.
    #[inline(always)]
    pub fn react(&mut self, plan: &Plan) {
        if self.agenda.has_reports() && !self.fire_plainly(plan) {
            self.look(plan);
            self.fire_all(plan);
        }
    }

    #[inline(never)]
    pub fn fire_all(&mut self, plan: &Plan) {
        while let Some(found) = self.agenda.next().filter(|_| self.failure.is_none()) {
            let is_timed = plan.rule_of_branch(found.id.0).timer.is_some();
            if let Some(found) = if is_timed { self.timers.answer(&found.id) } else { Some(found) } {
                self.fire(plan, &found);
            }
        }
        self.deleted.clear();
    }

    pub fn fire(&mut self, plan: &Plan, found: &Change) {
        let branch = &plan.branches[found.id.0];
        for (&memory, &step) in plan.blocks[branch.block].rows.iter().zip(found.id.1.iter()) {
            let ring = &mut self.scope.rings[memory];
            let Some(position) = ring.find(step, ring.head - 1) else { return };
            ring.bind(position);
        }
        branch.saved.iter().zip(&found.locals).for_each(|(&local, &cell)| self.scope.locals[local] = cell);
        if !self.passes(branch, found) {
            return;
        }
        let reported = self.clock.now >= self.report.from;
        let mut firing = (reported && plan.detail == Detail::Bindings).then(|| {
            let at = plan.query.map_or(self.clock.now, |query| self.latest_time(branch).unwrap_or(query.end));
            self.firing(plan, branch, at)
        });
        if reported {
            self.report.fired += 1;
            self.note_absences(branch);
        }
        if found.by_action {
            self.count_caused(plan);
        }
        if !branch.action.is_empty() {
            self.act(plan, branch, firing.as_mut());
        }
        if let Some(firing) = firing {
            self.report.held += firing.bytes();
            if self.report.held <= self.memory_limit {
                self.report.firings.push(firing);
            } else {
                self.fail_for_matches(&firing.rule);
            }
        }
    }

    #[cold]
    fn fail_for_matches(&mut self, rule: &str) {
        self.fail(format!("rule \"{rule}\" has more matches at one moment than the memory limit allows"));
    }

    fn firing(&mut self, plan: &Plan, branch: &Branch, at: i64) -> Firing {
        let rule = &plan.rules[branch.rule];
        Firing {
            rule: Arc::clone(&rule.name),
            at: Timestamp::from_nanos(at),
            names: Arc::clone(&rule.names),
            values: branch.bindings.iter().map(|binding| self.scope.value(binding)).collect(),
            outputs: Vec::new(),
            inserted: Vec::new(),
        }
    }

    fn last_deadline(&mut self, branch: &Branch) -> Option<i64> {
        branch
            .deadlines
            .iter()
            .map(|deadline| self.scope.due(deadline))
            .max()
            .filter(|&due| due != Due::AT_ONCE)
            .map(|due| due.time)
    }

    /// The latest entry time or deadline in a query's row.
    fn latest_time(&mut self, branch: &Branch) -> Option<i64> {
        let entries = branch.times.iter().filter_map(|time| self.scope.cell(time)).map(|time| time as i64).max();
        entries.max(self.last_deadline(branch))
    }

    fn note_absences(&mut self, branch: &Branch) {
        let deadline = if branch.absences.is_empty() { None } else { self.last_deadline(branch) };
        branch
            .absences
            .iter()
            .for_each(|&source| self.report.absences[source] = self.report.absences[source].max(deadline));
    }

    /// Lists the match that is bound, if it is still waiting.
    pub fn note_pending(&mut self, plan: &Plan, index: usize) {
        let branch = &plan.branches[index];
        let Some(at) = self.last_deadline(branch).filter(|_| self.pass.undecided != 0) else { return };
        self.report.waiting += 1;
        if let Some(mut pending) = self.report.pending.take() {
            let firing = self.firing(plan, branch, at);
            pending.push(((index, self.scope.words(&branch.order)), firing));
            self.report.pending = Some(pending);
        }
    }

    fn act(&mut self, plan: &Plan, branch: &Branch, mut firing: Option<&mut Firing>) {
        let mut effects = Vec::new();
        self.scope.execute(&branch.action, &mut |scope, instruction| match (instruction, &mut firing) {
            (Instruction::Output(target, arguments), Some(firing)) => {
                let values: Vec<Value> = arguments.iter().map(|argument| scope.value(argument)).collect();
                let value = <[Value; 1]>::try_from(values).map_or_else(Value::List, |[value]| value);
                firing.outputs.push(Output { target: target.clone(), value });
            }
            _ => effects.extend(effect_of(plan, instruction, scope)),
        });
        if effects.is_empty() {
            return;
        }
        self.count_action(plan, branch.rule);
        self.cause.action_of = Some(branch.rule);
        for effect in effects {
            self.clock.next_step(if self.clock.closed { Phase::Closing } else { Phase::Entering });
            match effect {
                Effect::Insert(type_id, mut record) => {
                    self.insert(plan, branch.rule, type_id, &mut record);
                    firing
                        .iter_mut()
                        .for_each(|firing| firing.inserted.push(self.scope.heap.record(&record, &plan.types[type_id])));
                }
                Effect::Delete { source, identity } => self.delete(plan, source, identity),
                Effect::Update { source, origin, record } => self.update(plan, source, origin, &record),
            }
        }
        self.cause = Cause::default();
        self.look(plan);
        if self.clock.closed {
            self.ring_timers(plan);
        }
    }
}

fn effect_of(plan: &Plan, instruction: &Instruction, scope: &mut Scope) -> Option<Effect> {
    let origin = |scope: &Scope, memory: MemoryId| {
        let (row, layout) = (scope.rings[memory].current(), &plan.memories[memory].layout);
        (
            plan.memories[memory].source,
            Origin { identity: row[layout.identity()], time: row[layout.first_time()] as i64 },
        )
    };
    match instruction {
        Instruction::Insert(type_id, record) => {
            scope.cell(record).map(|record| Effect::Insert(*type_id, scope.heap.items(record).to_vec()))
        }
        Instruction::Delete(memory) => {
            let (source, Origin { identity, .. }) = origin(scope, *memory);
            Some(Effect::Delete { source, identity })
        }
        Instruction::Update(memory, copy) => {
            let (source, origin) = origin(scope, *memory);
            Some(Effect::Update { source, origin, record: scope.heap.items(scope.locals[*copy]?).to_vec() })
        }
        _ => None,
    }
}
