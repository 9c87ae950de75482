//! What waits for the first window of a log, spelled out as tests of the run's age.

use super::deadline::{Limit, deadline};
use super::expr::Scope;
use super::steps::{Level, Step};
use crate::model::{Expr, Feed, Form, Function, Pattern, Time, Value, Var, Window};

/// The time since the origin.
pub const AGE: Var = Var(usize::MAX, "age");

/// `own` are the types that this rule inserts, and `inserted` those that any rule does.
pub fn add_waits(rule: &mut Level, own: &[Feed], inserted: &[Feed]) {
    let is_about_silence = |step: &Step, branch: &[Step]| match step {
        _ if !Level(vec![vec![step.clone()]]).patterns().any(|pattern| pattern.of.is_event()) => true,
        Step::Not(_) => true,
        Step::Aggregate(..) => Waits { markers: &[] }.limit(step, &mut branch.to_vec(), false),
        _ => false,
    };
    for branch in &mut rule.0 {
        let is_silence = branch.iter().all(|step| is_about_silence(step, branch));
        Waits { markers: if is_silence { own } else { inserted } }.branch(branch, false);
    }
}

pub fn length(window: &Window) -> Option<Time> {
    match *window {
        Window::Time(size) | Window::Batch(size, ..) => Some(size),
        Window::Length(..) | Window::Distinct(_) | Window::Session(_) => None,
    }
}

struct Waits<'a> {
    markers: &'a [Feed],
}

/// How long after the origin a pattern may lack events.
fn unseen(pattern: &Pattern) -> Time {
    pattern.windows.iter().filter_map(length).min().unwrap_or(0)
}

fn is_older(than: Time) -> Expr {
    Expr::binary(Expr::Var(AGE), ">=", Expr::long(than))
}

