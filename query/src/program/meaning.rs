//! What some rules mean, as a hash. Comments, layout, the names of variables and all other rules are not in it.
//!
//! It is XXH3-128 of the text that [`describe`] gives. Checkpoints are stored under it, so that text is part of the stored
//! format: a golden file pins it.

use std::fmt::{Debug, Write};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use whilst_storage::model::{Arrives, Extent, TimeUnit, Value};

use super::{
    Aggregate, AggregateFunction, Branch, Condition, Expr, ExprKind, Part, Program, Rule, Statement, Target, Timer,
    Window,
};
use crate::functions::Scalar;
use crate::types::{Type, TypeId};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Meaning([u64; 2]);

impl Meaning {
    pub(crate) fn of(description: &str) -> Meaning {
        let hash = xxhash_rust::xxh3::xxh3_128(description.as_bytes());
        Meaning([(hash >> 64) as u64, hash as u64])
    }
}

/// Of rules in firing order, with these values of the parameters.
pub fn describe<'p>(program: &Program, rules: impl Iterator<Item = &'p Rule>, parameters: &[Value]) -> String {
    let mut writer = Writer { program, parameters, text: String::new() };
    rules.for_each(|rule| writer.rule(rule));
    writer.text
}

struct Writer<'a> {
    program: &'a Program,
    parameters: &'a [Value],
    text: String,
}

