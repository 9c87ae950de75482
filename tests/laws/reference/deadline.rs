//! Whether a condition is bounded, and its deadline.

use super::expr::{Scope, interval};
use super::steps::{Level, Step};
use super::temporal::{End, Side, inequalities};
use crate::model::{Expr, Pattern, Time, Var};

/// An upper limit on a time. Earlier limits sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Null,
    At { time: Time, inclusive: bool },
    Unlimited,
}

impl Limit {
    fn plus(self, slack: Time, strict: bool) -> Limit {
        match self {
            Limit::At { time, inclusive } => Limit::At { time: time + slack, inclusive: inclusive && !strict },
            other => other,
        }
    }
}

/// The deadline of a `not`, `exists` or aggregate, given what is bound before it. `Unlimited` if it is not bounded.
pub fn deadline(step: &Step, scope: Scope) -> Limit {
    let level = step.inner().unwrap();
    if matches!(step, Step::Aggregate(..)) && level.patterns().any(|pattern| !pattern.windows.is_empty()) {
        return Limit::Unlimited;
    }
    Search::over(level, scope).latest.unwrap_or(Limit::Unlimited)
}

/// The variables that a condition's limits refer to.
pub fn limited_by(step: &Step) -> Vec<Var> {
    Search::over(step.inner().unwrap(), Scope::of(&[])).referred
}

/// Whether some condition limits only the start of a type that arrives at its end and has no `@longest`.
pub fn cannot_be_judged(top: &Level) -> bool {
    top.steps().iter().filter_map(|step| step.inner()).any(|level| Search::over(level, Scope::of(&[])).refused)
}

struct Search<'a> {
    scope: Scope<'a>,
    /// Variables bound inside the condition, with the limits on their start and end.
    inner: Vec<(Var, (Limit, Limit))>,
    latest: Option<Limit>,
    referred: Vec<Var>,
    refused: bool,
}

const NO_LIMITS: (Limit, Limit) = (Limit::Unlimited, Limit::Unlimited);

impl<'a> Search<'a> {
    fn over(level: &Level, scope: Scope<'a>) -> Search<'a> {
        let mut search = Search { scope, inner: Vec::new(), latest: None, referred: Vec::new(), refused: false };
        search.level(level);
        search
    }

    fn level(&mut self, level: &Level) {
        for branch in &level.0 {
            let outside = self.inner.len();
            branch.iter().for_each(|step| self.step(step));
            self.inner.truncate(outside);
        }
    }

    fn step(&mut self, step: &Step) {
        step.inner().into_iter().for_each(|level| self.level(level));
        let vars = match step {
            Step::Pattern(Pattern { shape, .. }) | Step::From(shape, _) => shape.vars(),
            Step::Aggregate(_, form) => form.vars(),
            _ => Vec::new(),
        };
        self.inner.extend(vars.into_iter().map(|var| (var, NO_LIMITS)));
        if let Some(pattern) = step.pattern().filter(|pattern| pattern.of.is_event()) {
            let (start, end) = self.limits(pattern);
            let entry = if pattern.of.arrives_at_end() { end } else { start };
            self.refused |= entry == Limit::Unlimited && start != Limit::Unlimited;
            self.latest = self.latest.max(Some(entry));
            self.inner.extend(pattern.shape.bind.map(|var| (var, (start, end))));
        }
    }

    fn inner(&self, var: Var) -> Option<(Limit, Limit)> {
        self.inner.iter().rfind(|inner| inner.0 == var).map(|inner| inner.1)
    }

    fn limits(&mut self, pattern: &Pattern) -> (Limit, Limit) {
        let (mut start, mut end) = NO_LIMITS;
        for test in &pattern.shape.tests {
            match test {
                Expr::Binary(left, "==", right) => {
                    if let (Expr::This, Expr::Var(var)) = (&**left, &**right) {
                        let shared = self.inner(*var).unwrap_or(NO_LIMITS);
                        (start, end) = (start.min(shared.0), end.min(shared.1));
                    }
                }
                Expr::Temporal(left, operator, right) if !operator.negated => {
                    let (side, other) = match (&**left, &**right) {
                        (Expr::This, other) => (Side::Left, other),
                        (other, Expr::This) => (Side::Right, other),
                        _ => continue,
                    };
                    for rule in inequalities(operator).iter().filter(|rule| rule.side == side) {
                        let own = if rule.lower == End::Start { &mut start } else { &mut end };
                        *own = rule.upper.of(self.operand(other)).plus(rule.slack, rule.strict).min(*own);
                        other.walk(&mut |part| {
                            if let Expr::Var(var) | Expr::Get(var, ..) = part {
                                self.referred.push(*var);
                            }
                        });
                    }
                }
                _ => {}
            }
        }
        let by_start = pattern.of.longest().map_or(Limit::Unlimited, |longest| start.plus(longest, false));
        (start.min(end), end.min(by_start))
    }

    /// The limits on the start and end of what `this` is compared with.
    fn operand(&self, expr: &Expr) -> (Limit, Limit) {
        if let Expr::Var(var) = expr
            && let Some(limits) = self.inner(*var)
        {
            return limits;
        }
        if let Expr::Call(name @ ("start" | "end"), event) = expr {
            let (start, end) = self.operand(&event[0]);
            return if *name == "start" { (start, start) } else { (end, end) };
        }
        let mut unknown = expr.uses(|var| self.inner(var).is_some());
        expr.walk(&mut |part| unknown |= matches!(part, Expr::This | Expr::Field(_)));
        let at = |time| Limit::At { time, inclusive: true };
        match interval(&self.scope.value(expr)) {
            _ if unknown => NO_LIMITS,
            Some((start, end)) => (at(start), at(end)),
            None => (Limit::Null, Limit::Null),
        }
    }
}
