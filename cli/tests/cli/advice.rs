//! The slips of a first day, and what is said about each.

use crate::sandbox::Sandbox;

fn tickets() -> Sandbox {
    let here = Sandbox::new();
    here.write("tickets.csv", "Opened,Id,Customer\n02/03/2026 09:00,007,Ann\n03/03/2026 10:00,008,\n");
    here
}

#[test]
fn dates_that_could_be_either_way_round_are_asked_about_and_never_skipped() {
    let (here, ask) = (tickets(), "whilst run -e '$t:Ticket()' Ticket=tickets.csv");
    here.fails(3, &format!("{ask} --on-error skip")).says(&["--dates day-first"]);
    let read = |order| here.ok(&format!("{ask} --dates {order}")).column("/at");
    assert_eq!(read("day-first"), "2026-03-02T09:00:00Z 2026-03-03T10:00:00Z");
    assert_eq!(read("month-first"), "2026-02-03T09:00:00Z 2026-03-03T10:00:00Z");
}

#[test]
fn such_a_date_in_a_list_is_never_skipped_either() {
    let here = Sandbox::new();
    here.write("trip.drl", "declare Trip stops : List<Date> end").write("trip.jsonl", r#"{"stops":["02/03/2026"]}"#);
    here.fails(3, "whilst ingest db --rules trip.drl trip.jsonl --on-error skip").says(&["its item", "--dates"]);
}

#[test]
fn why_knows_an_empty_cell_and_a_lost_zero() {
    let (here, input) = (tickets(), "Ticket=tickets.csv --dates day-first");
    let why = |question: &str| here.ok(&format!("whilst why {input} {question}")).out;
    assert!(why("-e 'Ticket(Customer==\"\")'").contains("an empty cell is null"));
    assert!(why("-e 'Ticket()' --key Id=8").contains("\"008\", needs == \"8\"; they differ only"));
}

#[test]
fn a_type_that_was_named_after_its_file_is_pointed_out() {
    tickets().fails(2, "whilst run -e 'Case()' tickets.csv").says(&["Type=PATH"]);
}

#[test]
fn a_report_takes_bare_conditions() {
    let here = Sandbox::new();
    let page = here.ok("whilst report -e '$o:Order(amount>1000)' Order=orders.csv");
    assert!(page.says(&["matched 1, pending 0, listed 1"]).out.contains("Amara"));
}

#[test]
fn why_says_when_a_monitor_ran_other_rules() {
    let here = Sandbox::new();
    let (monitor, why) = ("whilst monitor db timeout.drl orders.csv acks.csv", "whilst why db --monitor timeout");
    here.ok(monitor);
    assert!(!here.ok(why).out.contains("were changed"));
    here.write("timeout.drl", here.read("timeout.drl").replace("30s", "1s")).ok(monitor);
    assert!(here.ok(why).out.contains("not what the monitor stored"));
}

#[test]
fn a_rule_that_answers_another_question_gets_a_warning_and_its_mend_gets_none() {
    let here = Sandbox::new();
    let said = |rule: &str| {
        let types = "declare T @role(event) @timestamp(ts) ts : Date  id : long  httpStatus : long end";
        here.write("r.drl", format!("{types} rule r {rule} then end")).run("whilst check r.drl").err
    };
    let groups = "when groupby( $t : T() over window:time(1m); $id : $t.id; $n : count(); $n > 4 )";
    let pair = |tests: &str| format!("when $a : T() T( id == $a.id, {tests} )");
    for (slip, warning, mend) in [
        (pair("this after[0s,1h] $a"), "one event counts as two", pair("this after[0s,1h] $a, this != $a")),
        (pair("this after[1s,4000] $a"), "has no unit", pair("this after[1000,4000] $a")),
        (pair("this after[4h] $a, this before[-9h,0s] $a"), "at least 4h", pair("this after[4h,9h] $a")),
        (pair("this after[1s,2s] $a, id == id"), "with itself", pair("this after[1s,2s] $a")),
        (format!("@once {groups}"), "`@once` has no key", format!("@once( $id ) {groups}")),
        ("when T( http.status > 1 )".to_owned(), "of its own: httpStatus", "when T( httpStatus > 1 )".to_owned()),
    ] {
        assert!(said(&slip).contains(warning), "{slip}: {}", said(&slip));
        assert!(!said(&mend).contains("warning:"), "{mend}: {}", said(&mend));
    }
}
