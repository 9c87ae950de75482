//! A line as the `text` that Slack, Mattermost and their like take.

use serde_json::{Value, json};

/// Of the values. Some chats take only 2,000 characters.
const MOST_CHARS: usize = 1500;

pub fn body(line: &Value, monitor: &str) -> String {
    let is_end = line["episode"]["state"] == "ended";
    let (heading, content) = match (line["retracts"].as_u64(), is_end) {
        (Some(id), false) => (format!("Resolved, since a late event retracts #{id}"), &line["was"]),
        (Some(id), true) => (format!("Not resolved after all, since a late event retracts #{id}"), &line["was"]),
        (None, true) => ("Resolved".to_owned(), line),
        (None, false) => ("Alert".to_owned(), line),
    };
    let text = |value: &Value| plain(value.as_str().unwrap_or_default());
    let heading = format!("{heading}: {} at {} ({monitor} #{})", text(&line["rule"]), text(&line["at"]), line["id"]);
    let named = [&line["metadata"], &content["bindings"]].into_iter().filter_map(Value::as_object).flatten();
    let values = named.filter(|(_, value)| !value.is_null()).map(|(name, value)| format!("{name} = {value}\n"));
    let outputs = content["outputs"].as_array().into_iter().flatten().map(|output| format!("{output}\n"));
    let mut values: String = values.chain(outputs).collect();
    if let Some((end, _)) = values.char_indices().nth(MOST_CHARS) {
        values.replace_range(end.., "…\n");
    }
    let text = if values.is_empty() { heading } else { format!("{heading}\n```\n{}```", plain(&values)) };
    json!({"text": text}).to_string()
}

/// An event's text can neither leave its code block, nor make a link or call everyone.
fn plain(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('`', "'")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(line: Value) -> String {
        serde_json::from_str::<Value>(&body(&line, "shop")).unwrap()["text"].as_str().unwrap().to_owned()
    }

    #[test]
    fn the_text_of_an_event_stays_text() {
        let line = json!({"id": 3, "rule": "Big", "at": "noon", "bindings": {"who": "```\n<!channel> & co"}});
        assert_eq!(text(line), "Alert: Big at noon (shop #3)\n```\nwho = \"'''\\n&lt;!channel&gt; &amp; co\"\n```");
        assert!(text(json!({"id": 3, "bindings": {"who": "é".repeat(9000)}})).chars().count() < 2000);
    }

    #[test]
    fn a_retraction_and_an_end_resolve() {
        let lost = text(json!({"id": 4, "retracts": 3, "rule": "Big", "at": "noon", "was": {"bindings": {"n": 1}}}));
        assert_eq!(lost, "Resolved, since a late event retracts #3: Big at noon (shop #4)\n```\nn = 1\n```");
        let end =
            text(json!({"id": 5, "rule": "Big", "at": "one", "episode": {"state": "ended"}, "bindings": {"n": null}}));
        assert_eq!(end, "Resolved: Big at one (shop #5)");
    }
}
