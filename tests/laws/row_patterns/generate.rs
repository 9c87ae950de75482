//! Builds queries and their logs from a seed. Values come from small sets, and doubles are such that every sum is exact.

use std::rc::Rc;

use super::model::*;
use crate::generate::Random;
use crate::model::{
    Case, Condition, Entry, Expr, Extent, Field, Operator, Pattern, Record, Role, Rule, SECOND, Shape, Time, Type,
    Value, Var,
};
use crate::reference::FAR_FUTURE;

/// A number that each row has to itself.
const SERIAL: Field = Field::Millis;

/// Gives a case some row patterns, after its other rules, and mixes their rows into its log.
pub fn add_to(mut case: Case, random: &Random, rows: usize) -> Case {
    let (of, tick) = (row_type(), case.tick);
    let (reads, is_mixed) = (pattern(0, &of, Shape::default()), !case.file.rules.is_empty());
    for number in 0..random.pick(&[1, 1, 1, 2, 3]) {
        let (sql, when) = (Some(query(random, &of, tick)), vec![Condition::Pattern(reads.clone())]);
        case.file.rules.push(Rule { name: format!("p{number}"), sql, when, ..Rule::default() });
    }
    if is_mixed && random.percent(60) {
        case.file.rules.push(reader(random, &of, tick));
    }
    let others = case.log.iter().filter_map(Entry::time).filter(|time| *time < FAR_FUTURE).max();
    let start = others.map_or_else(|| random.pick(&[-5 * tick, 1_616_846_400 * SECOND]), |last| last - 12 * tick);
    let mut place = 0;
    for entry in log(random, &of, rows, (start, tick)) {
        place = case.log.len().min(place + random.below(3));
        case.log.insert(place, entry);
        place += 1;
    }
    case.file.types.push(of);
    case
}

fn pattern(number: usize, of: &Rc<Type>, shape: Shape) -> Pattern {
    let shape = Shape { class: of.name, ..shape };
    Pattern { id: usize::MAX - number, of: of.clone(), shape, stream: None, windows: Vec::new(), named: None }
}

/// A rule that reads the first row pattern's matches. The reference does not, so only a law that needs none can hold.
fn reader(random: &Random, rows: &Rc<Type>, tick: Time) -> Rule {
    let (matches, found) = (Rc::new(Type { name: "p0", ..Type::clone(rows) }), Var(9_000, "$m"));
    let after = Operator { name: "after", parameters: vec![0, random.between(0, 3) * tick], negated: false };
    let tests = vec![Expr::Temporal(Box::new(Expr::This), after, Box::new(Expr::Var(found)))];
    let first = Condition::Pattern(pattern(1, &matches, Shape { bind: Some(found), ..Shape::default() }));
    let later = |of| Condition::Pattern(pattern(2, of, Shape { tests, ..Shape::default() }));
    let second = match random.below(3) {
        0 => Condition::Not(vec![later(rows)]),
        1 => later(rows),
        _ => later(&matches),
    };
    Rule { name: "reader".to_owned(), when: vec![first, second], ..Rule::default() }
}

fn row_type() -> Rc<Type> {
    let role = Role::Event { extent: Extent::Point, arrives_at_end: false, longest: None, expires: None };
    let fields = vec![Field::Ts, SERIAL, Field::K, Field::V, Field::S, Field::X, Field::Ok];
    Rc::new(Type { name: "T", fields, role })
}

