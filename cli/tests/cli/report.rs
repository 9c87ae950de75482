//! `report`: what its page holds. How the page draws that is checked in a browser, by `cli/tests/browser/check.mjs`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn listed(data: &Value, key: &str) -> Vec<Value> {
    let stories = data["why"]["rules"].as_array().unwrap().iter().flat_map(|rule| rule["matches"].as_array().unwrap());
    stories.map(|story| story["match"][key].clone()).collect()
}

#[test]
fn files_a_store_and_a_monitor_give_the_same_timeline() {
    let sandbox = Sandbox::new();
    sandbox.ok("whilst monitor db timeout.drl Order=orders.csv Ack=acks.csv");
    for subject in ["timeout.drl Order=orders.csv Ack=acks.csv", "db timeout.drl", "db --monitor timeout"] {
        sandbox.ok(&format!("whilst report {subject} --at 2026-03-02T09:01:00Z -o page.html")).says(&["matched 2"]);
        let data = data(&sandbox.read("page.html"));
        assert_eq!(data["chosen"]["at"], "2026-03-02T09:02:00Z");
        let parts = &data["why"]["rules"][0]["matches"][0]["parts"];
        assert_eq!(parts[0]["events"][0]["start"], "2026-03-02T09:00:12Z");
        let absence = json!([parts[1]["kind"], parts[1]["spans"][0]["from"], parts[1]["spans"][0]["to"]]);
        assert_eq!(absence, json!(["absent", "2026-03-02T09:00:12Z", "2026-03-02T09:00:42Z"]));
    }
    assert!(listed(&data(&sandbox.ok("whilst report db timeout.drl --to 2026-01-01").out), "at").is_empty());
    sandbox.fails(2, "whilst report db --monitor timeout --id 3").says(&["has no match 3"]);
    sandbox.fails(2, "whilst report db timeout.drl --at 2027-01-01").says(&["no match is at or after"]);
    sandbox.fails(4, "whilst report db timeout.drl -o nowhere/page.html").says(&["cannot write nowhere/page.html"]);
}

#[test]
fn every_match_is_counted_and_those_around_the_chosen_one_are_listed() {
    let sandbox = Sandbox::new();
    let rows: String = (0..3000).map(|n| format!("{},{n}\n", 1_772_000_000 + n * 7)).collect();
    sandbox.write("ticks.csv", format!("ts,n\n{rows}")).write("all.drl", "rule All when Tick( $n : n ) then end");
    sandbox.ok("whilst monitor db all.drl Tick=ticks.csv");
    for (id, first) in [(1, 1), (2000, 1998), (3000, 2996)] {
        let data = data(&sandbox.ok(&format!("whilst report db --monitor all --id {id} --limit 5")).out);
        assert_eq!(listed(&data, "id"), Vec::from_iter((first..first + 5).map(Value::from)));
        let counts = data["histogram"]["rules"][0]["counts"].as_array().unwrap();
        assert_eq!(counts.iter().filter_map(Value::as_u64).sum::<u64>(), 3000);
    }
}

#[test]
fn event_text_stays_text_and_the_page_can_fetch_nothing() {
    let sandbox = Sandbox::new();
    let note = "</script><img src=x onerror=alert(1)><!--<script \"'&amp; {script} \u{0}\u{1b}\u{9b}\u{202e}\u{2066}";
    sandbox.write("e.jsonl", json!({"ts": "2026-03-02T09:00:00Z", "note": note, "n": i64::MAX}).to_string());
    sandbox.write("<b>.drl", "rule \"</script><i>\" when $e : E( note != \"</style>\", $note : note ) then end");
    let page = sandbox.ok("whilst report '<b>.drl' E=e.jsonl").out;
    assert_eq!(
        ["<script", "</script", "</style", "<!--", "<img", "<b>", "<i>"].map(|tag| page.matches(tag).count()),
        [2, 2, 1, 0, 0, 0, 0]
    );
    assert!(page.contains("default-src 'none'") && !page.contains("://") && !page.contains("innerHTML"));
    let data = data(&page);
    assert_eq!(listed(&data, "rule"), ["</script><i>"]);
    for text in [&listed(&data, "brief")[0], &data["why"]["rules"][0]["matches"][0]["parts"][0]["events"][0]["fields"]]
    {
        let text = text.as_str().unwrap();
        assert!(
            text.contains("</script><img src=x") && text.contains(r"\u{202e}") && text.contains("9223372036854775807"),
            "{text}"
        );
        assert!(text.chars().all(|c| c == '·' || c == '…' || (c.is_ascii() && !c.is_control())), "{text:?}");
    }
}
