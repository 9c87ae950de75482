//! Rules from several files, and their metadata.

use std::fs;

use serde_json::json;
use whilst::{ErrorKind, Rules, Session, Value};

#[test]
fn a_folder_is_loaded_and_a_fault_is_placed_in_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let load = || Rules::builder().load([folder.path()]);
    assert_eq!(load().unwrap_err().kind(), ErrorKind::InvalidArgument);

    write("a.drl", "\u{feff}rule Each @tier( 2 ) when Tick() then end");
    write("b.drl", "declare Tick @role(event) @timestamp(ts)  ts : long  end");
    let mut session = Session::new(&load().unwrap()).unwrap();
    session.rows("Tick", [json!({"ts": 1})]).unwrap();
    assert_eq!(session.drain().unwrap()[0].metadata().collect::<Vec<_>>(), [("tier", Value::Long(2))]);

    let wrong = "// größer\nrule Other when Tock() then end";
    write("c.drl", wrong);
    let error = load().unwrap_err();
    let found = &error.diagnostics()[0];
    assert!(found.file_name().ends_with("c.drl"));
    assert_eq!((&wrong[found.span()], found.line(), found.column(), found.char_span()), ("Tock", 2, 17, 26..30));
}