/// About so many rows, or with 0 a few, with ties, gaps, disorder and advances.
fn log(random: &Random, of: &Rc<Type>, rows: usize, (base, tick): (Time, Time)) -> Vec<Entry> {
    let count = if rows == 0 { random.between(4, 30) } else { random.between(rows as i64 / 2, rows as i64 * 3 / 2) };
    let (nulls, keys, span) =
        (random.pick(&[0, 0, 10, 25]), random.between(0, 3), count * random.pick(&[2, 5, 10, 20]));
    let disorder = random.pick(&[0, 0, 2, 6, span]);
    let row = |serial| {
        let mut row = Record::new(of);
        let values = [
            (Field::K, Value::Long(random.between(0, keys))),
            (Field::V, Value::Long(random.between(0, 4))),
            (Field::S, Value::text(random.pick(&["a", "a", "b", "ab"]))),
            (Field::X, Value::Double(random.pick(&[0.0, 0.5, 1.0, 2.0, 2.75, -1.5]))),
            (Field::Ok, Value::Bool(random.percent(60))),
        ];
        values.into_iter().filter(|_| !random.percent(nulls)).for_each(|(field, value)| row.set(field, value));
        row.set(SERIAL, Value::Long(serial));
        row.set(Field::Ts, Value::Date(base + random.between(0, span / 10) * tick));
        Entry::Row(row)
    };
    let mut log = Vec::from_iter((1..=count).map(row));
    log.sort_by_cached_key(|row| row.time().unwrap() + random.between(0, disorder) * tick);
    for _ in 0..random.pick(&[0, 0, 1, 2]) {
        log.insert(random.below(log.len() + 1), Entry::Advance(base + random.between(0, span / 10 + 8) * tick));
    }
    log
}

fn query(random: &Random, of: &Rc<Type>, tick: Time) -> Query {
    let rows = random.pick(&[
        PerMatch::One,
        PerMatch::One,
        PerMatch::One,
        PerMatch::One,
        PerMatch::All,
        PerMatch::All,
        PerMatch::AllButEmpty,
        PerMatch::AllWithUnmatched,
    ]);
    // Each of these sends a query down another path, so many queries must be without it.
    let [looks_back, looks_ahead, remembers] = [40, 15, 55].map(|chance| random.percent(chance));
    let mut maker = Maker { random, tick, rows, looks_back, looks_ahead, remembers, names: Vec::new() };
    let pattern = maker.pattern();
    let mut labels = pattern.labels();
    labels.sort_unstable();
    labels.dedup();
    let members = Vec::from_iter(labels.iter().copied().filter(|_| random.percent(60)));
    let subsets = Vec::from_iter((!members.is_empty() && random.percent(30)).then_some(('U', members)));
    maker.names = labels.iter().copied().chain(subsets.iter().map(|subset| subset.0)).collect();
    let sure = random.pick(&labels);
    let defined = labels.iter().filter(|label| **label == sure || random.percent(80));
    let defines = defined.map(|label| (*label, maker.test(*label, 1))).collect();
    let measures = Vec::from_iter((1..=2 + random.below(3)).map(|number| (number, maker.measure(number))));
    let mut query = Query {
        of: of.clone(),
        partition: random.pick(&[&[][..], &[Field::K], &[Field::K], &[Field::Ok], &[Field::S, Field::K]]).to_vec(),
        measures,
        rows,
        skip: random.pick(&[Skip::PastLast, Skip::PastLast, Skip::ToNext]),
        pattern,
        within: random.percent(55).then(|| random.between(1, 8) * tick),
        subsets,
        defines,
        filter: random.percent(15).then(|| maker.filter()),
        selects_measures: random.percent(30),
    };
    let skips = maker.names.iter().flat_map(|name| [Skip::To(End::First, *name), Skip::To(End::Last, *name)]);
    if let Some(skip) = random.any(skips.filter(|skip| query.can_always(*skip))).filter(|_| random.percent(45)) {
        query.skip = skip;
    }
    query
}

impl Query {
    /// Whether every match is sure to have the row to skip to, and not as its first.
    pub fn can_always(&self, skip: Skip) -> bool {
        let Skip::To(end, name) = skip else { return true };
        let (Part::Sequence(parts), members) = (&self.pattern, self.members(name)) else { return false };
        let Some(first) = parts.iter().position(|part| !part.can_be_empty()) else { return false };
        let may_begin = parts[..=first].iter().flat_map(Part::labels).any(|label| members.contains(&label));
        parts[first + 1..].iter().any(|part| part.always_takes(&members)) && (end == End::Last || !may_begin)
    }
}