impl Waits<'_> {
    fn branch(&self, steps: &mut Vec<Step>, negated: bool) {
        for step in steps.clone().iter().filter(|step| matches!(step, Step::Aggregate(..))) {
            self.limit(step, steps, negated);
        }
        let mut tests = Vec::new();
        for step in steps.iter_mut().filter(|step| step.inner().is_some()) {
            let is_bounded = deadline(step, Scope::of(&[])) != Limit::Unlimited;
            let (inner, negated) = match step {
                Step::Exists(inner) => (inner, negated),
                Step::Not(inner) if !is_bounded => {
                    tests.extend((!negated).then(|| Step::Eval(is_older(self.wait(inner)))));
                    (inner, !negated)
                }
                Step::Aggregate(inner, _) if !is_bounded => (inner, false),
                _ => continue,
            };
            inner.0.iter_mut().for_each(|branch| self.branch(branch, negated));
        }
        steps.extend(tests);
    }

    fn wait(&self, level: &Level) -> Time {
        let wait = |step: &Step| match step {
            Step::Pattern(it) if !self.markers.contains(&it.feed()) => unseen(it),
            Step::Exists(inner) => self.wait(inner),
            _ => 0,
        };
        level.direct().map(wait).max().unwrap_or(0)
    }

    /// Makes the limits on one aggregate's totals wait, and says whether there were any.
    fn limit(&self, aggregate: &Step, steps: &mut [Step], negated: bool) -> bool {
        let Step::Aggregate(body, form) = aggregate else { return false };
        let window = |body| Waits { markers: &[] }.wait(body);
        let peers = steps.iter().flat_map(|step| match step {
            Step::Aggregate(other, form) if window(other) == window(body) => totals(form),
            _ => Vec::new(),
        });
        let mut limits = Limits { own: totals(form), peers: peers.collect(), this: None, wait: self.wait(body) };
        let mut each_test = |act: &mut dyn FnMut(&mut Limits, &mut Expr)| {
            for step in steps.iter_mut().filter(|_| self.wait(body) > 0) {
                limits.this = None;
                let tests = match step {
                    Step::Pattern(Pattern { shape, .. }) | Step::From(shape, _) => &mut shape.tests[..],
                    Step::Eval(test) => std::slice::from_mut(test),
                    Step::Aggregate(_, Form::Results { tests, .. }) => tests,
                    Step::Aggregate(other, Form::From { shape, function, .. }) => {
                        let first = |body: &Level| body.patterns().next().map(|pattern| pattern.id);
                        limits.this = total(function).filter(|_| first(other) == first(body));
                        &mut shape.tests
                    }
                    Step::Not(_) | Step::Exists(_) => continue,
                };
                tests.iter_mut().for_each(|test| act(&mut limits, test));
            }
        };
        let (mut floored, mut found) = (Vec::new(), false);
        each_test(&mut |limits, test| floored.extend(limits.floored(test).into_iter().filter(|_| !negated)));
        // All the names in a `from accumulate` are of one total.
        if matches!(form, Form::From { .. }) && !floored.is_empty() {
            return false;
        }
        each_test(&mut |limits, test| {
            limits.own.retain(|(var, _)| !floored.iter().any(|side| side.uses(|it| it == *var)));
            found |= limits.rewrite(test, negated, false);
        });
        found
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Total {
    Count,
    Sum,
}

fn total(function: &Function) -> Option<Total> {
    match function {
        Function::Count | Function::Collect | Function::Of("count" | "countDistinct", _) => Some(Total::Count),
        Function::Of("collectList" | "collectSet" | "changes", _) | Function::Frequency(_) => Some(Total::Count),
        Function::SumOfDoubles(_) | Function::Of("sum" | "sumBD", _) => Some(Total::Sum),
        _ => None,
    }
}

fn totals(form: &Form) -> Vec<(Var, Total)> {
    match form {
        Form::Results { results, .. } => results.iter().filter_map(|(var, it)| Some((*var, total(it)?))).collect(),
        Form::From { shape, function, .. } => {
            shape.vars().into_iter().filter_map(|var| Some((var, total(function)?))).collect()
        }
    }
}

struct Limits {
    own: Vec<(Var, Total)>,
    /// The totals over windows of the same length, its own among them.
    peers: Vec<(Var, Total)>,
    /// What `size` and `longValue` are of.
    this: Option<Total>,
    wait: Time,
}

impl Limits {
    /// The totals that the test needs to be above a limit, other than a constant that 1 meets.
    fn floored(&self, test: &Expr) -> Vec<Expr> {
        let (total, operator, limit) = match test {
            Expr::Binary(left, "&&", right) => return [self.floored(left), self.floored(right)].concat(),
            Expr::Binary(total, operator @ (">" | ">="), limit) => (total, *operator, limit),
            Expr::Binary(limit, operator @ ("<" | "<="), total) => (total, *operator, limit),
            _ => return Vec::new(),
        };
        let constant = if let Expr::Literal(value) = &**limit { value.number() } else { None };
        let is_met_by_one =
            constant.is_some_and(|least| if operator.ends_with('=') { 1.0 >= least } else { 1.0 > least });
        let is_floor = self.growing(total).is_some() && !self.has_peer(limit) && !is_met_by_one;
        Vec::from_iter(is_floor.then(|| Expr::clone(total)))
    }

    /// `negated` counts every negation around the test, and `by_sign` only those that are written `!`.
    fn rewrite(&self, test: &mut Expr, negated: bool, by_sign: bool) -> bool {
        let (left, operator, right) = match test {
            Expr::Not(inner) => return self.rewrite(inner, !negated, !by_sign),
            Expr::Binary(left, "&&" | "||", right) => {
                return self.rewrite(left, negated, by_sign) | self.rewrite(right, negated, by_sign);
            }
            Expr::Binary(left, operator, right) => (&**left, *operator, &**right),
            _ => return false,
        };
        let mirrored = operator.replace('<', "#").replace('>', "<").replace('#', ">");
        let waits = self.could_turn(left, operator, right, negated, by_sign)
            || self.could_turn(right, &mirrored, left, negated, by_sign);
        if waits {
            *test = match negated {
                false => Expr::binary(is_older(self.wait), "&&", test.clone()),
                true => Expr::binary(Expr::Not(Box::new(is_older(self.wait))), "||", test.clone()),
            };
        }
        waits
    }

    /// Whether more members could undo what the comparison does for the match.
    fn could_turn(&self, side: &Expr, operator: &str, limit: &Expr, negated: bool, by_sign: bool) -> bool {
        let Some(total) = self.growing(side).filter(|_| !self.has_peer(limit)) else { return false };
        let constant = if let Expr::Literal(value) = limit { Some(value.number().unwrap_or(f64::NAN)) } else { None };
        let is_equality = matches!(operator, "==" | "!=");
        let is_sign = |constant: f64| total == Total::Sum && (constant < 0.0 || (constant == 0.0 && !is_equality));
        if constant.is_some_and(|constant| constant.is_nan() || is_sign(constant)) {
            return false;
        }
        let (negated, by_sign) = (negated != (operator == "!="), by_sign != (operator == "!="));
        match operator {
            "<" | "<=" => !negated,
            ">" | ">=" => negated,
            "==" | "!=" if constant == Some(0.0) => !negated,
            "==" | "!=" => negated && (by_sign || constant.is_some()),
            _ => false,
        }
    }

    fn has_peer(&self, expr: &Expr) -> bool {
        expr.uses(|var| self.peers.iter().any(|peer| peer.0 == var))
    }

    fn growing(&self, expr: &Expr) -> Option<Total> {
        let is_positive = |expr: &Expr| matches!(expr, Expr::Literal(Value::Long(1..))) || is_fraction(expr);
        match expr {
            Expr::Var(var) => self.own.iter().find(|own| own.0 == *var).map(|own| own.1),
            Expr::Property(_) => self.this,
            Expr::Method("size", list) => self.growing(&list[0]),
            Expr::Binary(total, "+" | "-", other) if !self.has_peer(other) => self.growing(total),
            Expr::Binary(total, "*" | "/", factor) if is_positive(factor) => self.growing(total),
            _ => None,
        }
    }
}

fn is_fraction(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(Value::Double(number)) if *number > 0.0)
}
