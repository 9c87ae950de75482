//! Which nested conditions can be kept up to date by key, instead of being searched each time.

use super::Mode;
use super::outline::{LevelId, NestedId, Outline};
use crate::program::{Comparison, Expr, ExprKind, Reads, as_read};

/// An equality between something inside a condition and something outside it.
struct Tie<'p> {
    test: &'p Expr,
    inner: &'p Expr,
    outer: &'p Expr,
}

impl<'p> Outline<'p> {
    pub(super) fn try_running(&mut self, id: NestedId) {
        let Some(ties) = self.ties(id) else { return };
        self.nested[id].running_keys = Some(ties.first().into_iter().flatten().map(|tie| tie.outer).collect());
        for (level, ties) in self.nested[id].alternatives.clone().into_iter().zip(ties) {
            let level = &mut self.levels[level];
            level.tests.retain(|test| !ties.iter().any(|tie| std::ptr::eq(tie.test, *test)));
            level.keys = ties.iter().map(|tie| tie.inner).collect();
        }
    }

    /// For each alternative, all that ties it to the outside, if that is the same equalities in each.
    fn ties(&self, id: NestedId) -> Option<Vec<Vec<Tie<'p>>>> {
        let nested = &self.nested[id];
        if nested.deadline.is_some() || self.block_of(nested.level) != nested.level {
            return None;
        }
        // A wait inside depends on when the patterns before it were matched, if its events can leave.
        for inner in
            nested.alternatives.iter().flat_map(|&level| self.nested_in(level)).filter(|inner| inner.deadline.is_some())
        {
            let remembers = !nested.prefix.is_empty() && inner.inside.slots.iter().any(|slot| self.leaves(slot));
            if remembers || self.setting.mode == Mode::Query {
                return None;
            }
        }
        let all: Vec<_> =
            nested.alternatives.iter().map(|&level| self.ties_of(level, &nested.inside)).collect::<Option<_>>()?;
        let alike =
            |one: &Tie<'_>, other: &Tie<'_>| as_read(one.outer).is_some() && as_read(one.outer) == as_read(other.outer);
        let agree = |pair: &[Vec<Tie<'_>>]| {
            pair[0].len() == pair[1].len() && pair[0].iter().zip(&pair[1]).all(|(a, b)| alike(a, b))
        };
        all.windows(2).all(agree).then_some(all)
    }

    fn ties_of(&self, level: LevelId, inside: &Reads) -> Option<Vec<Tie<'p>>> {
        let level = &self.levels[level];
        let is_inner = |expr: &Expr| Reads::of(expr).is_within(inside);
        let given = level.members.into_iter().flat_map(|members| members.given());
        let closed = given.chain(level.lists.iter().map(|(_, list)| *list)).all(is_inner)
            && level.nested.iter().all(|&inner| self.nested[inner].needs.is_within(inside));
        let tie = |test: &'p Expr| {
            let ExprKind::Compare(Comparison::Equal, left, right) = &test.kind else { return None };
            let (inner, outer) = if is_inner(left) { (&**left, &**right) } else { (&**right, &**left) };
            (inner.ty == outer.ty && is_inner(inner) && !Reads::of(outer).meets(inside)).then_some(Tie {
                test,
                inner,
                outer,
            })
        };
        level
            .tests
            .iter()
            .filter(|test| !is_inner(test))
            .map(|test| tie(test))
            .collect::<Option<_>>()
            .filter(|_| closed)
    }
}
