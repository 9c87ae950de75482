//! The limits on inputs, each from both sides. Those on rule text are tested with the language.

use crate::sandbox::Sandbox;

const TYPE: &str = "declare T a : String end";
const DECLARED: &str = "whilst ingest db --rules t.drl T=input";

fn with_input(content: impl AsRef<[u8]>) -> Sandbox {
    let here = Sandbox::new();
    here.write("t.drl", TYPE).write("input", content);
    here
}

fn numbered(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn a_row_has_a_size() {
    let row = |bytes: usize| format!("{{\"a\":\"\",\"b\":\"{}\"}}\n", "x".repeat(bytes - 16));
    with_input(row(16 << 20)).ok(DECLARED).says(&["stored 1 row"]);
    with_input(row((16 << 20) + 1)).fails(3, DECLARED).says(&["line 1", "longer than 16 MiB"]);
}

#[test]
fn what_is_inside_an_object_without_an_end_is_not_taken_for_rows() {
    let here = with_input(format!("[\n{{\"b\": [\n{{\"a\": \"inner\"}},\n\"{}", "x".repeat(33 << 20)));
    here.fails(3, &format!("{DECLARED} --on-error skip")).says(&["stored 0 rows", "the object on line 2"]);
}

#[test]
fn json_has_a_depth() {
    let nested = |depth: usize| format!("{}1{}\n", "{\"a\":".repeat(depth), "}".repeat(depth));
    with_input(nested(128)).ok("whilst ingest db input").says(&["stored 1 row"]);
    with_input(nested(129)).fails(3, DECLARED).says(&["nested more than 128"]);
    with_input(nested(129)).fails(3, "whilst infer input").says(&["line 1", "nested more than 128"]);
}

#[test]
fn a_row_has_a_width() {
    let table = |more: usize| format!("a{}\nx{}\n", numbered(more, |n| format!(",c{n}")), ",1".repeat(more));
    with_input(table(16_383)).ok(DECLARED).says(&["stored 1 row"]);
    with_input(table(16_384)).fails(3, DECLARED).says(&["header has more than 16384 columns"]);
    let wide_row = format!("a,b\nx{}late\n", ",".repeat(20_000));
    with_input(wide_row).fails(3, DECLARED).says(&["line 2", "more than 16384 columns"]);
}

#[test]
fn a_header_is_looked_for_in_the_first_rows() {
    with_input("title\n".repeat(49) + "a,b\nx,y\n").ok(DECLARED).says(&["line 50", "stored 1 row"]);
    with_input("title\n".repeat(50) + "a,b\nx,y\n").fails(3, DECLARED).says(&["no column `a`"]);
}

#[test]
fn inference_refuses_what_it_would_have_to_leave_out() {
    let keys = |count: usize| format!("{{\"a\":1{}}}\n", numbered(count - 1, |n| format!(",\"k{n}\":1")));
    assert!(with_input(keys(4096)).ok("whilst infer input").out.contains("k4094 : long"));
    with_input(keys(4097)).fails(3, "whilst infer input").says(&["more than 4096 columns or keys", "`declare`"]);
    with_input(keys(4097)).ok(DECLARED);
    let types = |count: usize| numbered(count, |n| format!("{{\"@type\":\"T{n}\",\"a\":1}}\n"));
    assert!(with_input(types(256)).ok("whilst infer input").out.contains("declare T255"));
    with_input(types(257)).fails(3, "whilst infer input").says(&["more than 256 types"]);
}

#[test]
fn the_items_of_an_array_are_not_keys() {
    let here = with_input(format!("{{\"v\":[{}1],\"ts\":\"2026-01-01\"}}\n", "1,".repeat(5000)));
    assert!(here.ok("whilst infer input").out.contains("@timestamp( ts )\n    v : List<Long>"));
}

#[test]
fn an_input_feeds_a_bounded_number_of_streams() {
    let here = with_input(format!("a,@stream\n{}", numbered(10_001, |n| format!("x,{n}\n"))));
    // Bad rows take up their streams too, and are quicker than storing so many.
    here.write("t.drl", "declare T a : long end").ok(&format!("{DECLARED} --on-error skip"));
    let reasons = here.ok("tail -n 2 db/rejects.jsonl").column("/reason");
    assert_eq!(reasons, "not a number an input can feed at most 10000 streams");
}

#[test]
fn a_formula_and_a_file_of_text_have_a_size() {
    let here = Sandbox::new();
    let sum =
        |pairs: usize| format!("declare T a : long b : long @compute( a{} ) end", " + (a + a + a + a)".repeat(pairs));
    here.write("t.drl", sum(128)).ok("whilst check t.drl");
    here.write("t.drl", sum(300)).fails(2, "whilst check t.drl").says(&["more than 256 deep"]);
    here.write("t.drl", " ".repeat(17 << 20)).fails(2, "whilst check t.drl").says(&["a rule file can have 4 MiB"]);
    here.fails(2, "mv t.drl t.test; whilst test t.test").says(&["a test file 16 MiB"]);
}
