//! The page of `whilst report`: one file with fixed markup, style and script, and its data as JSON.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::to_raw_value;
use whilst::Match;
use xxhash_rust::xxh3::xxh3_128;

use super::assets::{REPORT_SCRIPT, REPORT_STYLE};
use super::shown::{Keys, Timeline, entry};

/// A match in a report's list.
#[derive(Debug)]
pub struct Listed {
    /// The match.
    pub found: Match,
    /// Whether it waits for its deadline.
    pub is_pending: bool,
    /// Whether the page opens on it.
    pub is_chosen: bool,
    /// None if it is left out.
    pub timeline: Option<Timeline>,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    entry: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<Timeline>,
}

#[derive(Serialize)]
struct Data<T> {
    #[serde(flatten)]
    about: Value,
    chosen: Option<String>,
    matches: Vec<T>,
}

/// The HTML of a report. `about` is an object with what `web/report.js` shows above the list.
pub fn report(about: Value, listed: Vec<Listed>) -> String {
    let (mut keys, mut data) = (Keys::default(), Data { about, chosen: None, matches: Vec::new() });
    for Listed { found, is_pending, is_chosen, timeline } in listed {
        let key = keys.next(&found);
        data.matches.extend(to_raw_value(&Entry { entry: entry(&found, &key, is_pending), parts: timeline }));
        data.chosen = data.chosen.or(is_chosen.then_some(key));
    }
    // Nothing else can end a script element, or begin a comment in one.
    let data = serde_json::to_string(&data).unwrap_or_default().replace('<', "\\u003c");
    // The page may be printed on a terminal, which these could steer.
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut text = String::with_capacity(data.len());
    data.chars().for_each(|c| if steers(c) { text += &format!("\\u{:04x}", u32::from(c)) } else { text.push(c) });
    // The data cannot hold its own hash, so it could not run even if it got out.
    let nonce = format!("{:032x}", xxh3_128(text.as_bytes()));
    format!(include_str!("web/report.html"), nonce = nonce, style = REPORT_STYLE, data = text, script = REPORT_SCRIPT)
}
