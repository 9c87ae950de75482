//! The events that a monitor did not see in time.

use whilst_query::check::show_duration;
use whilst_query::program::{Condition, Rule};
use whilst_storage::model::Value;

use super::answer::{Finding, Seen};
use super::focus::{Focus, stored_event};
use super::text::counted;
use super::trial::Trial;
use super::verdict::{Verdict, judge};
use super::words::seq_of;
use crate::time::nanos;
use crate::{Journal, LateEvent, Match, Result};

const LISTED: usize = 3;

/// Those of the types and streams that the rule reads, by sequence number.
#[derive(Default)]
pub(super) struct Late<'j> {
    pub journal: Option<&'j Journal>,
    pub events: Vec<LateEvent>,
}

impl<'j> Late<'j> {
    pub fn of(trial: &Trial<'_>, journal: Option<&'j Journal>) -> Result<Late<'j>> {
        let mut events = Vec::new();
        for event in journal.into_iter().flat_map(Journal::late) {
            let (event, mut patterns) = (event?, trial.rule().branches.iter().flat_map(|branch| &branch.patterns));
            if patterns.any(|it| trial.def(it).name == event.type_name() && *it.stream == *event.stream()) {
                events.push(event);
            }
        }
        events.sort_by_key(LateEvent::seq);
        Ok(Late { journal, events })
    }

    fn find(&self, seq: u64) -> Option<&LateEvent> {
        self.events.binary_search_by_key(&seq, LateEvent::seq).ok().map(|place| &self.events[place])
    }

    pub fn has(&self, seq: Option<u64>) -> bool {
        seq.and_then(|seq| self.find(seq)).is_some()
    }

    /// Says what the late events change, and adds to the verdict what a plain filter fired for them.
    pub fn weigh(&self, trial: &Trial<'_>, focus: &Focus<'_>, verdict: &mut Verdict) -> Result<Vec<Finding>> {
        if self.events.is_empty() {
            return Ok(Vec::new());
        }
        let (whole_log, mut rule) = (trial.over_whole_log(), Rule { branches: focus.marked(), ..trial.rule().clone() });
        if trial.is_plain_filter() {
            for branch in &mut rule.branches {
                branch.bindings.extend(branch.conditions.iter().filter_map(Condition::slot).map(seq_of));
            }
            let is_late = |seq: &Value| matches!(seq, Value::Long(seq) if self.find(*seq as u64).is_some());
            let more = judge(&whole_log, focus, rule, |firing| firing.values.last().is_some_and(is_late))?;
            (verdict.matched, verdict.at_least) = (verdict.matched + more.matched, verdict.at_least || more.at_least);
            verdict.first.extend(more.first.into_iter().map(|found| Match { late: true, ..found }));
            verdict.first.truncate(trial.question.limit);
            return Ok(Vec::new());
        }
        let replayed = judge(&whole_log, focus, rule, |_| true)?;
        let at_least = if replayed.at_least { "at least " } else { "" };
        let replay = format!(
            "A replay of the whole log has {at_least}{}{}.",
            counted(replayed.matched, "match", "matches"),
            focus.text
        );
        if let Some(event) = focus.asked.event.and_then(|event| self.find(event.seq()?)) {
            return Ok(vec![format!("{}. {replay}", describe(event)).into()]);
        }
        let all = counted(self.events.len() as u64, "event", "events");
        let too_late = Finding::from(format!("{all} that the rule reads came too late for the monitor. {replay}"));
        if !focus.text.is_empty() && replayed.matched == verdict.matched {
            return Ok(vec![too_late]);
        }
        // Those that the replay's matches bind are the likeliest to matter.
        let values = replayed.first.iter().flat_map(|found| &found.firing.values);
        let bound = values.filter_map(|value| if let Value::Record(row) = value { self.find(row.seq?) } else { None });
        let mut listed: Vec<&LateEvent> = Vec::new();
        for event in bound.chain(self.events.iter().rev().take(LISTED)) {
            listed.extend(Some(event).filter(|event| listed.len() < LISTED && !listed.contains(event)));
        }
        let mut notes = vec![too_late];
        for event in listed {
            let stored = stored_event(trial.snapshot, event.seq()).ok();
            let seen = stored.and_then(|record| Seen::of(&Value::Record(Box::new(record.inner)), None));
            notes.push(Finding { text: format!("{}.", describe(event)), events: seen.into_iter().collect() });
        }
        Ok(notes)
    }
}

pub(super) fn describe(event: &LateEvent) -> String {
    format!(
        "{} @seq {} came late: it is dated {}, and the monitor's clock was at {}; it needed a lateness of {}",
        event.type_name(),
        event.seq(),
        event.at(),
        event.clock(),
        show_duration(nanos(event.lateness_needed())),
    )
}
