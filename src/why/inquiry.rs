//! The answer for one rule: its verdict, with the stories, counts and notes around that.

use whilst_query::program::Touch;

use super::answer::{Answer, Finding, Story, Verdict};
use super::focus::{Asked, Focus, name_of};
use super::funnel::Funnel;
use super::story;
use super::text::counted;
use super::trial::Trial;
use super::verdict::{Tally, judge};
use crate::{Episode, Journal, Match, Result};

pub(super) fn answer(trial: &Trial<'_>, focus: &Focus<'_>, journal: Option<&Journal>) -> Result<Answer> {
    let (verdict, mut notes) = (judge(trial, focus)?, Vec::new());
    let mut answer = headline(trial, &verdict, &focus.text);
    let waiting = verdict.pending.iter().take(trial.question.limit).cloned().collect();
    answer.matches = story::of_fired(trial, focus, verdict.first.clone(), None, &mut notes)?;
    answer.matches.extend(story::of_pending(trial, focus, waiting)?);
    let is_narrowed = !focus.text.is_empty() || focus.asked.at.is_some();
    if verdict.matched == 0 || !is_narrowed {
        for (branch, ways) in &focus.branches {
            for way in ways {
                answer.ways.push(Funnel::run(trial, branch, way, &verdict)?);
            }
        }
        notes.extend(caveats(trial, focus, &answer).into_iter().map(Finding::from));
    }
    match journal {
        Some(journal) => {
            let caveat = "Up to then, this is what the present rules would have done, and not what the monitor stored.";
            let changed = journal
                .changed_at()?
                .map(|at| format!("The monitor's rules, or types that they read, were changed at {at}. {caveat}"));
            answer.summary.extend(changed.iter().flat_map(|text| [" ", text]));
            notes.push(coverage(journal)?.into());
        }
        None if verdict.pending.is_empty() => {}
        None => {
            let note = "A pending match has its deadline after the last event. --drain takes the log as complete.";
            notes.push(note.to_owned().into());
        }
    }
    // With no match, the counts say more of an empty stream than the run's own warning does.
    let warnings =
        verdict.warnings.iter().filter(|warning| verdict.matched > 0 || !warning.starts_with("the rules read"));
    notes.extend(warnings.map(|warning| Finding::from(format!("Warning: {warning}."))));
    Ok(Answer { notes, ..answer })
}

/// For matches that are known.
pub(super) fn of_matches(trial: &Trial<'_>, matches: Vec<Match>, journal: Option<&Journal>) -> Result<Answer> {
    let (focus, mut notes) = (keyed(trial)?, Vec::new());
    let (rule, matched) = (trial.rule().name.to_string(), matches.len() as u64);
    let (ends, firings): (Vec<_>, _) = matches.into_iter().partition(|found| found.firing.is_end());
    let mut matches = story::of_fired(trial, &focus, firings, journal, &mut notes)?;
    for end in ends {
        let (at, began) = (end.at(), end.episode().and_then(Episode::began).unwrap_or(end.at()));
        let note = format!(
            "The match at {at} is the end of an episode: no match had its key any more, or the rule was changed. \
             For its start, ask with --at {began}."
        );
        notes.push(note.into());
        matches.push(Story { found: end, pending: false, parts: Vec::new() });
    }
    let summary = format!("{rule:?} fired.");
    Ok(Answer { rule, verdict: Verdict::Fired, matched, summary, matches, notes, ..Answer::default() })
}

/// For pending matches that are known.
pub(super) fn of_pending(trial: &Trial<'_>, matches: Vec<Match>) -> Result<Answer> {
    let answer = waiting(trial, matches.len());
    Ok(Answer { matches: story::of_pending(trial, &keyed(trial)?, matches)?, ..answer })
}

/// Keys tell apart known matches that look the same.
fn keyed<'t>(trial: &Trial<'t>) -> Result<Focus<'t>> {
    Focus::new(trial, Asked { keys: &trial.question.keys, ..Asked::default() })
        .or_else(|_| Focus::new(trial, Asked::default()))
}

pub(super) fn waiting(trial: &Trial<'_>, pending: usize) -> Answer {
    let (rule, pending) = (trial.rule().name.to_string(), pending as u64);
    let summary = format!("{rule:?} has {}.", counted(pending, "pending match", "pending matches"));
    Answer { rule, verdict: Verdict::Pending, pending, summary, ..Answer::default() }
}

