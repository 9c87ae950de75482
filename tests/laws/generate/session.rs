//! Aggregates over session windows, and what stands around them.

use super::*;

impl Generator {
    pub(super) fn around_a_session(&self, scope: &mut Scope) -> Vec<Condition> {
        let chance = if self.has(Idioms) { 8 } else { 30 };
        let mut conditions = Vec::from_iter(self.random.percent(chance).then(|| self.condition(0, 50, scope)));
        conditions.push(Condition::Aggregate(self.sessions(scope)));
        conditions.extend(self.random.percent(chance).then(|| self.condition(0, 50, scope)));
        conditions
    }

    /// Of one type, or of two that bind the same variables. Their patterns read nothing from outside.
    fn sessions(&self, scope: &mut Scope) -> Aggregate {
        let (gap, mut members) = (self.ticks(1, 5), Scope::new());
        let pattern = |scope: &mut Scope| {
            let of = self.random.any(self.types.iter().filter(|of| of.is_event())).unwrap();
            Pattern { windows: vec![Window::Session(gap)], ..self.pattern_of(of, 0, scope) }
        };
        let mut first = pattern(&mut members);
        let key = self.var("$k");
        first.shape.binds.push((key, Expr::Field(Field::K)));
        members.push((key, Kind::Like(Field::K)));
        let mut body = Condition::Pattern(first.clone());
        if self.maybe(Or, 40) {
            let mut other = pattern(&mut Scope::new());
            (other.shape.bind, other.shape.binds) = (None, first.shape.binds);
            body = Condition::Or(vec![vec![body], vec![Condition::Pattern(other)]]);
            members.retain(|bound| body.vars().contains(&bound.0));
        }
        if self.random.percent(40) {
            return self.summarised(vec![body], &members, scope);
        }
        let form = self.results(true, &members, scope);
        self.with_rate(Aggregate { body: vec![body], form }, &members, scope)
    }
}
