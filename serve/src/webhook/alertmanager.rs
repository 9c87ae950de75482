//! A line as an alert for Alertmanager's `/api/v2/alerts`.
//!
//! Alertmanager knows an alert by its labels, and resolves it at its `endsAt`. A plain match has none, so it ends at its
//! retraction or after Alertmanager's own `resolve_timeout`. An episode lasts until its end is sent.

use serde_json::{Map, Value, json};
use whilst::Timestamp;

use super::episodes::{Episodes, count};

const NEVER: &str = "2200-01-01T00:00:00Z";
/// Of a label or an annotation.
const MOST_CHARS: usize = 4000;

pub fn body(line: &Value, monitor: &str, partition: u32, episodes: &mut Episodes) -> String {
    let (is_retraction, episode) = (line["retracts"].is_u64(), &line["episode"]);
    let content = if is_retraction { &line["was"] } else { line };
    // Alertmanager refuses an end before its start, and would not resolve at a time in the future.
    let now = Timestamp::now();
    let time =
        |value: &Value| value.as_str().and_then(|text| text.parse().ok()).map_or(now, |time: Timestamp| time.min(now));
    let mut own = vec![("alertname", text(&line["rule"])), ("monitor", monitor.to_owned())];
    let (metadata, began, end) = if let Some(open) = count(line, episodes) {
        let key = Vec::from_iter(episode["key"].as_array().into_iter().flatten().map(text)).join(", ");
        let began = open.began.clone().unwrap_or_else(|| episode["began"].clone());
        own.extend([("key", key), ("began", text(&began))]);
        let end = if open.fires() { json!(NEVER) } else { json!(time(&line["at"]).max(time(&began))) };
        (open.metadata, time(&began), Some(end))
    } else {
        own.push(("match", text(if is_retraction { &line["retracts"] } else { &line["id"] })));
        (line["metadata"].clone(), time(&line["at"]), is_retraction.then(|| json!(time(&line["at"]))))
    };
    own.extend((partition > 0).then(|| ("partition", partition.to_string())));
    let mut labels = named(&metadata);
    labels.extend(
        own.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value.into())),
    );
    let mut annotations = named(&content["bindings"]);
    annotations.entry("summary").or_insert_with(|| format!("{} at {}", text(&line["rule"]), text(&line["at"])).into());
    if let Some(outputs) = content["outputs"].as_array() {
        annotations.entry("description").or_insert_with(|| Vec::from_iter(outputs.iter().map(text)).join("\n").into());
    }
    let mut alert = json!({"labels": labels, "annotations": annotations, "startsAt": began});
    end.into_iter().for_each(|end| alert["endsAt"] = end);
    json!([alert]).to_string()
}

/// The members that have a value, under names that Alertmanager takes.
fn named(object: &Value) -> Map<String, Value> {
    let name = |name: &str| {
        let plain: String =
            name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
        if plain.starts_with(|first: char| first.is_ascii_digit()) { format!("_{plain}") } else { plain }
    };
    let members = object.as_object().into_iter().flatten().map(|(key, value)| (name(key), text(value)));
    members.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name, value.into())).collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.chars().take(MOST_CHARS).collect(),
        other => other.to_string().chars().take(MOST_CHARS).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEGAN: &str = "2020-01-01T00:00:00Z";
    const ENDED: &str = "2020-01-01T00:05:00Z";

    fn alert(line: Value, episodes: &mut Episodes) -> Value {
        serde_json::from_str::<Value>(&body(&line, "shop", 0, episodes)).unwrap()[0].take()
    }

    #[test]
    fn a_retraction_ends_the_alert_of_its_match() {
        let (metadata, bindings) = (json!({"severity": "high", "alertname": "x", "a-b": 1}), json!({"o": {"id": 7}}));
        let found = json!({"id": 2, "rule": "Big", "at": BEGAN, "metadata": metadata, "bindings": bindings});
        let lost = json!({"id": 5, "retracts": 2, "rule": "Big", "at": BEGAN, "metadata": metadata, "was": {"bindings": bindings}});
        let [found, mut lost] = [found, lost].map(|line| alert(line, &mut Episodes::new()));
        assert_eq!(
            found["labels"],
            json!({"alertname": "Big", "monitor": "shop", "match": "2", "severity": "high", "a_b": "1"})
        );
        assert_eq!(found["annotations"]["o"], r#"{"id":7}"#);
        assert_eq!((lost.as_object_mut().unwrap().remove("endsAt"), lost), (Some(json!(BEGAN)), found));
    }

    #[test]
    fn an_episode_fires_while_its_start_stands_and_its_end_does_not() {
        // Capitals are a start and an end, and small letters their retractions.
        for (lines, fires) in [
            ("S", true),
            ("SE", false),
            ("Ss", false),
            ("SEe", true),
            ("SEse", false),
            ("SEes", false),
            ("SEsS", false),
            ("SEeE", false),
            ("SsS", true),
        ] {
            let (mut episodes, mut alerts) = (Episodes::new(), Vec::new());
            for kind in lines.chars() {
                let (state, at, severity) =
                    if "Ss".contains(kind) { ("open", BEGAN, "high") } else { ("ended", ENDED, "low") };
                let (episode, retracts) =
                    (json!({"state": state, "key": ["oak", 1], "began": BEGAN}), kind.is_lowercase().then_some(1));
                let line = json!({"id": 9, "retracts": retracts, "rule": "Sick", "at": at, "episode": episode, "metadata": {"severity": severity}});
                alerts.push(alert(line, &mut episodes));
            }
            assert_eq!(
                (alerts[alerts.len() - 1]["endsAt"] == NEVER, episodes.len()),
                (fires, usize::from(fires)),
                "{lines}"
            );
            assert!(
                alerts.iter().take(2).all(|it| it["labels"] == alerts[0]["labels"] && it["labels"]["key"] == "oak, 1")
            );
        }
    }
}
