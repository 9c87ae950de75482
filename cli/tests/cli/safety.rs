//! No command harms a store, or a file that it reads.

use std::fs;

use crate::sandbox::{Sandbox, files_in, wait_until};

fn with_store() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("whilst ingest db --rules timeout.drl orders.csv acks.csv");
    sandbox
}

#[test]
fn no_output_lands_on_an_input_or_in_a_store() {
    let sandbox = with_store();
    sandbox.ok("ln -s orders.csv soft && ln orders.csv hard && ln db/index.redb index && ln -s db/segments/9.seg new");
    let contents = || ["orders.csv", "timeout.drl", "db/FORMAT"].map(|name| sandbox.read(name));
    let before = (contents(), files_in(&sandbox.path("db")));
    let in_store = ["db/index.redb", "db/FORMAT", "db/../db/segments/1.jsonl", "new"];
    for path in ["orders.csv", "./timeout.drl", "soft", "hard"].iter().chain(&in_store) {
        sandbox.fails(2, &format!("whilst report timeout.drl Order=orders.csv acks.csv -o {path}"));
        for command in ["run", "monitor db", "ingest db --rules", "why"] {
            sandbox.fails(2, &format!("whilst {command} timeout.drl Order=orders.csv --rejects {path}"));
        }
    }
    sandbox.fails(2, "whilst report db timeout.drl -o index").says(&["db/index.redb", "name another file"]);
    sandbox.fails(2, "whilst report timeout.drl Order=- -o orders.csv < orders.csv");
    sandbox.fails(2, "whilst ingest fresh Order=orders.csv --rejects fresh/index.redb");
    for line in ["whilst backup db db/text", "whilst man db", "whilst ingest db/segments orders.csv"] {
        sandbox.fails(2, line).says(&["inside the store"]);
    }
    assert_eq!((contents(), files_in(&sandbox.path("db"))), before);
    sandbox.ok("whilst verify db && whilst verify fresh && whilst report db timeout.drl -o /dev/null");
    sandbox.ok("whilst ingest db Order=orders.csv --rejects db/bad.jsonl");
}

#[test]
fn retain_says_what_it_removes_and_a_dry_run_changes_nothing() {
    let sandbox = with_store();
    sandbox.fails(2, "whilst retain db Order=6M").says(&["months or minutes", "180d"]);
    let dry =
        sandbox.ok("whilst retain db Order=1m --dry-run").says(&["would remove", "Order: ", "up to 2026"]).err.clone();
    sandbox.ok("whilst compact db").says(&["removed 0 rows"]);
    assert_eq!(sandbox.ok("whilst retain db Order=1m").err, dry.replace("would remove", "removed"));
}

#[test]
fn the_next_run_removes_the_temporary_store_of_a_killed_one_and_no_other() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p tmp/whilst-mine");
    let folders = || fs::read_dir(sandbox.path("tmp")).unwrap().count();
    let mut waiting = sandbox.start("waiting", "env TMPDIR=tmp whilst run timeout.drl Order=-");
    waiting.send("ts,id\n2026-03-02T09:00:00Z,1\n");
    wait_until(|| sandbox.run("ls tmp/*/FORMAT").status == Some(0));
    sandbox.ok("TMPDIR=tmp whilst run timeout.drl orders.csv");
    assert_eq!(folders(), 2);
    waiting.kill();
    sandbox.ok("TMPDIR=tmp whilst run timeout.drl orders.csv");
    assert!(folders() == 1 && sandbox.path("tmp/whilst-mine").exists());
}
