//! `report`: what its page holds. How the page draws that is checked in a browser, by `cli/tests/browser`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn report(sandbox: &Sandbox, arguments: &str) -> Value {
    data(&sandbox.ok(&format!("whilst report {arguments}")).out)
}

fn listed(data: &Value, pointer: &str) -> Value {
    data["matches"].as_array().unwrap().iter().map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn chosen(data: &Value) -> &Value {
    data["matches"].as_array().unwrap().iter().find(|it| it["key"] == data["chosen"]).unwrap()
}

#[test]
fn files_a_store_and_a_monitor_give_the_same_timelines_pending_ones_too() {
    let sandbox = Sandbox::new();
    sandbox.append("orders.csv", "2026-03-02T09:05:00Z,7,Gus,1\n");
    sandbox.ok("whilst monitor db timeout.drl Order=orders.csv Ack=acks.csv");
    for subject in ["timeout.drl Order=orders.csv Ack=acks.csv", "db timeout.drl", "db --monitor timeout"] {
        let line = format!("whilst report {subject} --at 2026-03-02T09:01:00Z -o page.html");
        sandbox.ok(&line).says(&["matched 2, pending 1, listed 3;"]);
        let data = data(&sandbox.read("page.html"));
        assert_eq!(chosen(&data)["at"], "2026-03-02T09:02:00Z");
        assert_eq!(listed(&data, "/pending"), json!([null, null, true]));
        assert_eq!(listed(&data, "/parts/0/events/0/record/id"), json!([2, 5, 7]));
        let absent = &data["matches"][0]["parts"][1];
        let absence = json!([absent["kind"], absent["spans"][0]["from"], absent["spans"][0]["to"]]);
        assert_eq!(absence, json!(["absent", "2026-03-02T09:00:12Z", "2026-03-02T09:00:42Z"]));
    }
    assert_eq!(report(&sandbox, "db timeout.drl --to 2026-01-01")["matches"], json!([]));
    sandbox.fails(2, "whilst report db --monitor timeout --id 3").says(&["has no match 3"]);
    sandbox.fails(2, "whilst report db timeout.drl --at 2027-01-01").says(&["no match is at or after"]);
    sandbox.fails(4, "whilst report db timeout.drl -o nowhere/page.html").says(&["cannot write nowhere/page.html"]);
}

#[test]
fn every_match_is_listed_with_its_timeline_unless_a_limit_is_given() {
    let sandbox = Sandbox::new();
    let rows: String = (0..1000).map(|n| format!("{},{n}\n", 1_772_000_000 + n * 7)).collect();
    let rule = "rule All when $t : Tick() exists Tick( n == $t.n - 1, this before[0s,1m] $t ) then end";
    sandbox.write("ticks.csv", format!("ts,n\n{rows}")).write("all.drl", rule);
    sandbox.ok("whilst monitor db all.drl Tick=ticks.csv");
    assert_eq!(listed(&report(&sandbox, "db all.drl"), "/parts/1/events/0/record/n"), Value::from_iter(0..999));
    for (id, first) in [(1, 1), (600, 598), (999, 995)] {
        let data = report(&sandbox, &format!("db --monitor all --id {id} --limit 5"));
        assert_eq!((listed(&data, "/id"), &chosen(&data)["id"]), (Value::from_iter(first..first + 5), &json!(id)));
        let counts = data["histogram"]["rules"][0]["counts"].as_array().unwrap();
        assert_eq!(counts.iter().filter_map(Value::as_u64).sum::<u64>(), 999);
    }
}

#[test]
fn a_key_finds_what_why_finds_also_in_a_field_that_no_variable_holds() {
    let sandbox = Sandbox::new();
    let rows = ["00:00Z,ann", "00:00Z,bob", "00:30Z,bob", "10:00Z,ann", "10:00Z,bob"];
    sandbox.write("hit.csv", format!("ts,user\n{}", rows.map(|row| format!("2026-03-02T09:{row}\n")).concat()));
    sandbox.write("bare.drl", "rule Bare when Hit() then end");
    sandbox.write("busy.drl", "rule Busy @once( $u ) @resolve when Hit( $u : user ) over window:time( 1m ) then end");
    let pattern = "PARTITION BY user ORDER BY ts MEASURES COUNT(*) AS n PATTERN (A+) DEFINE A AS TRUE";
    sandbox.write("run.sql", format!("SELECT * FROM Hit MATCH_RECOGNIZE ({pattern})"));
    sandbox.ok("whilst monitor db bare.drl hit.csv");

    let bare = report(&sandbox, "db bare.drl --key user=bob");
    assert_eq!(listed(&bare, "/parts/0/events/0/record/@seq"), json!([2, 3, 5]));
    assert!(bare["asked"].as_array().unwrap().contains(&json!(["Only", "user=bob"])));
    let stored = report(&sandbox, "db --monitor bare --key user=bob");
    assert_eq!(
        ["/id", "/parts/0/events/0/record/@seq"].map(|it| listed(&stored, it)),
        [json!([2, 3, 5]), json!([2, 3, 5])]
    );
    assert_eq!(listed(&report(&sandbox, "db -e '$h : Hit()' --key h.user=ann"), "/bindings/h/@seq"), json!([1, 4]));
    assert_eq!(
        listed(&report(&sandbox, "db busy.drl --key u=bob"), "/episode/state"),
        json!(["open", "ended", "open"])
    );
    let open = report(&sandbox, "db run.sql --key user=bob");
    assert_eq!(
        [listed(&open, "/pending"), listed(&open, "/parts/0/events/2/record/@seq")],
        [json!([true]), json!([5])]
    );
    sandbox.fails(2, "whilst report db bare.drl --key name=bob").says(&["no variable or field `name`"]);
}

#[test]
fn the_rows_that_were_skipped_are_named_and_not_those_of_an_earlier_run() {
    let sandbox = Sandbox::new();
    sandbox.append("orders.csv", "2026-03-02T09:05:00Z,7,Gus,lots\n");
    let files = "Order=orders.csv Ack=acks.csv --on-error skip";
    sandbox.ok(&format!("whilst ingest db --rules timeout.drl {files}"));
    for subject in [&*format!("timeout.drl {files}"), &format!("timeout.drl {files}"), "db timeout.drl"] {
        let skipped = &report(&sandbox, subject)["skipped"];
        assert_eq!(
            json!([skipped["count"], skipped["rows"][0]["line"], skipped["rows"][0]["value"]]),
            json!([1, 8, "lots"])
        );
    }
}

#[test]
fn values_are_whole_and_exact_and_stay_text_and_the_page_can_fetch_nothing() {
    let sandbox = Sandbox::new();
    let note =
        "</script><img src=x onerror=alert(1)><!--<script \"'&amp; {script}  \\ \u{0}\u{1b}\u{9b}\u{202e}\u{2066}";
    let note = note.repeat(40);
    sandbox.write("e.jsonl", json!({"ts": "2026-03-02T09:00:00Z", "note": note, "n": i64::MAX}).to_string());
    sandbox.write("<b>.drl", "rule \"</script><i>\" when $e : E( note != \"</style>\", $note : note ) then end");
    let page = sandbox.ok("whilst report '<b>.drl' E=e.jsonl").out;
    assert_eq!(
        ["<script", "</script", "</style", "<!--", "<img", "<b>", "<i>"].map(|tag| page.matches(tag).count()),
        [2, 2, 1, 0, 0, 0, 0]
    );
    assert!(page.contains("default-src 'none'") && !page.contains("://") && !page.contains("innerHTML"));
    assert!(!page.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{2066}']));
    let found = &data(&page)["matches"][0];
    assert_eq!(found["rule"], "</script><i>");
    for record in [&found["bindings"]["e"], &found["parts"][0]["events"][0]["record"]] {
        assert_eq!([&record["note"], &record["n"]], [&json!(note), &json!({"@number": "9223372036854775807"})]);
    }
}