pub(super) fn headline(trial: &Trial<'_>, verdict: &Tally, asked: &str) -> Answer {
    let (rule, matched, pending) = (trial.rule().name.to_string(), verdict.matched, verdict.pending.len() as u64);
    let at_least = if verdict.at_least { "at least " } else { "" };
    let outcome = match (trial.is_query, matched) {
        (true, 0) => "has no match".to_owned(),
        (true, _) => format!("has {at_least}{}", counted(matched, "match", "matches")),
        (false, 0) if pending > 0 => "has not fired yet".to_owned(),
        (false, 0) => "did not fire".to_owned(),
        (false, 1) => "fired once".to_owned(),
        (false, _) => format!("fired {at_least}{matched} times"),
    };
    let mut summary = format!("{rule:?} {outcome}{asked}");
    match trial.question.at {
        Some(at) => summary += &format!(" at {at}"),
        None => {
            summary.extend(trial.period.from.map(|from| format!(" from {from}")));
            summary.extend(trial.period.to.map(|to| format!(" before {to}")));
        }
    }
    summary.extend(trial.monitor.map(|monitor| format!(", on the log as the monitor {monitor:?} saw it")));
    summary.extend((pending > 0).then(|| format!("; {} pending", counted(pending, "match is", "matches are"))));
    summary.push('.');
    if (1..matched).contains(&(verdict.first.len() as u64)) {
        summary += &format!(
            " The first {} shown.",
            if verdict.first.len() == 1 { "is".into() } else { format!("{} are", verdict.first.len()) }
        );
    }
    let word = [(matched, Verdict::Fired), (pending, Verdict::Pending)].into_iter().find(|(count, _)| *count > 0);
    let word = word.map_or(Verdict::NotFired, |(_, word)| word);
    Answer { rule, verdict: word, matched, at_least: verdict.at_least, pending, summary, ..Answer::default() }
}

/// What a reader of the counts must know.
fn caveats(trial: &Trial<'_>, focus: &Focus<'_>, answer: &Answer) -> Vec<String> {
    let (program, mut notes) = (trial.rules.program(), Vec::new());
    if let Some(event) = focus.asked.event.filter(|_| answer.ways.is_empty()) {
        let patterns = trial.rule().branches.iter().flat_map(|branch| &branch.patterns);
        let (name, stream) = (name_of(event), event.stream().unwrap_or_default());
        return vec![match patterns.into_iter().find(|pattern| trial.def(pattern).name == event.type_name()) {
            Some(pattern) => format!("{name} is on the stream {stream:?}, but the rule reads {:?}.", pattern.stream),
            None => format!("The rule has no pattern for {}.", event.type_name()),
        }];
    }
    if trial.period.from.is_some() && !trial.is_query {
        let since = trial.with_lookback(trial.period).from;
        let since = since.map_or_else(|| "the start of the log".to_owned(), |since| since.to_string());
        notes.push(format!("The counts take in events from {since}, since those can bear on the time asked about."));
    }
    for &(by, touch, type_id) in trial.touches.iter().filter(|(_, touch, _)| *touch != Touch::Inserts) {
        let note = format!(
            "The action of {:?} {} {}. A pattern alone is counted before that, and matches when this rule has its turn.",
            program.rules[by].name,
            if touch == Touch::Deletes { "deletes" } else { "changes" },
            program.types[type_id].def.name,
        );
        notes.extend(Some(note).filter(|note| !notes.contains(note)));
    }
    if answer.ways.iter().flat_map(|way| &way.steps).any(|step| step.unit == "?") {
        notes.push(
            "A count marked ? would take too much memory or work. Narrow the question with --from and --to.".into(),
        );
    }
    notes
}

/// What part of the log a monitor's answer is about.
pub(super) fn coverage(journal: &Journal) -> Result<String> {
    let mut text = match journal.clock() {
        Some(clock) => format!("The monitor's clock is at {clock}, and it has decided nothing later."),
        None => "The monitor's clock has not started, so it has decided nothing.".to_owned(),
    };
    text.extend(journal.start().map(|start| format!(" It reports from {start}.")));
    let (retracted, uncorrected) = journal.retracted_and_uncorrected();
    if retracted > 0 {
        text += &format!(" It has retracted {}: ask about one by its id.", counted(retracted, "match", "matches"));
    }
    if uncorrected > 0 {
        let events = counted(uncorrected, "event", "events");
        text += &format!(" {events} came too late to be corrected, so its stored matches may differ.");
    }
    if journal.edition_of(None)? > 1 {
        text += " Its rules or their types have changed, so its stored matches may differ: ask about one of those by its id.";
    }
    Ok(text)
}
