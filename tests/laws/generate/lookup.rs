//! Shapes that are quadratic unless the engine passes over rows, where passing over one too many is the fault to find.

use super::expr::events;
use super::*;

fn temporal(name: &'static str, parameters: Vec<Time>, other: Var) -> Expr {
    Expr::Temporal(Box::new(Expr::This), Operator { name, parameters, negated: false }, Box::new(Expr::Var(other)))
}

fn of_both(function: &'static str, operator: &'static str, other: Var) -> Expr {
    Expr::binary(Expr::Call(function, vec![Expr::This]), operator, Expr::Call(function, vec![Expr::Var(other)]))
}

impl Generator {
    pub(super) fn lookup(&self, key: Field, scope: &mut Scope) -> Vec<Condition> {
        let random = &self.random;
        let shape = random.below(12);
        let is_latest = shape >= 9 && random.percent(50);
        let first = self.exactly(
            self.logged_type(),
            Vec::new(),
            Vec::from_iter(is_latest.then_some(Window::Length(1, None))),
            scope,
        );
        let (of, event) = (first.of.clone(), events(scope).next_back().unwrap());
        let mut conditions = vec![Condition::Pattern(first)];
        match shape {
            0..=2 => {
                conditions.push(self.partner(vec![self.odd_key(event), self.near_the_last("after", scope)], scope))
            }
            3 => conditions.push(self.partner([self.same(key, scope), self.compared_times(event)].concat(), scope)),
            4 | 5 => conditions.push(self.range(key, event, scope)),
            6..=8 => conditions.extend(self.neighbour(key, (&of, event), scope)),
            _ => conditions.push(self.others(key, (&of, event), is_latest, scope)),
        }
        conditions
    }

    /// A pattern with these constraints, by itself or under a `not` or an `exists`.
    fn partner(&self, tests: Vec<Expr>, scope: &mut Scope) -> Condition {
        self.partner_of(self.logged_type(), tests, scope)
    }

    fn partner_of(&self, of: &Rc<Type>, tests: Vec<Expr>, scope: &mut Scope) -> Condition {
        let inner = |tests| vec![Condition::Pattern(self.exactly(of, tests, Vec::new(), &mut scope.clone()))];
        match self.random.below(5) {
            0 => Condition::Not(inner(tests)),
            1 | 2 => Condition::Exists(inner(tests)),
            _ => Condition::Pattern(self.exactly(of, tests, Vec::new(), scope)),
        }
    }

    fn odd_key(&self, event: Var) -> Expr {
        let (own, theirs) = (Expr::Field, |field| Expr::Get(event, field, false));
        let small =
            |value| Expr::binary(value, self.random.pick(&["+", "%", "*"]), Expr::long(self.random.between(0, 2)));
        match self.random.below(9) {
            0 => Expr::binary(small(own(Field::K)), "==", small(theirs(Field::V))),
            1 => Expr::binary(own(Field::X), "==", theirs(Field::K)),
            2 => Expr::binary(own(Field::V), "==", small(theirs(Field::X))),
            3 => Expr::Method(
                "equalsIgnoreCase",
                vec![own(Field::S), Expr::Method("toUpperCase", vec![theirs(Field::S)])],
            ),
            4 => Expr::In(Box::new(own(Field::K)), false, vec![theirs(Field::K), theirs(Field::V)]),
            5 | 6 => Expr::binary(self.odd_key(event), self.random.pick(&["||", "||", "&&"]), self.odd_key(event)),
            _ => {
                let field = self.random.pick(&[Field::K, Field::S, Field::X]);
                Expr::binary(own(field), "==", theirs(field))
            }
        }
    }

    fn compared_times(&self, event: Var) -> Vec<Expr> {
        let random = &self.random;
        let edge = |of| Expr::Call(random.pick(&["start", "start", "end"]), vec![of]);
        let limit = |_| {
            let (own, theirs, millis) = (edge(Expr::This), edge(Expr::Var(event)), Expr::long(self.ticks(-2, 4) / MS));
            match random.below(3) {
                0 => Expr::binary(Expr::binary(own, "-", theirs), self.comparison(), millis),
                1 => Expr::binary(
                    Expr::Call("Math.abs", vec![Expr::binary(own, "-", theirs)]),
                    self.comparison(),
                    millis,
                ),
                _ => Expr::binary(own, self.comparison(), Expr::binary(theirs, "+", millis)),
            }
        };
        (0..random.between(1, 2)).map(limit).collect()
    }

