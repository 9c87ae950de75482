//! The shapes that most real rules have. An engine has shortcuts for them, which free-form rules would seldom take.

use super::*;

impl Generator {
    pub(super) fn idiom(&self, scope: &mut Scope) -> Vec<Condition> {
        let key = self.random.pick(&[Field::K, Field::K, Field::S]);
        let mut conditions = match self.random.below(10) {
            _ if self.has(LikeJoins) => self.like_join(scope),
            _ if self.has(Totals) => self.moving_aggregate(key, scope),
            _ if self.has(Lookups) => self.lookup(key, scope),
            2.. if self.many_rules => vec![self.filter(key, scope)],
            0 if !self.many_rules => vec![self.filter(key, scope)],
            0..=4 => self.chain(key, scope),
            5 | 6 => self.nearby_aggregate(key, scope),
            _ => self.moving_aggregate(key, scope),
        };
        conditions.extend(self.random.percent(10).then(|| self.condition(0, 0, scope)));
        conditions
    }

    /// A pattern with just these windows, and mostly just these constraints.
    pub(super) fn exactly(
        &self,
        of: &Rc<Type>,
        mut tests: Vec<Expr>,
        windows: Vec<Window>,
        scope: &mut Scope,
    ) -> Pattern {
        tests.extend(self.random.percent(12).then(|| self.own_test(of)));
        let mut pattern = self.pattern_of(of, 0, scope);
        if pattern.shape.bind.is_none() {
            let var = *pattern.shape.bind.insert(self.var("$e"));
            scope.push((var, Kind::Thing(of.clone())));
        }
        pattern.shape.tests = tests;
        Pattern { windows, named: None, ..pattern }
    }

    pub(super) fn logged_type(&self) -> &Rc<Type> {
        &self.types[self.random.below(3)]
    }

    pub(super) fn same(&self, key: Field, scope: &Scope) -> Vec<Expr> {
        let other = self.earlier(key, scope).filter(|_| self.random.percent(90));
        Vec::from_iter(other.map(|other| Expr::binary(Expr::Field(key), "==", other)))
    }

    fn filter(&self, key: Field, scope: &mut Scope) -> Condition {
        let field = self.random.pick(&[Field::V, Field::X]);
        let mut tests = vec![Expr::binary(Expr::Field(key), "==", self.literal(key))];
        tests.push(Expr::binary(Expr::Field(field), self.comparison(), self.literal(field)));
        tests.retain(|_| self.random.percent(if self.has(Words) { 15 } else { 85 }));
        tests.extend((0..self.random.between(1, 2)).filter(|_| self.has(Words)).map(|_| self.word_test()));
        let of = if self.random.percent(80) { &self.types[0] } else { self.logged_type() };
        Condition::Pattern(self.exactly(of, tests, Vec::new(), scope))
    }

    /// A temporal constraint against the last event, mostly with this operator and a short range.
    pub(super) fn near_the_last(&self, name: &'static str, scope: &Scope) -> Expr {
        let last = Expr::Var(super::expr::events(scope).next_back().unwrap());
        if self.random.percent(35) {
            return self.relate(Expr::This, last, true);
        }
        let least = self.random.pick(&[0, 0, 1, 1, 3]) * self.tick;
        let operator = Operator { name, parameters: vec![least, least + self.ticks(0, 6)], negated: false };
        Expr::Temporal(Box::new(Expr::This), operator, Box::new(last))
    }

    /// An aggregate over what came just before an event, or just after it.
    fn nearby_aggregate(&self, key: Field, scope: &mut Scope) -> Vec<Condition> {
        let first = self.exactly(self.logged_type(), Vec::new(), Vec::new(), scope);
        let of = if self.random.percent(50) { &first.of } else { self.logged_type() };
        let (mut tests, mut inner) = (self.same(key, scope), scope.clone());
        tests.push(self.near_the_last(self.random.pick(&["before", "before", "after"]), scope));
        let body = vec![Condition::Pattern(self.exactly(of, tests, Vec::new(), &mut inner))];
        let members = inner.split_off(scope.len());
        let form = self.results(false, &members, scope);
        vec![Condition::Pattern(first), Condition::Aggregate(self.with_rate(Aggregate { body, form }, &members, scope))]
    }

