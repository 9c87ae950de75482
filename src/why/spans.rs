//! The stretch of time in which a pattern accepts events, for one match.

use whilst_query::check::show_duration;
use whilst_query::program::{Branch, Condition, Expr, ExprKind, Limit, Part, Slot, Window};
use whilst_storage::model::{Arrives, Extent, Timestamp, Value};

use super::answer::Stretch;
use super::trial::Trial;

/// A limit on the start or the end of a pattern's event, counted from the value of a binding.
pub(super) struct Bound {
    part: Part,
    is_upper: bool,
    anchor: usize,
    offset: Limit,
}

/// The limits that a pattern's temporal operators set, given what is bound before it. Their anchors become bindings.
pub(super) fn bounds(branch: &Branch, slot: Slot, before: &[Condition], bindings: &mut Vec<Expr>) -> Vec<Bound> {
    let mut bounds = Vec::new();
    for constraint in &branch.patterns[slot].constraints {
        let ExprKind::Within(gap) = &constraint.kind else { continue };
        for (own, anchor, is_later) in [(&gap.later, &gap.earlier, true), (&gap.earlier, &gap.later, false)] {
            let ExprKind::Read(read, part @ (Part::Start | Part::End)) = own.kind else { continue };
            if read != slot || !anchor.can_follow(before) {
                continue;
            }
            bindings.push(anchor.clone());
            for (limit, is_max) in [(gap.min, false), (gap.max, true)] {
                let signed =
                    |it: Limit| Limit { nanos: if is_later { it.nanos } else { it.nanos.saturating_neg() }, ..it };
                let bound = |offset| Bound { part, is_upper: is_max == is_later, anchor: bindings.len() - 1, offset };
                bounds.extend(limit.map(signed).map(bound));
            }
        }
    }
    bounds
}

/// Nanoseconds, and whether that instant is left out.
type Edge = (i64, bool);

#[derive(Default, Clone, Copy)]
struct Range {
    from: Option<Edge>,
    to: Option<Edge>,
    /// Whether it ends with the match itself, which can come before other events of that instant.
    ends_with_match: bool,
}

impl Range {
    fn narrow(&mut self, is_upper: bool, edge: Edge) {
        if !is_upper {
            self.from = self.from.max(Some(edge));
        } else if self.to.is_none_or(|to| (edge.0, !edge.1) < (to.0, !to.1)) {
            self.to = Some(edge);
        }
    }

    fn text(self) -> Option<String> {
        let edge = |edge: Option<Edge>, [strictly, inclusively]: [&str; 2]| {
            edge.map(|(nanos, strict)| format!("{} {}", if strict { strictly } else { inclusively }, time(nanos)))
        };
        let to =
            if self.ends_with_match { Some("up to this match".to_owned()) } else { edge(self.to, ["before", "up to"]) };
        let edges = [edge(self.from, ["after", "from"]), to];
        let joint = if self.to.is_some_and(|(_, strict)| strict) { " and " } else { " " };
        Some(edges.into_iter().flatten().collect::<Vec<_>>().join(joint)).filter(|text| !text.is_empty())
    }
}

fn time(nanos: i64) -> crate::Timestamp {
    crate::Timestamp(Timestamp::from_nanos(nanos).clamp(Timestamp::MIN, Timestamp::MAX))
}

/// When a match was judged, and whether the stretch must end there: a `not` or an aggregate knows nothing of later events.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub at: i64,
    pub is_final: bool,
}

/// `None` for a pattern with no limit in time.
pub(super) fn stretch(
    trial: &Trial<'_>,
    branch: &Branch,
    (slot, bounds): &(Slot, Vec<Bound>),
    values: &[Value],
    moment: Moment,
) -> Option<Stretch> {
    let pattern = &branch.patterns[*slot];
    let def = Some(trial.def(pattern)).filter(|def| def.is_event())?;
    let (mut ranges, mut caveats, is_point) = ([Range::default(); 2], Vec::new(), def.extent == Extent::Point);
    let place = |part| usize::from(part == Part::End && !is_point);
    for Bound { part, is_upper, anchor, offset } in bounds {
        let Some(Value::Date(anchor)) = values.get(*anchor) else { return None };
        ranges[place(*part)].narrow(*is_upper, (anchor.as_nanos().saturating_add(offset.nanos), offset.strict));
    }
    let (at, entry) =
        (moment.at, &mut ranges[place(if def.arrives == Arrives::End { Part::End } else { Part::Start })]);
    let is_touched = trial.touches.iter().any(|&(_, _, id)| id == pattern.type_id);
    let has_ended = entry.to.is_some_and(|(to, _)| to <= at);
    // An inserted event can enter after its time, and a query's windows are as of its end.
    let is_exact = !trial.is_query && !is_touched;
    for window in &pattern.windows {
        match *window {
            Window::Time(length) if is_exact => {
                entry.narrow(false, (at.saturating_sub(length), true));
                entry.narrow(true, (at, false));
            }
            Window::Tumbling { length, zone: None, .. } if is_exact && trial.rule().timer.is_none() => {
                entry.narrow(false, (at.saturating_sub(length), false));
                entry.narrow(true, (at, true));
            }
            _ if caveats.is_empty() => caveats.push("in its window".to_owned()),
            _ => {}
        }
    }
    if moment.is_final && !trial.is_query {
        entry.narrow(true, (at, false));
        entry.ends_with_match = !has_ended && entry.to == Some((at, false));
        caveats.extend(is_touched.then(|| "as actions had left them".to_owned()));
        caveats.extend(trial.expires(pattern).map(|after| format!("not expired ({})", show_duration(after))));
    } else if moment.is_final && (trial.period.from.is_some() || trial.period.to.is_some()) {
        caveats.push("as far as the query looks".to_owned());
    }
    let [starts, ends] = ranges;
    let labelled =
        |label, range: Range| range.text().map(|text| if is_point { text } else { format!("{label} {text}") });
    let texts: Vec<_> =
        labelled("starting", starts).into_iter().chain(labelled("ending", ends)).chain(caveats).collect();
    (!texts.is_empty()).then(|| Stretch {
        r#type: def.name.clone(),
        from: starts.from.or(ends.from).map(|(nanos, _)| time(nanos)),
        to: ends.to.or(starts.to).map(|(nanos, _)| time(nanos)),
        text: texts.join(", "),
    })
}
