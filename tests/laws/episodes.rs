//! Whatever the edits and the late rows, a monitor's episodes add up: each start has one end, or is listed as open.

use serde_json::Value as Json;

use crate::compare::{Stop, in_any_order};

/// `standing` are the matches of a monitor that has told all since the origin, and `open` is what it lists.
pub fn episodes_add_up(standing: &[Json], open: &[Json]) -> Result<(), Stop> {
    let those = |matches: &[Json], state: &str| {
        let chosen = matches.iter().filter(|it| it["episode"]["state"] == state && !it["episode"]["began"].is_null());
        Vec::from_iter(
            chosen.map(|it| Json::from([&it["rule"], &it["episode"]["key"], &it["episode"]["began"]].map(Json::clone))),
        )
    };
    let accounted_for = [those(standing, "ended"), those(open, "open")].concat();
    in_any_order(
        "the episodes that have begun, against those that have ended or are open",
        &those(standing, "open"),
        &accounted_for,
    )
}
