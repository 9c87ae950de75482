//! `why`, and the way to it from an empty result.

use serde_json::Value;

use crate::sandbox::{Outcome, Sandbox};

const FILES: &str = "Order=orders.csv Ack=acks.csv";

/// The orders example in the store `db`.
fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("whilst ingest db --rules timeout.drl {FILES}"));
    sandbox
}

impl Outcome {
    #[track_caller]
    pub fn prints(&self, phrases: &[&str]) -> &Self {
        for phrase in phrases {
            assert!(self.out.contains(phrase), "{phrase:?} is not in:\n{}", self.out);
        }
        self
    }
}

/// The count of each step of the first way, with a `!` where the matches end.
fn counts(sandbox: &Sandbox, line: &str) -> String {
    let why: Value = serde_json::from_str(&sandbox.ok(&format!("{line} --format json")).out).unwrap();
    let steps = why["rules"][0]["ways"][0]["steps"].as_array().unwrap().iter().filter(|step| !step["count"].is_null());
    steps
        .map(|step| format!("{}{}", step["count"], if step["stops"] == true { "!" } else { "" }))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_match_shows_its_events_and_absences_and_a_key_what_blocked_it() {
    let sandbox = shop();
    for subject in ["db timeout.drl".to_owned(), format!("timeout.drl {FILES}")] {
        sandbox.ok(&format!("whilst why {subject} --at 2026-03-02T09:00:42Z")).prints(&[
            "fired once",
            "Order @seq 3 at 2026-03-02T09:00:12Z: id=2",
            "absent: Ack from 2026-03-02T09:00:12Z up to 2026-03-02T09:00:42Z",
        ]);
    }
    for question in ["--key id=3", "--key '$o.id=3'", "--key Order.customer=Chen", "--seq 4"] {
        let line = format!("whilst why db timeout.drl {question}");
        sandbox.ok(&line).prints(&["did not fire", "blocked by Ack @seq 5 for Order @seq 4"]);
        assert_eq!(counts(&sandbox, &line), "6 1 5 1 1 0!");
    }
    sandbox.write("late.csv", "ts,id\n2026-03-02T09:03:00Z,7\n").ok("whilst ingest db Order=late.csv");
    sandbox
        .ok("whilst why db timeout.drl --key id=7")
        .prints(&["not fired yet", "Still pending until 2026-03-02T09:03:30Z"]);
    sandbox.ok("whilst why db timeout.drl --key id=7 --drain").prints(&["fired once"]);
}

#[test]
fn a_key_may_be_spelled_as_its_column_is() {
    let sandbox = Sandbox::new();
    sandbox.write("login.csv", "ts,User Name\n2026-03-02T09:00:00Z,ann\n2026-03-02T09:00:01Z,bob\n");
    sandbox.write("in.drl", "rule In when $l : Login() then end");
    sandbox.write(
        "in.sql",
        "SELECT * FROM Login MATCH_RECOGNIZE (ORDER BY ts MEASURES COUNT(*) AS n PATTERN (A) DEFINE A AS TRUE)",
    );
    for key in ["User Name", "user_name", "USERNAME"] {
        for rules in ["in.drl", "in.sql"] {
            sandbox.ok(&format!("whilst why {rules} login.csv --key '{key}=bob'")).prints(&["fired once", "@seq 2"]);
        }
    }
    sandbox.ok("whilst why in.drl login.csv --key 'l.user_name=bob'").prints(&[r#"for $l.userName == "bob""#]);
    sandbox.fails(2, "whilst why in.drl login.csv --key user=bob").says(&["no variable or field `user`"]);
}

#[test]
fn a_rule_that_does_not_fire_names_its_cause() {
    let sandbox = shop();
    let ack = "$o : Order( id == 2 ) Ack( id == $o.id,";
    for (conditions, cause) in [
        (&*format!("{ack} this after[0s,45s] $o )"), "Ack @seq 6 came 46s after $o, 1s past the bound"),
        (&format!("{ack} this after[50s,1m] $o )"), "Ack @seq 6 came 46s after $o, 4s too early"),
        (&format!("{ack} this before $o )"), "$o came 46s before Ack @seq 6, 46s too early"),
        ("Order( id < 5, amount > 320 )", "amount is 310, needs > 320"),
        ("Order( 18 > amount )", "amount is 18.75, needs < 18"),
        (
            "Order( customer == \"chen \" )",
            "customer is \"Chen\", needs == \"chen \"; they differ only in case, spaces or leading zeros",
        ),
        ("Order( customer in ( \"x\", \"CHEN\" ) )", "\"Chen\" against \"CHEN\""),
        ("Order( amount / 0 > 1 )", "a comparison with null is false"),
        ("Order( customer matches \"Z.*\" )", "`customer matches \"Z.*\"` does not hold"),
        ("Ack() from entry-point \"web\"", "from the stream \"web\", which has none. The stream \"DEFAULT\" has 5"),
        ("$o : Order( id == 2 ) exists Ack( id == $o.id, this after[0s,40s] $o )", "6s past the bound"),
        ("accumulate( Order() over window:time( 30s ); $n : count(); $n > 4 )", "$n is 3, needs > 4"),
        ("accumulate( Order() over window:time( 1h ); $n : count(); $n < 2 )", "only before the first window is full"),
        ("accumulate( Order( $a : amount > 2000 ); $m : max( $a ) )", "amount is 1250, needs > 2000"),
        ("$o : Order( id == 2 ) over window:time( 5s ) Ack( id == $o.id )", "would match without the windows"),
        (
            "$o : Order( id == 1 ) forall( $a : Ack( this after[0s,1m] $o ) Ack( this == $a, id < 3 ) )",
            "`forall` on line 1 is blocked by Ack @seq 5",
        ),
        ("Order( id > 8 ) or Ack( id > 7 )", "in Ack @seq 11, id is 6, needs > 7"),
    ] {
        sandbox.write("r.drl", format!("rule R when {conditions} then end"));
        sandbox.ok("whilst why db r.drl").prints(&["\"R\" did not fire.", cause]);
    }
    for (rules, question, cause) in [
        ("rule R @cooldown( 1h ) when Order() then end", "--key id=2", "met 1 time, but `@cooldown`"),
        ("rule R duration( 1h ) when Order() then end", "", "before its timer's 1h had gone by"),
        ("rule R when Order() over window:batch( 1d ) then end", "", "no window that has ended"),
        ("rule R when Order( id == 2 ) then end", "--seq 2", "The rule has no pattern for Ack"),
        ("rule R when Order() then end", "--from 2027-01-01", "but none in the time that is looked at"),
    ] {
        sandbox.write("r.drl", rules).ok(&format!("whilst why db r.drl {question}")).prints(&["did not fire", cause]);
    }
}

#[test]
fn derived_events_and_the_members_of_aggregates_are_followed() {
    let sandbox = shop();
    sandbox.write(
        "r.drl",
        "declare Large @role( event ) who : String end
         rule Mark when Order( amount > 40, $c : customer ) then insert( new Large( $c ) ); end
         rule Twice when groupby( Large( $w : who ) over window:time( 5m ); $who : $w; $n : count(); $n > 1 ) then end",
    );
    let why = |question: &str| sandbox.ok(&format!("whilst why db r.drl {question}"));
    why("--rule Twice --key who=Amara").prints(&[
        "$n = 2",
        "2 Large members",
        "an inserted Large at 2026-03-02T09:00:00Z",
    ]);
    why("--rule Twice --key who=Bruno").prints(&["$n is 1, needs > 1"]);
    why("--rule Twice --key who=amara").prints(&["differ only in case"]);
    why("--query Twice").prints(&["A query does not see what \"Mark\" would insert"]);
}

#[test]
fn a_monitor_tells_of_its_stored_matches_and_its_late_events() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("whilst monitor db timeout.drl {FILES}"));
    sandbox.write("late.csv", "ts,id\n2026-03-02T09:01:40Z,5\n").write("older.csv", "ts,id\n2026-03-02T09:01:00Z,8\n");
    sandbox.ok("whilst monitor db timeout.drl Ack=late.csv Order=older.csv");
    let why = |question: &str| sandbox.ok(&format!("whilst why db --monitor timeout {question}"));
    for id in [2, 3] {
        why(&format!("--id {id}")).prints(&["Match 2, at 2026-03-02T09:02:00Z", "came late:\n  Ack @seq 13"]);
    }
    why("--key id=5").prints(&["did not fire", "Ack @seq 13", "It has retracted 1 match"]);
    why("--id 4").prints(&["found after a late event", "Order @seq 12"]);
    assert!(!why("--seq 12").prints(&["fired once"]).out.contains("have been changed"));
    // A match is told by the rules of its day.
    sandbox.ok("sed -i.old s/30s/5s/ timeout.drl && whilst monitor db timeout.drl");
    why("--id 1").prints(&["after[0s,30s]", "up to 2026-03-02T09:00:42Z"]);
    why("--key id=2").prints(&["Its rules or their types have changed"]);
    sandbox.fails(2, "whilst why db --monitor timeout --id 99").says(&["has no match 99"]);
}

#[test]
fn facts_from_before_a_range_or_a_monitors_start_are_counted() {
    let sandbox = shop();
    sandbox.write("people.csv", "name,most\nAmara,2000\nBruno,50\n").write(
        "r.drl",
        "declare Person name : String @key most : double end
         rule R when Person( $n : name, $m : most ) Order( customer == $n, amount > $m ) then end",
    );
    sandbox
        .ok("whilst ingest db --rules r.drl Person=people.csv && whilst monitor db r.drl --from 2026-03-02T09:01:00Z");
    for subject in ["r.drl --from 2026-03-02T09:01:00Z", "--monitor r"] {
        let line = format!("whilst why db {subject}");
        sandbox.ok(&line).prints(&["did not fire from 2026-03-02T09:01:00Z", "amount is 1250, needs > 2000 ($m)"]);
        assert_eq!(counts(&sandbox, &line), "2 3 1 0!");
    }
}

#[test]
fn an_absence_claims_nothing_of_what_comes_later_in_the_instant() {
    let sandbox = shop();
    sandbox.write("same.csv", "ts,id\n2026-03-02T09:01:30Z,5\n").ok("whilst ingest db Ack=same.csv");
    sandbox.write("r.drl", "rule R when Order( $id : id ) not Ack( id == $id ) then end");
    sandbox.ok("whilst why db r.drl --key id=5").prints(&["absent: Ack up to this match"]);
}

#[test]
fn a_plain_filter_has_fired_for_a_late_event_and_twins_are_told_apart() {
    let sandbox = shop();
    sandbox
        .write("all.drl", "rule All when Ack() then end")
        .write("a.csv", "ts,id\n2026-03-03T00:00:00Z,20\n2026-03-03T00:00:00Z,21\n");
    sandbox.write("b.csv", "ts,id\n2026-03-01T00:00:00Z,22\n").ok("whilst monitor db all.drl Ack=a.csv");
    sandbox.ok("whilst monitor db all.drl Ack=b.csv");
    for (question, phrase) in
        [("--id 6", "id=20"), ("--id 7", "id=21"), ("--id 8", "id=22"), ("--key id=22", "fired once")]
    {
        sandbox.ok(&format!("whilst why db --monitor all {question}")).prints(&[phrase]);
    }
}

#[test]
fn an_empty_result_points_to_a_command_that_works() {
    let sandbox = shop();
    sandbox.write("no match.drl", "global double least\nrule \"It's big\" when Order( amount > least ) then end");
    sandbox.write("odd.csv", "ts;amount\n2026-03-02T09:00:00Z;1,5\n");
    for line in [
        "whilst run 'no match.drl' Order=orders.csv --param least=2000 --threads 1 --format csv",
        "whilst run --count 'no match.drl' --rule \"It's big\" --param least=2000 --store kept Order=orders.csv",
        "whilst run -e 'Order(\tamount > 2000,\n customer != \"$x\" )' Order=orders.csv --limit 5",
        "whilst run --decimal comma -e 'Odd( amount > 2000 )' -- Odd=odd.csv",
        "whilst query db -e 'Order( amount > 2000 )' --from 2026-03-02 --drain",
        "whilst query db 'no match.drl' --param least=2000",
        "whilst replay db 'no match.drl' --param=least=2000 --to '2026-03-03 10:00'",
    ] {
        let err = sandbox.ok(line).err;
        let (_, command) =
            err.split_once("to see why nothing matched, run:\n").unwrap_or_else(|| panic!("{line}: {err}"));
        sandbox.ok(command).prints(&["needs > 2000"]);
    }
    sandbox.ok("whilst run -e 'Order( id > 9 )' Order=- < orders.csv").says(&["give the same input to"]);
    assert!(!sandbox.ok("whilst replay db timeout.drl").err.contains("why"));
}

#[test]
fn a_question_that_cannot_be_put_says_what_can() {
    let sandbox = shop();
    for (question, mend) in [
        ("db timeout.drl --key nope=1", "`amount`, `customer`, `id`, `ts`"),
        ("db timeout.drl --key id=x", "is a long"),
        ("db timeout.drl --seq 99", "the last is 11"),
        ("db timeout.drl --seq 2", "ask about an event that the rule binds"),
        ("db timeout.drl --rule Nope", "there is only `Order timeout`"),
        ("db", "name a rule file"),
        ("timeout.drl", "or an input after them"),
        ("missing orders.csv", "there is no store or rule file missing"),
    ] {
        sandbox.fails(2, &format!("whilst why {question}")).says(&[mend]);
    }
}

#[test]
fn event_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "e.jsonl",
        r#"{"ts":"2026-03-02T09:00:00Z","@stream":"s\u001b[2J","note":"a\u001b]0;x\u0007\u009b\u202e\r\nb"}"#,
    );
    for conditions in
        ["E()", "E( note == \"x\" ) from entry-point \"s\\u001b[2J\"", "$e : E() from entry-point \"s\\u001b[2J\""]
    {
        let out = sandbox.ok(&format!("whilst why -e '{conditions}' E=e.jsonl")).out;
        assert!(out.contains("1b"), "{out}");
        assert!(
            !out.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}') && !out.contains("\nb"),
            "{out:?}"
        );
    }
}