impl Writer<'_> {
    fn word(&mut self, word: impl Debug) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, " {word:?}");
    }

    fn list(&mut self, head: &str, items: impl FnOnce(&mut Self)) {
        self.text.extend([" (", head]);
        items(self);
        self.text.push(')');
    }

    fn exprs<'e>(&mut self, head: &str, exprs: impl IntoIterator<Item = &'e Expr>) {
        self.list(head, |writer| exprs.into_iter().for_each(|expr| writer.expr(expr)));
    }

    fn rule(&mut self, rule: &Rule) {
        self.list("rule", |writer| {
            writer.word((&rule.name, rule.no_loop));
            match &rule.timer {
                Some(Timer::Interval { delay, period }) => writer.word((delay, period)),
                Some(Timer::Cron { schedule, zone }) => writer.word((schedule, zone_name(zone))),
                None => {}
            }
            rule.branches.iter().for_each(|branch| writer.list("branch", |writer| writer.branch(branch)));
        });
        self.text.push('\n');
    }

    fn branch(&mut self, branch: &Branch) {
        for pattern in &branch.patterns {
            self.list("pattern", |writer| {
                writer.rows_of(pattern.type_id);
                writer.word((&pattern.stream, &pattern.fields_read));
                writer.exprs("where", &pattern.constraints);
                pattern.windows.iter().for_each(|window| writer.window(window));
            });
        }
        self.conditions(&branch.conditions);
        self.exprs("show", &branch.bindings);
        branch.once.iter().for_each(|key| self.exprs("once", key));
        branch.cooldown.iter().for_each(|(length, key)| self.exprs(&format!("cooldown {length}"), key));
        self.statements(&branch.action);
    }

    /// What gives the rows of a type their times and their identity. Its other fields count only where they are read.
    fn rows_of(&mut self, type_id: TypeId) {
        let (view, def) = (&self.program.types[type_id], &self.program.types[type_id].def);
        let unit = |field: usize| def.fields[field].unit.unwrap_or(TimeUnit::Millis).nanos();
        let keys: Vec<_> = (0..def.fields.len()).filter(|&field| def.fields[field].key).collect();
        // Elsewhere, a limit on the length of events changes no match.
        let longest = def.longest.filter(|_| def.arrives == Arrives::End);
        self.word((&def.name, def.role, def.timestamp, def.extent, def.arrives, longest, view.expires, keys));
        let end = if let Extent::Duration(field) | Extent::End(field) = def.extent { Some(field) } else { None };
        def.timestamp.into_iter().chain(end).for_each(|field| self.word(unit(field)));
    }

    fn window(&mut self, window: &Window) {
        match window {
            Window::Time(length) => self.list("time", |writer| writer.word(length)),
            Window::Length { count, by } => self.exprs(&format!("length {count}"), by),
            Window::Tumbling { length, zone } => {
                self.list("batch", |writer| writer.word((length, zone.as_ref().map(zone_name))));
            }
        }
    }

    fn conditions(&mut self, conditions: &[Condition]) {
        let ways = |writer: &mut Self, ways: &[Vec<Condition>]| ways.iter().for_each(|way| writer.conditions(way));
        self.list("and", |writer| {
            for condition in conditions {
                match condition {
                    Condition::Pattern(slot) => writer.word(slot),
                    Condition::Test(test) => writer.exprs("eval", [test]),
                    Condition::Not(body) => writer.list("not", |writer| ways(writer, &body.alternatives)),
                    Condition::Exists(body) => writer.list("exists", |writer| ways(writer, &body.alternatives)),
                    Condition::Aggregate(aggregate) => writer.list("aggregate", |writer| writer.aggregate(aggregate)),
                    Condition::Each { item, list } => writer.exprs(&format!("each {item}"), [list]),
                }
            }
        });
    }

    fn aggregate(&mut self, aggregate: &Aggregate) {
        self.word(aggregate.key);
        for members in &aggregate.alternatives {
            self.conditions(&members.conditions);
            self.exprs("give", members.given());
        }
        for call in &aggregate.calls {
            self.word((call.input, call.result));
            let AggregateFunction::Fold(fold) = &call.function else {
                self.word(&call.function);
                continue;
            };
            self.word(&fold.inputs);
            [&fold.init, &fold.step].into_iter().for_each(|statements| self.statements(statements));
            self.expr(&fold.result);
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        self.list("do", |writer| {
            for statement in statements {
                let head = match statement {
                    Statement::Assign { local, .. } => format!("assign {local}"),
                    Statement::Set { target: Target::Row(slot), field, .. } => format!("set {slot} {field}"),
                    Statement::Set { target: Target::Local(local), field, .. } => format!("set-local {local} {field}"),
                    Statement::If { .. } => "if".to_owned(),
                    Statement::Insert(_) => "insert".to_owned(),
                    Statement::Delete(slot) => format!("delete {slot}"),
                    Statement::Update(slot) => format!("update {slot}"),
                    Statement::Output { target, .. } => format!("output {target:?}"),
                };
                writer.exprs(&head, statement.operands());
                if let Statement::If { then, otherwise, .. } = statement {
                    [then, otherwise].into_iter().for_each(|statements| writer.statements(statements));
                }
            }
        });
    }

    fn ty(&mut self, ty: &Type) {
        match ty {
            Type::Record(type_id) => self.word(&self.program.types[*type_id].def.name),
            Type::List(item) => self.list("list", |writer| writer.ty(item)),
            plain => self.word(plain),
        }
    }

    fn expr(&mut self, expr: &Expr) {
        let part = |part: &Part| if let Part::Field(field) = part { field.to_string() } else { format!("{part:?}") };
        let head = match &expr.kind {
            ExprKind::Literal(value) => return self.value(value),
            ExprKind::Parameter(index) => return self.value(self.parameters.get(*index).unwrap_or(&Value::Null)),
            ExprKind::Quotient(division) => return self.expr(division),
            ExprKind::New(type_id, fields) => return self.creation(*type_id, fields),
            ExprKind::Local(local) => format!("local {local}"),
            ExprKind::Read(slot, read) => format!("read {slot} {}", part(read)),
            ExprKind::Row(slot) => format!("row {slot}"),
            ExprKind::Member(_, read) => format!("member {}", part(read)),
            ExprKind::List(_) => "list".to_owned(),
            ExprKind::Not(_) => "!".to_owned(),
            ExprKind::And(_) => "&&".to_owned(),
            ExprKind::Or(_) => "||".to_owned(),
            ExprKind::IsNull(_) => "null".to_owned(),
            ExprKind::Compare(comparison, left, right) => return self.comparison(comparison, [left, right]),
            ExprKind::Within(gap) => {
                format!("within {:?}", [gap.min, gap.max].map(|it| it.map(|it| (it.nanos, it.strict))))
            }
            ExprKind::Arithmetic(operator, ..) => format!("{operator:?}"),
            ExprKind::ToDouble(_) => "double".to_owned(),
            ExprKind::ToDate(_, unit) => format!("date {}", unit.nanos()),
            ExprKind::MemberOf(..) => "in".to_owned(),
            ExprKind::Matches(_, pattern) => format!("matches {pattern:?}"),
            ExprKind::Search(_, search) => format!("search {:?}", search.terms()),
            ExprKind::Choose(_) => "?".to_owned(),
            ExprKind::Call(function, _) => self.function(function),
        };
        self.list(&head, |writer| {
            expr.each_operand(&mut |operand| writer.expr(operand));
            writer.ty(&expr.ty);
        });
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::List(items) => self.list("list", |writer| items.iter().for_each(|item| writer.value(item))),
            Value::Date(date) => self.list("date", |writer| writer.word(date.as_nanos())),
            plain => self.word(plain),
        }
    }

    /// An enum's value is named, since its place moves when a value is put before it.
    fn comparison(&mut self, comparison: impl Debug, sides: [&Expr; 2]) {
        let values = sides.iter().find_map(|side| match &side.kind {
            ExprKind::Call(Scalar::Ordinal(def), _) if !self.program.numbered.iter().any(|it| it.name == def.name) => {
                Some(&def.values)
            }
            _ => None,
        });
        self.list(&format!("{comparison:?}"), |writer| {
            for side in sides {
                match (&side.kind, values) {
                    (ExprKind::Literal(Value::Long(place)), Some(values)) => writer.word(values.get(*place as usize)),
                    _ => writer.expr(side),
                }
            }
        });
    }

    /// The fields at its end that are left empty do not count, since a type can gain more.
    fn creation(&mut self, type_id: TypeId, fields: &[Expr]) {
        let is_empty = |field: &Expr| {
            matches!(field.kind, ExprKind::Literal(Value::Null | Value::Boolean(false))) || field.number() == Some(0.0)
        };
        self.list("new", |writer| {
            writer.rows_of(type_id);
            writer.exprs("of", &fields[..fields.iter().rposition(|field| !is_empty(field)).map_or(0, |last| last + 1)]);
        });
    }

    fn function(&self, function: &Scalar) -> String {
        match function {
            Scalar::Join => "join".to_owned(),
            Scalar::Builtin(builtin) => builtin.name.to_owned(),
            Scalar::DatePart(part, zone) => format!("{part:?} {:?}", zone_name(zone)),
            Scalar::Ordinal(def) => {
                let numbered = self.program.numbered.iter().find(|it| it.name == def.name);
                format!("ordinal {:?} {:?}", def.name, numbered.map(|it| &it.values))
            }
            Scalar::Plugin(plugin) => format!("call {:?}", plugin.name),
        }
    }
}

fn zone_name(zone: &TimeZone) -> String {
    let offset = || zone.to_fixed_offset().map_or(0, |offset| offset.seconds()).to_string();
    zone.iana_name().map_or_else(offset, str::to_owned)
}
