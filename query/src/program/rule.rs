//! A checked rule, and its branches.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::{
    Condition, Expr, ExprKind, Focus, Grouping, Metadata, Pattern, RowPattern, RuleKind, Statement, Touch, Type,
    TypeId, Window, all_statements,
};
use crate::calendar::{Hops, Schedule};
use crate::diagnostic::Span;

#[derive(Debug, Clone)]
pub struct Rule {
    pub name: Arc<str>,
    /// Of the name.
    pub span: Span,
    pub kind: RuleKind,
    /// It is no part of the rule's meaning.
    pub metadata: Metadata,
    pub salience: i64,
    pub no_loop: bool,
    pub grouping: Grouping,
    pub timer: Option<Timer>,
    pub episodes: Episodes,
    /// The names of the variables that every branch binds, without the `$`, in the order they are first bound.
    pub bindings: Arc<[String]>,
    /// One for each way through the `or`s at the top of its conditions.
    pub branches: Vec<Branch>,
    /// Of a rule in SQL. Its one branch has one pattern, without constraints, and its bindings are the columns.
    pub row_pattern: Option<Arc<RowPattern>>,
}

#[derive(Debug, Clone)]
pub enum Timer {
    /// `timer(int: …)` and `duration`, in nanoseconds. The delay is not negative, and the period is above zero.
    Interval {
        delay: i64,
        period: Option<i64>,
    },
    Cron {
        schedule: Box<Schedule>,
        zone: TimeZone,
    },
}

/// What is told of the episodes of an `@once`.
#[derive(Debug, Clone, Default)]
pub struct Episodes {
    /// `@resolve`: the end of each is a match too.
    pub resolves: bool,
    pub key: Vec<KeyPart>,
}

#[derive(Debug, Clone, Copy)]
pub struct KeyPart {
    /// Not if it is an event or a fact, of which only the identity is kept, or if its type varies.
    pub is_shown: bool,
    /// Its place among the rule's variables, if it is one.
    pub variable: Option<usize>,
}

/// A conjunction of conditions, with the rule's annotations and action read in its terms.
#[derive(Debug, Clone)]
pub struct Branch {
    /// Every pattern at any depth, in source order. Each is named by exactly one [`Condition::Pattern`].
    pub patterns: Vec<Pattern>,
    /// The types of aggregate results, group keys, list items and the variables of actions.
    pub locals: Vec<Type>,
    pub conditions: Vec<Condition>,
    /// One for each of [`Rule::bindings`].
    pub bindings: Vec<Expr>,
    /// The key of `@once`.
    pub once: Option<Vec<Expr>>,
    /// The length in nanoseconds and the key of `@cooldown`.
    pub cooldown: Option<(i64, Vec<Expr>)>,
    pub action: Vec<Statement>,
}

impl Branch {
    pub(crate) fn touches(&self) -> impl Iterator<Item = (Touch, TypeId)> {
        let removals = all_statements(&self.action).into_iter().filter_map(|statement| match *statement {
            Statement::Update(slot) => Some((Touch::Changes, self.patterns[slot].type_id)),
            Statement::Delete(slot) | Statement::DeleteMember(slot, _) => {
                Some((Touch::Deletes, self.patterns[slot].type_id))
            }
            Statement::InsertLogical(Expr { ty: Type::Record(type_id), .. }) => Some((Touch::Deletes, type_id)),
            _ => None,
        });
        self.inserts().map(|(type_id, _)| (Touch::Inserts, type_id)).chain(removals)
    }

    /// The type and the stream of each `insert` and `insertLogical`.
    pub fn inserts(&self) -> impl Iterator<Item = (TypeId, &str)> {
        all_statements(&self.action).into_iter().filter_map(|statement| match statement.inserted()? {
            (Expr { ty: Type::Record(type_id), .. }, stream) => Some((*type_id, stream)),
            _ => None,
        })
    }
}

impl Rule {
    pub fn touches(&self) -> Vec<(Touch, TypeId)> {
        self.branches.iter().flat_map(Branch::touches).collect()
    }

    fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.branches.iter().flat_map(|branch| all_statements(&branch.action))
    }

    /// Whether its matches support what they insert with `insertLogical`.
    pub fn supports(&self) -> bool {
        self.statements().any(|statement| matches!(statement, Statement::InsertLogical(_)))
    }

    /// The agenda group that each `setFocus` names, and where.
    pub(crate) fn focus_calls(&self) -> impl Iterator<Item = (&Arc<str>, Span)> {
        self.statements()
            .filter_map(|it| if let Statement::SetFocus(name, span) = it { Some((name, *span)) } else { None })
    }

    pub(crate) fn moves_focus(&self) -> bool {
        self.grouping.auto_focus.is_some() || self.focus_calls().next().is_some()
    }

    /// Whether it moves the focus, or is in another agenda group than `MAIN`.
    pub(crate) fn minds_focus(&self) -> bool {
        self.grouping.agenda_group.is_some() || self.moves_focus()
    }

    /// Whether the focus or an activation group ties it to other rules.
    pub fn is_grouped(&self) -> bool {
        self.minds_focus() || self.grouping.activation_group.is_some()
    }

    /// Whether a match that is due can wait for its group to get the focus, past its own instant.
    pub fn awaits_focus(&self) -> bool {
        self.grouping.focus == Focus::Called && self.grouping.auto_focus.is_none()
    }

    /// Whether it inserts rows that this pattern reads.
    pub fn feeds(&self, pattern: &Pattern) -> bool {
        self.branches.iter().flat_map(Branch::inserts).any(|made| made == (pattern.type_id, &*pattern.stream))
    }

    /// With `@resolve`, the types of its key. Its episodes can outlast a change that keeps these.
    pub fn resolved_key(&self, name_of: impl Fn(TypeId) -> String) -> Option<Vec<String>> {
        fn spelled(ty: &Type, name_of: &dyn Fn(TypeId) -> String) -> String {
            match ty {
                Type::Record(id) => name_of(*id),
                Type::List(item) => format!("[{}]", spelled(item, name_of)),
                plain => format!("{plain:?}"),
            }
        }
        let key = self.branches.first()?.once.as_ref().filter(|_| self.episodes.resolves)?;
        Some(key.iter().map(|part| spelled(&part.ty, &name_of)).collect())
    }

    /// For each variable, whether it tells what a match is about: its events or its group, and not a total or a fact.
    pub fn subject(&self, is_event: impl Fn(TypeId) -> bool) -> Vec<bool> {
        let varies = |branch: &Branch, kind: &ExprKind| {
            match *kind {
            ExprKind::Read(slot, _) | ExprKind::Row(slot) => !is_event(branch.patterns[slot].type_id),
            ExprKind::Local(_) if self.row_pattern.is_some() => true,
            ExprKind::Local(local) => branch.conditions.iter().any(|condition| {
                matches!(condition, Condition::Aggregate(it) if it.calls.iter().any(|call| call.result == local))
            }),
            _ => false,
        }
        };
        let is_fixed = |at: usize| self.branches.iter().all(|it| !it.bindings[at].mentions(|kind| varies(it, kind)));
        (0..self.bindings.len()).map(is_fixed).collect()
    }

    /// The longest gap of its sessions.
    pub fn session_gap(&self) -> Option<i64> {
        let conditions = self.branches.iter().flat_map(|branch| &branch.conditions);
        conditions.filter_map(|it| if let Condition::Aggregate(it) = it { Some(it.session?.gap) } else { None }).max()
    }

    /// If it has batch windows, when the latest of them that has ended before an instant did so.
    pub fn last_batch_end(&self, instant: i64) -> Option<i64> {
        let batches = self.tumbling_windows().filter(|(hops, _)| hops.is_batch());
        batches.map(|(hops, _)| hops.start(instant)).max()
    }

    /// Each of its tumbling and hopping windows, and where that pattern is.
    pub(crate) fn tumbling_windows(&self) -> impl Iterator<Item = (Hops<'_>, Span)> {
        let patterns = self.branches.iter().flat_map(|branch| &branch.patterns);
        patterns.flat_map(|pattern| pattern.windows.iter().filter_map(Window::hops).map(|hops| (hops, pattern.span)))
    }
}
