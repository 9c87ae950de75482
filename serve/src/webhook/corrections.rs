//! Which lines of a correction are no news to someone on call. Sent one by one, they would resolve an alert and page again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use whilst::Timestamp;

use super::episodes::{Episodes, count, hash, is_start};

/// Gives the ids of the lines to leave out, and counts those of episodes. A match with corrected values is left out too,
/// unless the receiver `shows_updates`.
pub fn absorb(correction: &[Value], episodes: &mut Episodes, shows_updates: bool) -> BTreeSet<u64> {
    let (mut by_key, mut retractions, mut absorbed) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), Vec::new());
    for line in correction {
        if line["episode"].is_object() {
            by_key.entry(json!([line["rule"], line["episode"]["key"]]).to_string()).or_default().push(line);
        } else if let Some(id) = line["retracts"].as_u64() {
            retractions.insert(id, line);
        } else if let Some(retraction) = line["replaces"].as_u64().and_then(|id| retractions.remove(&id)) {
            absorbed.extend([retraction].into_iter().chain((!shows_updates).then_some(line)));
        }
    }
    for lines in by_key.into_values().filter(|lines| lines.iter().any(|line| is_retraction(line))) {
        absorbed.extend(absorb_of_key(&lines, episodes));
    }
    absorbed.iter().filter_map(|line| line["id"].as_u64()).collect()
}

fn absorb_of_key<'l>(lines: &[&'l Value], episodes: &mut Episodes) -> Vec<&'l Value> {
    let before = Episodes::from_iter(lines.iter().filter_map(|it| Some((hash(it), episodes.get(&hash(it))?.clone()))));
    let mut after = before.clone();
    lines.iter().for_each(|line| drop(count(line, &mut after)));
    let firing = |all: &Episodes| Vec::from_iter(all.iter().filter(|(_, it)| it.fires()).map(|(hash, _)| *hash));
    let (old, new) = (firing(&before), firing(&after));
    // One line says that it has begun or is over.
    let herald = match (&old[..], &new[..]) {
        ([changed], []) | ([], [changed]) => lines.iter().rfind(|line| hash(line) == *changed),
        ([], []) | ([_], [_]) => None,
        _ => return Vec::new(),
    };
    let missed = if new.is_empty() { missed(lines) } else { BTreeSet::new() };
    let is_news = |line: &&Value| herald.is_some_and(|it| it["id"] == line["id"]) || missed.contains(&hash(line));
    let absorbed = Vec::from_iter(lines.iter().copied().filter(|line| !is_news(line)));
    absorbed.iter().for_each(|line| drop(count(line, episodes)));
    if let ([old], [new]) = (&old[..], &new[..])
        && let Some((told, open)) = before.get(old).zip(episodes.get_mut(new))
    {
        let began = || lines.iter().find(|it| hash(it) == *old).map(|it| it["episode"]["began"].clone());
        (open.metadata, open.began) = (told.metadata.clone(), told.began.clone().or_else(began));
    }
    absorbed
}

/// The episodes that have come and gone at a time of which nothing is retracted.
fn missed(lines: &[&Value]) -> BTreeSet<u64> {
    let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    let span = |line: &Value| (time(&line["episode"]["began"]), time(&line["at"]));
    let ends = |is_lost: bool| lines.iter().filter(move |line| !is_start(line) && is_retraction(line) == is_lost);
    let ended = BTreeSet::from_iter(ends(true).map(|line| hash(line)));
    let open = lines.iter().filter(|line| is_retraction(line) && !ended.contains(&hash(line)));
    let open = open.map(|line| (span(line).0, Some(Timestamp::MAX)));
    let told = Vec::from_iter(ends(true).map(|line| span(line)).chain(open));
    let is_apart = |(began, end)| told.iter().all(|(from, to)| end < *from || *to < began);
    ends(false).filter(|line| is_apart(span(line))).map(|line| hash(line)).collect()
}

fn is_retraction(line: &Value) -> bool {
    line["retracts"].is_u64()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Capitals are a start and an end, and small letters their retractions. The digits are `began`, and the end.
    fn line(word: &str, id: usize) -> Value {
        let time = |digit: &str| format!("2026-01-01T00:00:0{digit}Z");
        let episode = json!({"state": if word.len() == 2 { "open" } else { "ended" }, "began": time(&word[1..2])});
        let retracts = word.starts_with(['s', 'e']).then_some(1);
        json!({"id": id, "at": time(&word[word.len() - 1..]), "retracts": retracts, "episode": episode})
    }

    #[test]
    fn only_news_of_an_episode_is_sent() {
        for (told, correction, sent, fires) in [
            ("S2", "s2 S1", "", true),
            ("S2", "s2 S2", "", true),
            ("S4", "s4 S1 E12 S3", "", true),
            ("S1 E12 S3", "e12 s3", "", true),
            ("S2 E23", "s2 e23 S1 E13", "", false),
            ("S2 E23", "e23 E24", "", false),
            ("S4 E45 S6 E67", "e45 s6 e67 S1 E12 E47", "S1 E12", false),
            ("S2", "s2", "s2", false),
            ("S2", "s2 S1 E13", "s2", false),
            ("S2 E23", "e23", "e23", true),
            ("S2 E23", "s2 e23 S1", "S1", true),
            ("S1 E12", "S3 E34", "S3 E34", false),
        ] {
            let (mut episodes, words) = (Episodes::new(), Vec::from_iter(correction.split(' ')));
            told.split(' ').for_each(|word| drop(count(&line(word, 0), &mut episodes)));
            let lines = Vec::from_iter(words.iter().enumerate().map(|(id, word)| line(word, id)));
            let absorbed = absorb(&lines, &mut episodes, false);
            let rest = Vec::from_iter((0..lines.len()).filter(|&id| !absorbed.contains(&(id as u64))));
            rest.iter().for_each(|&id| drop(count(&lines[id], &mut episodes)));
            assert_eq!(Vec::from_iter(rest.iter().map(|&id| words[id])).join(" "), sent, "{correction}");
            assert_eq!(Vec::from_iter(episodes.values().map(|it| it.fires())), vec![true; usize::from(fires)]);
        }
    }

    #[test]
    fn a_match_whose_values_change_is_not_resolved() {
        let lines = [json!({"id": 3, "retracts": 1}), json!({"id": 4, "retracts": 2}), json!({"id": 5, "replaces": 2})];
        let absorbed = |shows_updates| Vec::from_iter(absorb(&lines, &mut Episodes::new(), shows_updates));
        assert_eq!([absorbed(true), absorbed(false)], [vec![4], vec![4, 5]]);
    }
}
