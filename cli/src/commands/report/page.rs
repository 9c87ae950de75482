//! The page: fixed markup, style and script, and the data as JSON that the script shows only as text.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::text::{counted, harmless, shorten};

/// No text on the page is longer.
const MOST_CHARS: usize = 2000;

pub fn render(mut data: Value) -> String {
    let stories = data["why"]["rules"].as_array_mut().into_iter().flatten();
    for story in stories.filter_map(|rule| rule["matches"].as_array_mut()).flatten() {
        let found = story["match"].take();
        story["match"] = serde_json::json!({
            "id": found["id"], "rule": found["rule"], "at": found["at"], "late": found["late"], "brief": brief(&found),
        });
        if let Some(metadata) = found["metadata"].as_object() {
            let pairs = metadata.iter().map(|(name, value)| format!("@{name}={value}"));
            story["match"]["metadata"] = Vec::from_iter(pairs).join(" ").into();
        }
    }
    tame(&mut data);
    // Nothing else can end a script element, or begin a comment in one.
    let data = data.to_string().replace('<', "\\u003c");
    // The data cannot hold its own hash, so it could not run even if it got out.
    let nonce = format!("{:032x}", xxh3_128(data.as_bytes()));
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    format!(include_str!("page.html"), nonce = nonce, style = style, data = data, script = script)
}

/// A match's variables on one line. The script could not make it: its numbers have too few digits for a `long`.
fn brief(found: &Value) -> String {
    let pairs =
        |map: &Value| Vec::from_iter(map.as_object().into_iter().flatten().map(|(k, v)| (k.clone(), v.clone())));
    let binding = |(name, value): (String, Value)| match &value {
        Value::Object(_) => {
            let is_time = |value: &Value| {
                value.as_str().is_some_and(|text| text.ends_with('Z') && text.parse::<whilst::Timestamp>().is_ok())
            };
            let fields = pairs(&value).into_iter().filter(|(field, value)| !field.starts_with('@') && !is_time(value));
            fields.map(|(field, value)| format!("{field}={value}")).collect::<Vec<_>>().join(" ")
        }
        Value::Array(items) => {
            format!("${name}=[{}]", counted(items.len() as u64, "item", "items"))
        }
        _ => format!("${name}={value}"),
    };
    shorten(&pairs(&found["bindings"]).into_iter().map(binding).collect::<Vec<_>>().join(" · "), 200).into_owned()
}

/// Spells out what could reorder or hide text, and drops the whole records, which the page does not show.
fn tame(value: &mut Value) {
    match value {
        Value::String(text) => *text = harmless(&shorten(text, MOST_CHARS)).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(tame),
        Value::Object(map) => {
            map.shift_remove("record");
            map.values_mut().for_each(tame);
        }
        _ => {}
    }
}
