//! A line as the `text` that Slack, Mattermost and their like take.

use serde_json::{Value, json};

use super::episodes::{Episodes, count};

/// Of the values. Some chats take only 2,000 characters.
const MOST_CHARS: usize = 1500;

/// The heading says how an episode stands after the line, so the last message about it is true.
pub fn body(line: &Value, monitor: &str, episodes: &mut Episodes) -> String {
    let (retracts, is_end) = (line["retracts"].as_u64(), line["episode"]["state"] == "ended");
    let fires = count(line, episodes).map_or(retracts.is_none(), |open| open.fires());
    let heading = match (retracts, fires) {
        (Some(id), true) => format!("Not resolved after all, since a late event retracts #{id}"),
        (Some(id), false) => format!("Resolved, since a late event retracts #{id}"),
        (None, true) if line["replaces"].is_u64() => format!("Alert #{}, with corrected values", line["replaces"]),
        (None, true) => "Alert".to_owned(),
        (None, false) if is_end => "Resolved".to_owned(),
        (None, false) => "Resolved already, but a late event corrects its start".to_owned(),
    };
    let content = if retracts.is_some() { &line["was"] } else { line };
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
        serde_json::from_str::<Value>(&body(&line, "shop", &mut Episodes::new())).unwrap()["text"]
            .as_str()
            .unwrap()
            .to_owned()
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

    #[test]
    fn the_last_message_of_an_episode_says_how_it_stands() {
        // Capitals are a start and an end, and small letters their retractions.
        for (lines, heading) in [("SEsS", "Resolved"), ("SEse", "Resolved"), ("SEe", "Not resolved"), ("SsS", "Alert")]
        {
            let (mut episodes, mut last) = (Episodes::new(), String::new());
            for kind in lines.chars() {
                let episode = json!({"state": if "Ss".contains(kind) { "open" } else { "ended" }, "key": [1]});
                let line = json!({"id": 9, "retracts": kind.is_lowercase().then_some(1), "episode": episode});
                last = body(&line, "shop", &mut episodes);
            }
            assert!(last.starts_with(&format!("{{\"text\":\"{heading}")), "{lines}: {last}");
        }
    }
}
