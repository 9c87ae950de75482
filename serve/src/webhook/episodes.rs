//! Which episodes a receiver has been told are open.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

/// The episodes whose starts and ends do not cancel out, by a hash of their rule, key and beginning.
pub type Episodes = BTreeMap<u64, Open>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Open {
    /// A correction can take back a start, an end or both, in any order. So they are counted.
    starts: i32,
    /// As it began. An edit of the rule may change it, and the end must have the same labels.
    pub metadata: Value,
    /// As the receiver knows it, if a correction has moved it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began: Option<Value>,
}

impl Open {
    pub fn fires(&self) -> bool {
        self.starts > 0
    }
}

/// Counts a line, and gives its episode as it then stands, if it has one.
pub fn count(line: &Value, episodes: &mut Episodes) -> Option<Open> {
    let hash = Some(hash(line)).filter(|_| line["episode"].is_object())?;
    let mut open =
        episodes.remove(&hash).unwrap_or(Open { starts: 0, metadata: line["metadata"].clone(), began: None });
    open.starts += if is_start(line) == line["retracts"].is_u64() { -1 } else { 1 };
    episodes.extend((open.starts != 0).then(|| (hash, open.clone())));
    Some(open)
}

/// Counts those lines of a correction that only move the start or the end of an alert, and gives their ids. Sent one by
/// one, they would resolve it and page again.
pub fn absorb(correction: &[Value], episodes: &mut Episodes) -> BTreeSet<u64> {
    let (mut by_key, mut absorbed) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for line in correction.iter().filter(|line| line["episode"].is_object()) {
        by_key.entry(json!([line["rule"], line["episode"]["key"]]).to_string()).or_default().push(line);
    }
    for lines in by_key.into_values() {
        let before =
            Episodes::from_iter(lines.iter().filter_map(|it| Some((hash(it), episodes.get(&hash(it))?.clone()))));
        let mut after = before.clone();
        lines.iter().for_each(|line| drop(count(line, &mut after)));
        let starts = |is_lost| lines.iter().filter(|it| is_start(it) && it["retracts"].is_u64() == is_lost).count();
        match (Vec::from_iter(&before).as_slice(), Vec::from_iter(after.values_mut()).as_mut_slice()) {
            ([(told, old)], [new]) if old.fires() && new.fires() && starts(false) <= starts(true) => {
                let began = || lines.iter().find(|it| hash(it) == **told).map(|it| it["episode"]["began"].clone());
                (new.metadata, new.began) = (old.metadata.clone(), old.began.clone().or_else(began));
            }
            ([], []) if starts(false) <= starts(true) => {}
            _ => continue,
        }
        before.keys().for_each(|hash| drop(episodes.remove(hash)));
        episodes.append(&mut after);
        absorbed.extend(lines.iter().filter_map(|line| line["id"].as_u64()));
    }
    absorbed
}

fn is_start(line: &Value) -> bool {
    line["episode"]["state"] != "ended"
}

fn hash(line: &Value) -> u64 {
    xxh3_64(json!([line["rule"], line["episode"]["key"], line["episode"]["began"]]).to_string().as_bytes())
}

#[test]
fn a_correction_is_absorbed_only_if_it_changes_no_alert() {
    // Capitals are a start and an end, and small letters their retractions. The digit is when the episode began.
    let lines = |text: &str| {
        Vec::from_iter(text.split(' ').zip(1..).map(|(word, id)| {
            let episode =
                json!({"state": if word.starts_with(['S', 's']) { "open" } else { "ended" }, "began": word[1..]});
            json!({"id": id, "retracts": word.starts_with(['s', 'e']).then_some(1), "episode": episode})
        }))
    };
    for (told, correction, is_absorbed) in [
        ("S2", "s2 S1", true),
        ("S2", "s2 S2", true),
        ("S2 E2", "s2 e2 S1 E1", true),
        ("S2 E2", "e2 E2", true),
        ("S1 E1 S2", "e1 s2", true),
        ("S2", "s2", false),
        ("S2 E2", "e2", false),
        ("S1 E1 S2 E2", "e1 s2 e2 E1", true),
        ("S2 E2", "s2 e2 S1 E1 S2 E2", false),
        ("S3", "s3 S1 E1 S2", false),
    ] {
        let mut episodes = Episodes::new();
        lines(told).iter().for_each(|line| drop(count(line, &mut episodes)));
        let (correction, was_open) = (lines(correction), episodes.len());
        assert_eq!(absorb(&correction, &mut episodes).len(), if is_absorbed { correction.len() } else { 0 }, "{told}");
        assert_eq!(episodes.len(), was_open);
    }
}