struct Maker<'a> {
    random: &'a Random,
    tick: Time,
    rows: PerMatch,
    /// Whether it may use `PREV`, `NEXT`, and in a `DEFINE` the rows that were taken before.
    looks_back: bool,
    looks_ahead: bool,
    remembers: bool,
    /// The variables and subsets.
    names: Vec<Label>,
}

fn long(value: i64) -> Term {
    Term::Literal(Value::Long(value))
}

fn text(value: &str) -> Term {
    Term::Literal(Value::text(value))
}

fn apply<const N: usize>(name: &'static str, operands: [Term; N]) -> Term {
    Term::Apply(name, operands.into())
}

impl Maker<'_> {
    fn pattern(&self) -> Part {
        let mut parts = self.parts(1, 4, 2);
        if self.random.percent(6) {
            parts.insert(0, Part::Anchor(End::First));
        }
        if self.random.percent(6) {
            parts.push(Part::Anchor(End::Last));
        }
        Part::Sequence(parts)
    }

    fn parts(&self, least: i64, most: i64, depth: usize) -> Vec<Part> {
        (0..self.random.between(least, most)).map(|_| self.part(depth)).collect()
    }

    fn part(&self, depth: usize) -> Part {
        let random = self.random;
        let part = match if depth == 0 { 99 } else { random.below(100) } {
            0..14 => Part::Either(self.parts(2, 3, depth - 1)),
            14..22 => Part::Sequence(self.parts(2, 2, depth - 1)),
            22..27 => Part::Permute(self.parts(2, 3, 0)),
            27..34 if self.rows != PerMatch::AllWithUnmatched => Part::Excluded(Box::new(self.part(depth - 1))),
            34 => Part::Either(vec![Part::Anchor(random.pick(&[End::First, End::Last])), self.part(0)]),
            _ => Part::Row(random.pick(&['A', 'A', 'B', 'B', 'C', 'D'])),
        };
        if part.can_be_empty() || random.percent(50) {
            return part;
        }
        let (least, more) =
            (random.pick(&[0, 0, 0, 1, 1, 1, 2]), random.pick(&[None, None, Some(0), Some(1), Some(2)]));
        let most = more.map(|more| (least + more).max(1));
        Part::Repeat(Box::new(part), Turns { least, most, is_greedy: random.percent(65) })
    }

    fn comparison(&self, left: Term, right: Term) -> Term {
        apply(self.random.pick(&["<", "<=", "<=", ">", ">=", ">=", "=", "<>"]), [left, right])
    }

    fn onward(&self) -> isize {
        match self.random.pick(&[1, 1, 1, 2, 3]) {
            by if self.looks_back && self.random.percent(45) => -by,
            by if self.looks_ahead && self.random.percent(35) => by.min(2),
            _ => 0,
        }
    }

    /// `own` is the variable whose `DEFINE` this is for. A measure has none.
    fn rows(&self, own: Option<Label>) -> Rows {
        let of = self.random.percent(70).then(|| self.random.pick(&self.names));
        Rows { of, is_final: own.is_none() && self.random.percent(if self.rows == PerMatch::One { 5 } else { 35 }) }
    }

    /// A field of the row on trial, or of one so far from it.
    fn near(&self, own: Label, field: Field, onward: isize) -> Term {
        let rows = Rows { of: self.random.percent(50).then_some(own), is_final: false };
        Term::Read(Place { rows, end: End::Last, inward: 0, onward }, field)
    }

    fn read(&self, own: Option<Label>, field: Field) -> Term {
        if let Some(own) = own.filter(|_| !self.remembers) {
            return self.near(own, field, self.onward());
        }
        let (end, inward) = (self.random.pick(&[End::First, End::Last]), self.random.pick(&[0, 0, 0, 0, 1, 2]));
        Term::Read(Place { rows: self.rows(own), end, inward, onward: self.onward() }, field)
    }

    fn number(&self, own: Option<Label>, depth: usize) -> Term {
        let (random, field) = (self.random, self.random.pick(&[Field::V, Field::V, Field::X]));
        let aggregate = |function, term: Option<Term>| Term::Aggregate(function, self.rows(own), term.map(Box::new));
        let may_aggregate = own.is_none() || self.remembers;
        match random.below(if depth == 0 { 8 } else { 12 }) {
            0 if may_aggregate => aggregate("COUNT", random.percent(30).then_some(Term::Field(field))),
            1 | 2 if may_aggregate => {
                let doubled = random.percent(20).then(|| apply("+", [Term::Field(field), Term::Field(Field::V)]));
                aggregate(random.pick(&["SUM", "SUM", "MIN", "MAX", "AVG"]), doubled.or(Some(Term::Field(field))))
            }
            8 => apply(random.pick(&["+", "-", "*"]), [self.number(own, 0), self.number(own, 0)]),
            9 => apply("/", [self.number(own, 0), long(2)]),
            10 => apply("COALESCE", [self.read(own, Field::V), long(1)]),
            11 => apply("ABS", [apply("-", [self.number(own, 0), long(2)])]),
            _ => self.read(own, field),
        }
    }

    fn test(&self, own: Label, depth: usize) -> Term {
        let (random, here) = (self.random, |field| self.near(own, field, 0));
        let has_others = self.remembers || self.looks_back || self.looks_ahead;
        match random.below(if depth == 0 { 15 } else { 20 }) {
            0 => here(Field::Ok),
            1 => apply("IN", [here(Field::S), text("a"), text(random.pick(&["b", "c"]))]),
            2 => apply("BETWEEN", [here(Field::V), long(random.between(0, 2)), long(random.between(2, 4))]),
            3 => apply("=", [apply("%", [here(Field::V), long(2)]), long(0)]),
            4 => apply(random.pick(&["IS NULL", "IS NOT NULL", "IS NOT NULL"]), [self.number(Some(own), 0)]),
            5 if has_others => self.comparison(here(Field::S), self.read(Some(own), Field::S)),
            6 if has_others => {
                let (before, length) =
                    (self.read(Some(own), Field::Ts), Term::Interval(random.between(1, 3) * self.tick));
                if random.percent(50) {
                    self.comparison(apply("-", [here(Field::Ts), before]), length)
                } else {
                    self.comparison(here(Field::Ts), apply("+", [before, length]))
                }
            }
            7..12 if has_others => self.comparison(here(Field::V), self.number(Some(own), 1)),
            15..19 => apply(random.pick(&["OR", "OR", "AND"]), [self.test(own, 0), self.test(own, 0)]),
            19 => apply("NOT", [self.test(own, 0)]),
            _ => self.comparison(self.number(Some(own), 0), long(random.between(1, 3))),
        }
    }

    /// The first tells matches apart, and the second is a number, for the outer `WHERE`.
    fn measure(&self, number: usize) -> Term {
        let (random, field) = (self.random, self.random.pick(&[SERIAL, Field::Ts, Field::S]));
        match random.below(10) {
            _ if number == 1 => Term::Aggregate("SUM", Rows::default(), Some(Box::new(Term::Field(SERIAL)))),
            _ if number == 2 => self.number(None, 1),
            0 | 1 => Term::Classifier(random.percent(30).then(|| random.pick(&self.names))),
            2 => Term::MatchNumber,
            3 | 4 => Term::Aggregate(random.pick(&["MIN", "MAX"]), self.rows(None), Some(Box::new(Term::Field(field)))),
            5 => apply("CASE", [self.comparison(self.number(None, 0), long(2)), text("yes"), text("no")]),
            _ => self.read(None, field),
        }
    }

    fn filter(&self) -> Term {
        match self.random.below(3) {
            0 => apply(self.random.pick(&["IS NULL", "IS NOT NULL"]), [Term::Measure(2)]),
            _ => self.comparison(Term::Measure(2), long(self.random.between(1, 3))),
        }
    }
}
