//! Tables, CSV and JSON Lines.

use crate::sandbox::Sandbox;

const NOTES: &str = r#"declare Note @role(event) @timestamp(ts)
    ts : Date @format("%d.%m.%Y") @zone("Asia/Tokyo") @source("day")
    text : String
    size : double
    tags : List<String>
end"#;
const AWKWARD: &str = r#"{"day":"1.2.2026","text":"=1+1","size":"NaN","tags":["a,b"]}
{"day":"2.2.2026","text":" \"two\"\nlines\u001b[2J","size":1.234,"@stream":"side"}
{"day":"3.2.2026","text":"'-NA","size":"-Infinity","tags":[]}
"#;

fn with_notes() -> Sandbox {
    let here = Sandbox::new();
    here.write("notes.drl", NOTES).write("notes.jsonl", AWKWARD).ok("whilst ingest db --rules notes.drl notes.jsonl");
    here
}

#[test]
fn csv_and_tables_flatten_the_bindings() {
    let here = Sandbox::new();
    here.ok("whilst ingest db --rules timeout.drl orders.csv acks.csv");
    let csv = here.ok("whilst replay db timeout.drl --format csv --limit 1").out;
    let header = "rule,at,o.@type,o.@seq,o.ts,o.id,o.customer,o.amount";
    assert_eq!(
        csv,
        format!("{header}\nOrder timeout,2026-03-02T09:00:42Z,Order,3,2026-03-02T09:00:12Z,2,Bruno,310.0\n")
    );
    let table = here.ok("whilst replay db timeout.drl --format table").out;
    assert!(table.ends_with("09:01:30Z     5  Amara         1250.0\n"), "{table}");
    assert_eq!(here.ok("whilst query db -e 'Ack( id < 0, $id : id )' --format csv").out, "rule,at,id\n");
}

#[test]
fn csv_without_rows_has_the_columns_that_rows_would_have() {
    let here = Sandbox::new();
    let header = |command: &str| here.ok(&format!("whilst {command} --format csv | head -n 1")).out;
    here.ok("whilst monitor db timeout.drl orders.csv acks.csv");
    let empty = [header("matches db timeout --late"), header("events db --type Order --to 2020-01-01")];
    here.append("acks.csv", "2026-03-02T09:01:40Z,5\n");
    here.ok("whilst monitor db timeout.drl acks.csv");
    assert_eq!(empty, [header("matches db timeout --late"), header("events db --type Order")]);
    let query = "query db -e '$o : Order( $at : ts, $id : id )'";
    assert_eq!(header(&format!("{query} --to 2020-01-01")), header(query));
    assert!(header("query db -e '$o : Ack() or $o : Order()' --to 2020-01-01").ends_with("o.id,o.customer,o.amount\n"));
    assert_eq!(
        header("replay db timeout.drl --diff timeout.drl"),
        format!("change,{}", header("replay db timeout.drl"))
    );
    assert_eq!(header("events db --to 2020-01-01"), "@type,@seq,ts,id,customer,amount\n");
}

#[test]
fn a_format_has_its_other_name_too() {
    let here = with_notes();
    let print = |command: &str, format: &str| here.ok(&format!("whilst {command} --format {format}")).out;
    for command in ["events db", "explain timeout.drl", "status db", "verify db"] {
        assert_eq!(print(command, "json"), print(command, "jsonl"));
        assert_eq!(print(command, "text"), print(command, "table"));
    }
}

#[test]
fn an_export_is_read_back_as_it_was() {
    let here = with_notes();
    for format in ["jsonl", "csv"] {
        here.ok(&format!("whilst events db --format {format} | whilst ingest {format} --rules notes.drl -"));
        assert_eq!(here.ok(&format!("whilst events {format}")).out, here.ok("whilst events db").out, "{format}");
    }
}

#[test]
fn text_is_neither_a_formula_nor_a_command_to_the_terminal() {
    let here = with_notes();
    assert!(here.ok("whilst events db --format csv").out.contains(",'=1+1,"));
    let formulas = ["+1+1", "-1+1", "@SUM(1)", " =1", "\t=1", "\n=1", "＝1"];
    here.write("more.jsonl", formulas.map(|text| format!("{}\n", serde_json::json!({ "text": text }))).concat());
    let csv = here.ok("whilst run -e 'More( $t : text )' more.jsonl --format csv").out;
    formulas.iter().for_each(|text| assert!(csv.contains(&format!("'{text}")), "{text:?} in {csv}"));
    assert!(here.ok("whilst events db --format table").out.contains(r"\nlines\u{1b}[2J"));
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let here = Sandbox::new();
    let is_coloured = |setting: &str| here.fails(4, &format!("{setting} whilst status db")).err.contains('\u{1b}');
    assert_eq!(
        ["", "NO_COLOR= CLICOLOR_FORCE=1", "NO_COLOR=1 CLICOLOR_FORCE=1"].map(is_coloured),
        [false, true, false]
    );
}

#[test]
fn a_closed_pipe_is_a_quiet_stop() {
    let here = Sandbox::new();
    here.write("many.csv", (0..5000).fold("ts,id\n".to_owned(), |text, id| format!("{text}2026-01-01,{id}\n")));
    here.ok("whilst ingest db many.csv");
    for format in ["jsonl", "csv", "table"] {
        let run = here.ok(&format!("(whilst events db --format {format}; echo status $? >&2) | head -n 1"));
        assert_eq!(run.err, "status 0\n");
    }
}