    fn range(&self, key: Field, event: Var, scope: &mut Scope) -> Condition {
        let random = &self.random;
        let field =
            || if self.has(Decimals) { Field::M } else { random.pick(&[Field::K, Field::V, Field::V, Field::X]) };
        let end =
            |operators| Expr::binary(Expr::Field(field()), random.pick(operators), Expr::Get(event, field(), false));
        let mut tests = vec![end(&["<", "<=", "<="]), end(&[">", ">=", ">="])];
        tests.extend(self.same(key, scope).into_iter().filter(|_| random.percent(30)));
        let facts = self.types.iter().filter(|of| !of.is_event() && random.percent(80));
        self.partner_of(random.any(facts).unwrap_or_else(|| self.logged_type()), tests, scope)
    }

    /// The very next event, or the latest before it.
    fn neighbour(&self, key: Field, (of, event): (&Rc<Type>, Var), scope: &mut Scope) -> [Condition; 2] {
        let (random, is_next) = (&self.random, self.random.percent(50));
        let of = if random.percent(70) { of } else { self.logged_type() };
        let is_keyed = random.percent(60);
        let same = |other| is_keyed.then(|| Expr::binary(Expr::Field(key), "==", Expr::Get(other, key, false)));
        let near = vec![self.ticks(0, 1), self.ticks(4, 12)];
        let near = temporal(if is_next { "after" } else { "before" }, near, event);
        let second = self.exactly(of, same(event).into_iter().chain([near]).collect(), Vec::new(), scope);
        let other = events(scope).next_back().unwrap();
        let (earlier, later) = if is_next { (event, other) } else { (other, event) };
        let mut tests = Vec::from_iter(same(random.pick(&[earlier, later])));
        tests.push(match random.below(6) {
            0 => of_both("start", random.pick(&[">", ">="]), earlier),
            1 => temporal("after", vec![self.ticks(0, 1), self.ticks(3, 14)], earlier),
            2 => temporal("after", vec![self.ticks(0, 1)], earlier),
            _ => temporal("after", Vec::new(), earlier),
        });
        tests.extend(
            random.percent(80).then(|| temporal("before", Vec::from_iter(random.percent(30).then_some(0)), later)),
        );
        tests.extend(match random.below(8) {
            0 | 1 => Some(of_both("seq", ">", earlier)),
            2 => Some(Expr::binary(Expr::This, "!=", Expr::Var(earlier))),
            3 => Some(Expr::binary(Expr::Field(Field::V), self.comparison(), Expr::Get(earlier, Field::V, false))),
            4 => Some(Expr::binary(of_both("start", ">", earlier), "||", of_both("seq", ">", earlier))),
            _ => None,
        });
        let blocker = self.exactly(of, tests, Vec::new(), &mut scope.clone());
        [Condition::Pattern(second), Condition::Not(vec![Condition::Pattern(blocker)])]
    }

    /// An aggregate of the other events, often a list that is only asked for its size or for an item.
    fn others(&self, key: Field, (of, event): (&Rc<Type>, Var), in_window: bool, scope: &mut Scope) -> Condition {
        let (random, mut inner) = (&self.random, scope.clone());
        let mut tests = self.same(key, scope);
        tests.extend(random.percent(70).then(|| Expr::binary(Expr::This, "!=", Expr::Var(event))));
        tests.extend((!in_window).then(|| temporal("before", vec![0, self.ticks(3, 12)], event)));
        let member = self.exactly(of, tests, if in_window { self.windows() } else { Vec::new() }, &mut inner);
        let members = inner.split_off(scope.len());
        let mut form = self.results(false, &members, scope);
        if let (Form::Results { results, tests, .. }, true) = (&mut form, random.percent(60)) {
            let (list, field) = (self.var("$r"), random.pick(&[Field::V, Field::S, Field::X]));
            let items = self.earlier(field, &members).unwrap();
            results.push((list, Function::Of(random.pick(&["collectList", "collectSet"]), items)));
            tests.push(match random.percent(50) {
                true => {
                    Expr::binary(Expr::Method("size", vec![Expr::Var(list)]), self.comparison(), self.literal(Field::K))
                }
                false => Expr::binary(
                    Expr::Var(list),
                    random.pick(&["contains", "not contains"]),
                    Expr::Get(event, field, false),
                ),
            });
        }
        Condition::Aggregate(Aggregate { body: vec![Condition::Pattern(member)], form })
    }
}
