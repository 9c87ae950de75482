//! Parquet and Arrow IPC, written by one command and read by the next.

use crate::sandbox::Sandbox;

const FORMATS: [&str; 3] = ["parquet", "arrow", "arrow-stream"];

#[test]
fn events_come_back_as_they_were_from_a_file_and_through_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.ok("whilst ingest db --rules timeout.drl orders.csv acks.csv");
    let events = sandbox.ok("whilst events db").out;
    for format in FORMATS {
        sandbox.ok(&format!(
            "whilst events db --format {format} | tee out | whilst ingest p-{format} --rules timeout.drl -"
        ));
        sandbox.ok(&format!("whilst ingest f-{format} out out"));
        assert_eq!(sandbox.ok(&format!("whilst events p-{format}")).out, events);
        assert_eq!(
            sandbox.ok(&format!("whilst events f-{format}")).column("/ts"),
            sandbox.ok("whilst events db").column("/ts")
        );
    }
}

#[test]
fn matches_have_typed_columns() {
    let sandbox = Sandbox::new();
    sandbox.ok("whilst monitor db timeout.drl orders.csv acks.csv");
    for format in FORMATS {
        let declared = |command| sandbox.ok(&format!("whilst {command} --format {format} | whilst infer M=-")).out;
        let [replayed, stored] = ["replay db timeout.drl", "matches db timeout"].map(declared);
        for field in ["at : Date", "oId : long", "oCustomer : String", "oAmount : double"] {
            assert!(replayed.contains(field) && stored.contains(field), "{field} in {replayed}{stored}");
        }
        assert!(stored.contains(" id : long") && stored.contains("late : boolean"), "{stored}");
    }
    let found = sandbox.ok("whilst replay db timeout.drl --format parquet | whilst ingest m M=- && whilst events m");
    assert_eq!(found.column("/oCustomer"), sandbox.ok("whilst replay db timeout.drl").column("/bindings/o/customer"));
    sandbox.ok("whilst replay db timeout.drl --limit 0 --format parquet > none");
    sandbox.ok("whilst ingest m M=none").says(&["has no rows"]);
}

#[test]
fn rows_that_have_no_end_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok("whilst monitor db timeout.drl orders.csv");
    sandbox.fails(2, "whilst matches db timeout --follow --format parquet").says(&["--follow cannot write Parquet"]);
    sandbox.fails(2, "whilst monitor db timeout.drl --format parquet").says(&["jsonl"]);
}
