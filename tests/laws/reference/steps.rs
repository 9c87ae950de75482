//! Conditions in a normal form: `or` multiplied out, `forall` spelled with `not`, and `&&` split.

use crate::model::{Condition, Expr, Form, Function, Pattern, Shape, Time, Value};

/// Alternatives, each a list of steps that must all hold.
#[derive(Clone, Debug)]
pub struct Level(pub Vec<Vec<Step>>);

#[derive(Clone, Debug)]
pub enum Step {
    Pattern(Pattern),
    Not(Level),
    Exists(Level),
    Eval(Expr),
    Aggregate(Level, Form),
    From(Shape, Expr),
}

impl Level {
    /// A rule's conditions. Each branch has patterns of its own, since it may read other fields from them.
    pub fn of_rule(conditions: &[Condition]) -> Level {
        fn renumber(step: &mut Step, branch: usize) {
            match step {
                Step::Pattern(pattern) => pattern.id += branch << 16,
                Step::Not(level) | Step::Exists(level) | Step::Aggregate(level, _) => {
                    level.0.iter_mut().flatten().for_each(|step| renumber(step, branch));
                }
                Step::Eval(_) | Step::From(..) => {}
            }
        }
        let mut level = Level::new(conditions);
        for (branch, steps) in level.0.iter_mut().enumerate() {
            steps.iter_mut().for_each(|step| renumber(step, branch));
        }
        level
    }

    pub fn new(conditions: &[Condition]) -> Level {
        let mut branches = vec![Vec::new()];
        for condition in conditions {
            let choices = match condition {
                Condition::Or(choices) => choices.iter().flat_map(|choice| Level::new(choice).0).collect(),
                _ => vec![vec![step(condition)]],
            };
            let extend = |branch: &Vec<Step>| choices.iter().map(|choice| [&branch[..], choice].concat()).collect();
            branches = branches.iter().flat_map::<Vec<_>, _>(extend).collect();
        }
        Level(branches)
    }

    /// The steps directly at this level.
    pub fn direct(&self) -> impl Iterator<Item = &Step> {
        self.0.iter().flatten()
    }

    /// The steps at every depth.
    pub fn steps(&self) -> Vec<&Step> {
        let within = |step| [vec![step], Step::inner(step).map(Level::steps).unwrap_or_default()].concat();
        self.direct().flat_map(within).collect()
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.steps().into_iter().filter_map(Step::pattern)
    }
}

impl Step {
    pub fn pattern(&self) -> Option<&Pattern> {
        if let Step::Pattern(pattern) = self { Some(pattern) } else { None }
    }

    pub fn inner(&self) -> Option<&Level> {
        match self {
            Step::Not(level) | Step::Exists(level) | Step::Aggregate(level, _) => Some(level),
            _ => None,
        }
    }

    /// For an aggregate over sessions, their gap.
    pub fn gap(&self) -> Option<Time> {
        if let Step::Aggregate(level, _) = self { level.direct().find_map(|step| step.pattern()?.gap()) } else { None }
    }

    /// The step's own expressions, without those of the steps inside it.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Step::Pattern(pattern) => of_shape(&pattern.shape).chain(pattern.named.iter().flatten()).collect(),
            Step::From(shape, list) => of_shape(shape).chain([list]).collect(),
            Step::Eval(test) => vec![test],
            Step::Not(_) | Step::Exists(_) => Vec::new(),
            Step::Aggregate(_, Form::From { shape, function, .. }) => {
                of_shape(shape).chain(operand(function)).collect()
            }
            Step::Aggregate(_, Form::Results { keys, results, tests }) => {
                let operands = results.iter().filter_map(|result| operand(&result.1));
                keys.iter().map(|key| &key.1).chain(operands).chain(tests).collect()
            }
        }
    }
}

fn of_shape(shape: &Shape) -> impl Iterator<Item = &Expr> {
    shape.tests.iter().chain(shape.binds.iter().map(|bind| &bind.1))
}

/// Inline code is left out: the generator lets it read only variables that hold fields.
fn operand(function: &Function) -> Option<&Expr> {
    match function {
        Function::Of(_, expr) | Function::SumOfDoubles(expr) => Some(expr),
        Function::Percentile(expr, _) | Function::Ewma(expr, _) => Some(expr),
        Function::Count | Function::Frequency(_) | Function::Collect | Function::Inline { .. } => None,
    }
}

fn step(condition: &Condition) -> Step {
    match condition {
        Condition::Pattern(pattern) => {
            let mut pattern = pattern.clone();
            pattern.shape.tests = pattern.shape.tests.iter().flat_map(conjuncts).collect();
            Step::Pattern(pattern)
        }
        Condition::Not(body) => Step::Not(Level::new(body)),
        Condition::Exists(body) => Step::Exists(Level::new(body)),
        Condition::Forall(patterns) => {
            let mut base = patterns[0].clone();
            let rest: Vec<_> = patterns[1..].iter().cloned().map(Condition::Pattern).collect();
            if !rest.is_empty() {
                return Step::Not(Level::new(&[Condition::Pattern(base), Condition::Not(rest)]));
            }
            let always = Expr::binary(Expr::long(0), "==", Expr::long(0));
            let passes = base.shape.tests.drain(..).fold(always, |all, test| Expr::binary(all, "&&", test));
            base.shape.tests.push(Expr::binary(passes, "==", Expr::Literal(Value::Bool(false))));
            Step::Not(Level::new(&[Condition::Pattern(base)]))
        }
        Condition::Eval(test) => Step::Eval(test.clone()),
        Condition::Aggregate(aggregate) => Step::Aggregate(Level::new(&aggregate.body), aggregate.form.clone()),
        Condition::From(shape, list) => Step::From(shape.clone(), list.clone()),
        Condition::Or(_) => unreachable!("a level multiplies it out"),
    }
}

fn conjuncts(test: &Expr) -> Vec<Expr> {
    match test {
        Expr::Binary(left, "&&", right) => [conjuncts(left), conjuncts(right)].concat(),
        _ => vec![test.clone()],
    }
}
