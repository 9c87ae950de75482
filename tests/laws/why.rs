//! `why` gives the verdict of the run that it is asked about, and can tell of each match.

use serde_json::Value as Json;
use whilst::{ErrorKind, Match, Question, Value};

use crate::compare::{Stop, equal, in_order};
use crate::generate::Random;
use crate::model::{Case, Rule};
use crate::product::{self, Loaded};
use crate::properties::{full_replay, range};
use crate::reference::{self, Range};

pub fn why_agrees_with_the_replay(case: &Case, random: &Random) -> Result<usize, Stop> {
    let (loaded, matches) = full_replay(case, random)?;
    let rules = || case.file.rules.iter().filter(|rule| rule.parameters.is_none());
    // Most rules of some recipes never fire, and a match has more to be asked about.
    let fired = random.any(rules().filter(|rule| matches.iter().any(|found| found["rule"] == *rule.name)));
    let rule = fired.filter(|_| random.percent(70)).or_else(|| random.any(rules())).ok_or(Stop::Skipped)?;
    agrees(&loaded, case, rule, None, some_range(case, random)?, random)
}

pub fn why_agrees_with_the_query(case: &Case, random: &Random) -> Result<usize, Stop> {
    let range = some_range(case, random)?;
    let rule = random.any(case.file.rules.iter().filter(|rule| !rule.when.is_empty()));
    let rule = rule.filter(|rule| reference::query(case, rule, range).is_some()).ok_or(Stop::Skipped)?;
    agrees(&Loaded::new(case, random)?, case, rule, Some(rule), range, random)
}

fn some_range(case: &Case, random: &Random) -> Result<Range, Stop> {
    if random.percent(70) { Ok((None, None)) } else { range(case, random) }
}

fn agrees(
    loaded: &Loaded,
    case: &Case,
    rule: &Rule,
    query: Option<&Rule>,
    range: Range,
    random: &Random,
) -> Result<usize, Stop> {
    let mut run = loaded.run(query, range).run()?;
    let mut fired = run.by_ref().collect::<whilst::Result<Vec<_>>>()?;
    fired.retain(|found| found.episode().is_none_or(|episode| !episode.has_ended()));
    let mut pending = run.pending();
    [&mut fired, &mut pending].into_iter().for_each(|matches| matches.retain(|found| found.rule() == rule.name));
    let ask = || if query.is_some() { loaded.why(query, range) } else { loaded.why(None, range).rule(&rule.name) };
    let whole = check("the rule", ask(), &fired, &pending, |_| true)?;
    if let Some(found) = random.any(fired.iter()) {
        let at = found.at();
        let waiting = if query.is_some() || range.1.is_none() { &pending[..] } else { &[] };
        check(&format!("at {at}"), ask().at(at), &fired, waiting, |other| other.at() == at)?;
        let is_plain = |(_, value): &(&str, Value)| matches!(value, Value::Long(_) | Value::String(_) | Value::Date(_));
        if let Some((name, value)) = random.any(found.bindings().filter(is_plain)) {
            let absent = if let Value::Long(_) = value { Some(Value::Long(-987)) } else { None };
            for value in [value].into_iter().chain(absent) {
                let has_it = |other: &Match| {
                    other
                        .get(name)
                        .is_some_and(|it| it == value || (it.as_f64().is_some() && it.as_f64() == value.as_f64()))
                };
                check(&format!("{name}={value}"), ask().key(name, value.clone()), &fired, &pending, has_it)?;
            }
        }
    }
    // A match need not show the events that it binds, so it only gives a least count.
    let seq = 1 + random.below(case.log.len().max(1)) as u64;
    match ask().event(seq).run() {
        Err(error) if error.kind() == ErrorKind::InvalidArgument => {}
        why => {
            let why = why?;
            let matched = serde_json::to_value(&why).unwrap()["rules"][0]["matched"].as_u64().unwrap() as usize;
            let is_it = |value: Value| matches!(value, Value::Record(row) if row.seq() == Some(seq));
            let binds = |found: &&Match| found.bindings().any(|(_, value)| is_it(value));
            let least = if rule.to_string().contains("acc") || rule.to_string().contains("groupby") {
                0
            } else {
                fired.iter().filter(binds).count()
            };
            equal(
                &format!("@seq {seq} is in {least} to {} matches:\n{why}\n", fired.len()),
                true,
                (least..=fired.len()).contains(&matched),
            )?;
        }
    }
    Ok(whole)
}

fn check(
    what: &str,
    question: Question,
    fired: &[Match],
    pending: &[Match],
    is_asked: impl Fn(&Match) -> bool,
) -> Result<usize, Stop> {
    let why = question.clone().run()?;
    let (text, answer) = (why.to_string(), serde_json::to_value(&why).unwrap()["rules"][0].take());
    let what = format!("why, of {what}:\n{text}\n");
    let [fired, pending] =
        [fired, pending].map(|all| Vec::from_iter(all.iter().filter(|it| is_asked(it)).map(product::json)));
    let mut selected = Vec::new();
    let waiting = question.select(|found, is_asked| selected.extend(is_asked.then(|| product::json(&found))))?;
    in_order(&format!("what is selected by {what}"), &fired, &selected)?;
    in_order(
        &format!("what is selected as pending by {what}"),
        &pending,
        &Vec::from_iter(waiting.iter().map(product::json)),
    )?;
    let verdict =
        [(fired.len(), "fired"), (pending.len(), "pending"), (1, "not fired")].into_iter().find(|it| it.0 > 0);
    equal(&what, verdict.map(|it| it.1), answer["verdict"].as_str())?;
    equal(&what, [fired.len(), pending.len()].map(Json::from), ["matched", "pending"].map(|key| answer[key].clone()))?;
    let told: Vec<_> = answer["matches"].as_array().unwrap().iter().map(|story| story["match"].clone()).collect();
    in_order(&what, &Vec::from_iter(fired.iter().take(3).chain(pending.iter().take(3)).cloned()), &told)?;
    equal(&what, false, text.contains("no longer gives") || text.contains("marked ?"))?;
    // Whatever did not fire has a reason.
    let has_reason = |way: &Json| {
        way["findings"] != Json::Array(Vec::new())
            || way["steps"].as_array().unwrap().iter().any(|step| step["pending"] != 0)
    };
    equal(&what, true, !fired.is_empty() || answer["ways"].as_array().unwrap().iter().all(has_reason))?;
    Ok(fired.len())
}