    /// Events with one key that follow each other. The last may be missing.
    fn chain(&self, key: Field, scope: &mut Scope) -> Vec<Condition> {
        let mut chain = vec![Condition::Pattern(self.exactly(self.logged_type(), Vec::new(), Vec::new(), scope))];
        for left in (0..self.random.pick(&[1, 1, 2])).rev() {
            let (of, mut tests) = (self.logged_type(), self.same(key, scope));
            tests.push(self.near_the_last("after", scope));
            tests.extend(self.random.percent(30).then(|| self.join_test(of, scope)).flatten());
            chain.push(if left == 0 && self.random.percent(45) {
                let last = vec![Condition::Pattern(self.exactly(of, tests, Vec::new(), &mut scope.clone()))];
                if self.random.percent(80) { Condition::Not(last) } else { Condition::Exists(last) }
            } else {
                Condition::Pattern(self.exactly(of, tests, Vec::new(), scope))
            });
        }
        chain
    }

    /// A join by `k`, of which either pattern may ask for a constant, and the other for a range.
    fn like_join(&self, scope: &mut Scope) -> Vec<Condition> {
        let random = &self.random;
        let points = || self.types[..3].iter().filter(|of| of.extent() == Extent::Point);
        let [one, other] = [points().next(), points().next_back()].map(|of| of.unwrap_or(&self.types[0]));
        let field = random.pick(&[Field::V, Field::S]);
        let mut tests = [
            vec![Expr::binary(Expr::Field(field), "==", self.literal(field))],
            vec![Expr::binary(Expr::Field(Field::V), self.comparison(), self.literal(Field::V))],
        ];
        tests.rotate_left(usize::from(random.percent(30)));
        let [first, mut second] = tests;
        let first = self.exactly(one, first, Vec::new(), scope);
        second.extend(self.same(Field::K, scope));
        second.push(self.near_the_last(random.pick(&["after", "after", "before"]), scope));
        second.extend(random.percent(20).then(|| self.join_test(other, scope)).flatten());
        [first, self.exactly(other, second, Vec::new(), scope)].map(Condition::Pattern).into()
    }

    /// An aggregate over a window: for the key of the latest event, for each key, or of all.
    fn moving_aggregate(&self, key: Field, scope: &mut Scope) -> Vec<Condition> {
        let (random, of) = (&self.random, self.logged_type());
        let batch = self.batch.take();
        let has_latest = random.percent(if batch.is_some() { 10 } else { 60 });
        let latest = has_latest.then(|| self.exactly(of, Vec::new(), vec![Window::Length(1, None)], scope));
        let windows = match batch {
            Some(batch) => vec![batch],
            None if random.percent(65) => vec![Window::Time(self.ticks(1, 7))],
            None => self.windows(),
        };
        let of = if random.percent(85) { of } else { self.logged_type() };
        let mut inner = scope.clone();
        let mut ties = self.same(key, scope);
        if self.maybe(Totals, 30) {
            ties.extend(self.same(random.pick(&[Field::V, Field::X]), scope));
        }
        let member = self.exactly(of, ties, if self.maybe(Totals, 10) { Vec::new() } else { windows }, &mut inner);
        let (members, outer) = (inner[scope.len()..].to_vec(), scope.clone());
        let mut form = self.results(latest.is_none() && random.percent(70), &members, scope);
        if let (Form::Results { results, tests, .. }, true) = (&mut form, random.percent(50)) {
            let (mean, field) = (self.var("$r"), random.pick(&[Field::X, Field::V]));
            scope.retain(|(var, _)| var.1 == "$g" || outer.iter().any(|bound| bound.0 == *var));
            *results = vec![(mean, Function::Of("average", self.value(field, &members)))];
            let scaled = Expr::binary(Expr::Var(mean), "*", Expr::Literal(Value::Double(random.pick(&[1.0, 1.1]))));
            *tests = vec![Expr::binary(self.value(field, &outer), self.comparison(), scaled)];
        }
        let aggregate = Aggregate { body: vec![Condition::Pattern(member)], form };
        let aggregate = Condition::Aggregate(self.with_rate(aggregate, &members, scope));
        latest.map(Condition::Pattern).into_iter().chain([aggregate]).collect()
    }
}
