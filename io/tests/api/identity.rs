//! Knowing a file again: copies, files that begin alike, edits, and lines that were half written.

use std::fs;
use std::path::Path;

use whilst::{Rules, Store};
use whilst_io::{ErrorKind, Input, Inputs, Options};

use crate::scene::{HIT, Scene, csv, gzip, json};

fn table(numbers: impl IntoIterator<Item = i64>) -> String {
    format!("kind,n\n{}", csv(numbers))
}

#[test]
fn files_that_only_begin_alike_are_different_files() {
    let here = Scene::new(HIT);
    here.write("a", table([0, 1, 2])).write("b", table([0, 3])).write("c", table([0, 1, 4, 5]));
    assert_eq!(here.load(&["a", "b"]).unwrap(), 5);
    assert_eq!(here.load(&["c"]).unwrap(), 4);
    here.append("b", csv([6])).write("a.gz", gzip(table([0, 1, 2, 7]).as_bytes())).write("early", table([0, 1]));
    assert_eq!(here.load(&["c", "b", "a.gz"]).unwrap(), 2);
    assert_eq!(here.load(&["early"]).unwrap(), 0);
}

#[test]
fn an_edit_anywhere_is_noticed() {
    let here = Scene::new(HIT);
    let text = table(100_000..160_000);
    here.write("a", &text).load(&["a"]).unwrap();
    for row in ["100000", "100001", "100900", "130000", "159999"] {
        here.write("a", text.replace(row, "999999"));
        assert_eq!(here.load(&["a"]).unwrap_err().kind(), ErrorKind::Changed, "{row}");
    }
    assert_eq!(here.write("a", text.replace("kind,", "sort,") + "row,1\n").load(&["a"]).unwrap(), 1);
}

#[test]
fn a_rotated_log_with_a_banner_is_no_edit() {
    let here = Scene::new(HIT);
    here.write("app.log", json([0, 1])).load(&["app.log"]).unwrap();
    here.rename("app.log", "app.log.1").write("app.log", json([0, 2]));
    assert_eq!(here.load(&["app.log", "app.log.1"]).unwrap(), 2);
}

#[test]
fn a_line_that_was_half_written_ends_up_whole() {
    for text in [table([12345, 678]), json([12345, 678]), table([12345, 678]).replace('\n', "\r\n")] {
        for cut in text.find("12").unwrap() - 2..text.len() {
            let here = Scene::new(HIT);
            for end in [cut, cut, cut + 1, text.len()] {
                let inputs = here.write("a", &text[..end]).inputs(&["a"], Options::new());
                here.run(inputs.skip_bad_rows(here.path("rejects.jsonl"))).unwrap();
            }
            assert_eq!(here.numbers(), [12345, 678], "{:?}", &text[..cut]);
            assert!(here.store.verify().unwrap().is_sound());
        }
    }
}

#[test]
fn what_a_monitor_has_read_is_not_taken_back() {
    let here = Scene::new(HIT);
    here.write("a", "kind,n\nrow,1\nrow,12").load(&["a"]).unwrap();
    let rules = Rules::compile(&format!("{HIT} rule All when Hit() then end")).unwrap();
    let mut monitor = here.store.monitor("all", &rules).open().unwrap();
    while monitor.catch_up().unwrap().is_some() {}
    let mut feed = here.append("a", "3\n").inputs(&["a"], Options::new()).feed(&here.store, None).unwrap();
    feed.finish().unwrap();
    assert!(feed.notices().iter().any(|notice| notice.message.contains("the part stays")));
    assert_eq!(here.numbers(), [1, 12, 123]);
}

#[test]
fn rejected_rows_are_loaded_once_when_the_type_is_mended() {
    let here = Scene::new("declare Hit @role(event)  n : long @extract(\"(.*)\")  end");
    here.write("a", "kind;n\nx;1\nx;#2\nx;lots\n").write("b", "{\"n\":\"#3\"}\n");
    here.run(here.inputs(&["a", "b"], Options::new()).skip_bad_rows(here.path("rejects.jsonl"))).unwrap();
    // As after a crash.
    here.append("rejects.jsonl", fs::read(here.path("rejects.jsonl")).unwrap());
    let retry =
        || here.run(Inputs::open([Input::file(here.path("rejects.jsonl"))], Options::new()).unwrap().rejected(true));
    assert_eq!(retry().unwrap(), 0);
    here.declare("declare Hit @role(event)  n : long @extract(\"#?(.*)\")  end");
    assert_eq!([retry().unwrap(), retry().unwrap()], [2, 0]);
    here.write("rejects.jsonl", fs::read_to_string(here.path("rejects.jsonl")).unwrap().replace("x;lots", "x;4"));
    assert_eq!(retry().unwrap(), 1);
    assert_eq!(here.numbers(), [1, 2, 3, 4]);
}

/// The first release has read `table(1..=20_000)` and `json(20_001..=20_003)` into this store.
fn format_1() -> Scene {
    let folder = tempfile::tempdir().unwrap();
    let (stored, copy) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stores/1/positions"), folder.path().join("db"));
    fs::create_dir_all(copy.join("segments")).unwrap();
    for file in ["FORMAT", "LOCK", "index.redb", "segments/00000001.seg"] {
        fs::copy(stored.join(file), copy.join(file)).unwrap();
    }
    Scene { store: Store::open(copy).unwrap(), folder }
}

#[test]
fn the_positions_of_format_1_are_honoured() {
    let here = format_1();
    let before = here.numbers().len();
    here.write("a", table(1..=20_000).replace("19999", "99999"));
    assert_eq!(here.load(&["a"]).unwrap_err().kind(), ErrorKind::Changed);
    assert_eq!(here.write("a", table(1..=20_000)).load(&["a"]).unwrap(), 0);
    // From now on all of it is compared.
    here.write("a", table(1..=20_000).replace(",7\n", ",8\n"));
    assert_eq!(here.load(&["a"]).unwrap_err().kind(), ErrorKind::Changed);
    assert_eq!(here.write("a", table(1..=20_000) + "row,-1\n").load(&["a"]).unwrap(), 1);

    here.write("app.log.1.gz", gzip(json(20_001..=20_004).as_bytes())).write("app.log", json([20_005]));
    here.visit("app.log", before + 3).unwrap();
    assert_eq!(here.numbers()[before..], [-1, 20_004, 20_005]);
}
