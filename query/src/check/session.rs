//! Session windows, and where they can stand.

use super::findings::Checked;
use super::scope::Checker;
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Aggregate, Condition, Members, Reads, Rule, Session, Slot, Type};
use crate::syntax::SESSION;

impl Checker<'_> {
    /// Takes the session windows of an aggregate's patterns, if they have any.
    pub fn session(&mut self, aggregate: &Aggregate) -> Checked<Option<Session>> {
        let is_own =
            |slot| aggregate.alternatives.iter().flat_map(|it| &it.conditions).any(|it| it.slot() == Some(slot));
        let own: Vec<_> = self.sessions.extract_if(.., |(slot, ..)| is_own(*slot)).collect();
        let Some(&(_, gap, span)) = own.first() else { return Ok(None) };
        for members in &aggregate.alternatives {
            let [Condition::Pattern(slot)] = members.conditions[..] else {
                return Err(Diagnostic::error(span, "a session is of one pattern, or of several joined by `or`")
                    .with_help("put constraints in the pattern itself, and other conditions after the aggregate"));
            };
            let mut gaps = own.iter().filter(|(other, ..)| *other == slot).map(|(_, gap, _)| *gap);
            if (gaps.next(), gaps.next()) != (Some(gap), None) || !self.patterns[slot].windows.is_empty() {
                let message = "each pattern of a session has that window, with the same gap, and no other";
                return Err(Diagnostic::error(self.patterns[slot].span, message));
            }
            self.refuse_outside(slot, members)?;
        }
        Ok(Some(Session { gap, end: self.local(Type::Date, span).0 }))
    }

    fn refuse_outside(&self, slot: Slot, members: &Members) -> Checked<()> {
        let mut read = self.patterns[slot].constraints.iter().chain(members.given());
        read.find(|expr| !Reads::of(expr).is_only(slot)).map_or(Ok(()), |expr| {
            Err(Diagnostic::error(expr.span, "a session can read only its own events")
                .with_help("use `groupby` with that field as a key, and compare the key after the aggregate"))
        })
    }

    /// For the whole conditions of a branch.
    pub fn refuse_stray_sessions(&self, conditions: &[Condition]) -> Checked<()> {
        if let Some((.., span)) = self.sessions.first() {
            return Err(Diagnostic::error(*span, "a session window needs an aggregate around it").with_help(SESSION));
        }
        conditions.iter().flat_map(Condition::alternatives).find_map(session_in).map_or(Ok(()), |span| {
            Err(Diagnostic::error(span, "sessions cannot be inside a `not`, an `exists` or another aggregate")
                .with_help(AS_EVENTS))
        })
    }
}

const AS_EVENTS: &str = "`insert` an event for each session, and match those events in a second rule";

fn session_in(conditions: &[Condition]) -> Option<Span> {
    conditions.iter().find_map(|condition| match condition {
        Condition::Aggregate(aggregate) if aggregate.session.is_some() => Some(aggregate.span),
        _ => condition.alternatives().into_iter().find_map(session_in),
    })
}

/// A session is there only at the instant of its end, which a timer or a batch would miss.
pub fn refuse_missed_sessions(rule: &Rule) -> Checked<()> {
    let Some(span) = rule.branches.iter().find_map(|branch| session_in(&branch.conditions)) else { return Ok(()) };
    let other = match (&rule.timer, rule.tumbling_windows().next()) {
        (None, None) => return Ok(()),
        (Some(_), _) => "a timer",
        (None, Some(_)) => "a batch or hopping window",
    };
    Err(Diagnostic::error(span, format!("a session is matched only as it ends, so its rule cannot have {other}"))
        .with_help(AS_EVENTS))
}
