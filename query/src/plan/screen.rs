//! Testing an aggregate before its lists are built.
//!
//! `List( size > 100 ) from collect( … )` needs a count for each event, and a list only for a match. So the size of a
//! list, and whether it has an item, are *questions* that the aggregate answers from tallies.

use super::join::Join;
use super::steps::{About, Question, Screen};
use crate::analysis::NestedId;
use crate::program::{Expr, ExprKind, LocalId, Reads};

impl<'p> Join<'_, 'p> {
    /// The index and the result of each function that gives a list.
    fn lists_of(&self, id: NestedId) -> Vec<(usize, LocalId)> {
        let aggregate = self.planner.ids[id].aggregate.map(|aggregate| &self.planner.plan.aggregates[aggregate]);
        let functions = aggregate.into_iter().flat_map(|aggregate| aggregate.functions.iter().enumerate());
        functions.filter(|(_, function)| function.is_list()).map(|(index, function)| (index, function.result)).collect()
    }

    /// Whether a test looks in one of its lists for an item that a pattern has yet to give.
    pub(super) fn lacks_sought_item(&self, id: NestedId) -> bool {
        let lists = self.lists_of(id);
        let is_lacking = |kind: &ExprKind| match kind {
            ExprKind::MemberOf(item, list) => {
                function_of(list, &lists).is_some() && Reads::of(item).slots.meets(self.slots)
            }
            _ => false,
        };
        !lists.is_empty() && self.tests.iter().any(|test| test.mentions(is_lacking))
    }

    /// Takes the tests that can follow an aggregate at once, and need none of its lists.
    pub(super) fn screen(&mut self, id: NestedId) -> Screen {
        let (lists, mut screen) = (self.lists_of(id), Screen::default());
        if lists.is_empty() || self.seed.pending {
            return screen;
        }
        let mut bound = self.seed.bound.clone();
        bound.add(&self.planner.outline.nested[id].results());
        for test in std::mem::take(&mut self.tests) {
            let mut asked = Vec::new();
            if !Reads::of(test).is_within(&bound) || !find_questions(test, &lists, &mut asked) {
                self.tests.push(test);
                continue;
            }
            for (question, function) in asked {
                let about = match &question.kind {
                    ExprKind::MemberOf(item, _) => About::Has(self.planner.lower(item)),
                    _ if question.call_of(".isEmpty").is_some() => About::IsEmpty,
                    _ => About::Size,
                };
                let answer = self.planner.new_local();
                self.planner.answers.push((question, answer));
                screen.questions.push(Question { function, about, answer });
            }
            screen.tests.push(self.planner.lower(test));
            self.planner.answers.clear();
        }
        screen
    }
}

fn function_of(list: &Expr, lists: &[(usize, LocalId)]) -> Option<usize> {
    let ExprKind::Local(local) = list.kind else { return None };
    lists.iter().find(|(_, result)| *result == local).map(|(function, _)| *function)
}

/// Lists them, the inner ones first. False if the expression needs a list itself.
fn find_questions<'p>(expr: &'p Expr, lists: &[(usize, LocalId)], asked: &mut Vec<(&'p Expr, usize)>) -> bool {
    let (list, item) = match (&expr.kind, [".size", ".length", ".isEmpty"].iter().find_map(|it| expr.call_of(it))) {
        (ExprKind::MemberOf(item, list), _) => (Some(&**list), Some(&**item)),
        (_, arguments) => (arguments.and_then(<[Expr]>::first), None),
    };
    if let Some(function) = list.and_then(|list| function_of(list, lists)) {
        let is_answered = item.is_none_or(|item| find_questions(item, lists, asked));
        asked.push((expr, function));
        return is_answered;
    }
    let mut is_answered = function_of(expr, lists).is_none();
    expr.each_operand(&mut |operand| is_answered &= find_questions(operand, lists, asked));
    is_answered
}
