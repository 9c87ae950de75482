//! Inference never changes a value, and loses no line.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};
use whilst::{Rules, Store};
use whilst_io::{DateOrder, Error, ErrorKind, Input, InputFormat, Inputs, Options};

/// A store, and a folder for its inputs.
pub struct Loader {
    pub store: Store,
    folder: tempfile::TempDir,
}

impl Loader {
    pub fn new() -> Self {
        Loader { store: Store::temporary().unwrap(), folder: tempfile::tempdir().unwrap() }
    }

    pub fn declared(fields: &str) -> Self {
        let loader = Loader::new();
        loader.store.declare(&Rules::compile(&format!("declare T {fields} end")).unwrap()).unwrap();
        loader
    }

    /// Loads each text as a file of the type `T`, in one feed. Gives the notices.
    pub fn try_load(&self, texts: &[&str], options: Options) -> Result<String, Error> {
        let file = |(number, text): (usize, &&str)| {
            let path = self.folder.path().join(format!("{number}"));
            fs::write(&path, text).unwrap();
            Input::file(path).type_name("T")
        };
        let mut inputs = Inputs::open(texts.iter().enumerate().map(file), options)?;
        inputs.declare(&self.store)?;
        let mut feed = inputs.feed(&self.store, None)?;
        feed.finish()?;
        Ok(feed.notices().iter().map(|notice| format!("{notice}\n")).collect())
    }

    pub fn load(&self, text: &str) -> &Self {
        self.try_load(&[text], Options::new()).unwrap();
        self
    }

    pub fn refusal(&self, text: &str) -> String {
        let error = self.try_load(&[text], Options::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadRow, "{error}");
        error.to_string()
    }

    /// In the order in which they were stored.
    pub fn rows(&self) -> Vec<Json> {
        let rows =
            self.store.events().of_type("T").run().unwrap().map(|row| serde_json::to_value(row.unwrap()).unwrap());
        let mut rows: Vec<Json> = rows.collect();
        rows.sort_by_key(|row| row["@seq"].as_u64());
        rows
    }

    pub fn column(&self, field: &str) -> Json {
        self.rows().iter().map(|row| row[field].clone()).collect()
    }

    pub fn fields(&self) -> String {
        let types = self.store.types().unwrap();
        let fields = types[0].fields().map(|field| format!("{}:{}", field.name(), field.value_type()));
        fields.collect::<Vec<_>>().join(" ")
    }
}

/// The values of a column with this name and these cells.
fn column(name: &str, cells: &[&str]) -> Json {
    let rows: String = cells.iter().enumerate().map(|(row, cell)| format!("{row},{cell}\n")).collect();
    Loader::new().load(&format!("row,{name}\n{rows}")).column(name)
}

#[test]
fn what_a_number_would_change_is_text() {
    for cells in [
        ["90210", "02134"],
        ["-7", "-007"],
        ["1", "18446744073709551615"],
        ["0.5", "9007199254740993"],
        ["0.5", "1234567890.123456789"],
        ["192.168.100.101", "192.168.100.102"],
        ["1.100.200", "2.100.300"],
        ["1234567", "12345e6"],
        ["+4722334455", "+4722334456"],
        ["20260131-0042", "20260131-0043"],
        ["1", "1e-400"],
    ] {
        assert_eq!(column("v", &cells), json!(cells));
    }
}

#[test]
fn quotes_say_that_a_cell_is_text_unless_every_cell_has_them() {
    assert_eq!(column("v", &["\"1.10\"", "\"1.1\""]), json!(["1.10", "1.1"]));
    assert_eq!(column("v", &["\"1,234.50\"", "2"]), json!([1234.5, 2.0]));
    assert_eq!(Loader::new().load("\"a\",\"v\"\n\"x\",\"1.50\"\n").column("v"), json!([1.5]));
    let row = r#"{"a":"1.10","b":"7","c":"true","d":["01","2"],"e":"2026-01-31","f":"NaN"}"#;
    assert_eq!(Loader::new().load(row).fields(), "a:String b:String c:String d:List<String> e:Date f:double");
}

#[test]
fn one_odd_cell_does_not_retype_a_column() {
    assert_eq!(column("v", &["9007199254740993", "5.0"]), json!([9007199254740993_i64, 5]));
    assert_eq!(column("v", &["NaN", "404", "200"]), json!([null, 404, 200]));
    assert_eq!(column("v", &["NaN", "1.5"]), json!(["NaN", 1.5]));
    assert_eq!(column("v", &["1.0", "2.0", "3"]), json!([1.0, 2.0, 3.0]));
    for (unit, odd) in
        ["", "000", "000000"].into_iter().flat_map(|unit| ["0", "-1", "7", "50000"].map(|odd| (unit, odd)))
    {
        assert_eq!(column("ts", &[odd, &format!("1772442000{unit}")])[1], "2026-03-02T09:00:00Z", "{odd} {unit}");
    }
    assert_eq!(column("ts", &["964000000"]), json!(["2000-07-19T09:46:40Z"]));
    assert_eq!(column("seen", &["0", "2026-03-02"])[1], "2026-03-02T00:00:00Z");
    assert!(Loader::new().refusal("ts,n\n2026-03-02,1\nNaN,2\n2026-03-03,3\n").contains("line 3"));
    assert!(Loader::new().refusal("ts\n1772442000000\n1772442001000\n1772442002\n").contains("@unit"));
}

#[test]
fn a_name_that_merely_holds_date_is_no_date() {
    for name in ["update_id", "candidate", "date_id", "timeout", "lifetime", "validated", "time_limit", "format"] {
        assert_eq!(column(name, &["1772442000"]), json!([1772442000]), "{name}");
    }
    for name in ["created_at", "updatedAt", "starttime", "time_ms", "DueDate", "event_ts"] {
        assert_eq!(column(name, &["1772442000"]), json!(["2026-03-02T09:00:00Z"]), "{name}");
    }
}

#[test]
fn a_missing_key_never_takes_the_value_of_a_similar_one() {
    let rows = "{\"_id\":\"a\",\"ID\":\"b\"}\n{\"_id\":\"c\",\"id\":\"d\"}\n{\"_id\":\"e\",\"id\":null}\n";
    assert_eq!(Loader::new().load(rows).column("id"), json!([null, "d", null]));
    assert_eq!(Loader::declared("id : String").load(rows).column("id"), json!([null, "d", null]));
    assert_eq!(Loader::declared("id : String _id : String").load("{\"_id\":\"a\"}").column("id"), json!([null]));
    let later = Loader::new();
    later.load("{\"id\":\"a\"}").load("{\"_id\":\"b\"}");
    assert_eq!([later.column("id"), later.column("_id")], [json!(["a", null]), json!([null, "b"])]);
}

#[test]
fn a_header_is_found_and_no_other_line_is_taken_for_one() {
    for (text, fields) in [
        ("ts,p95,p99\n2026-03-02 09:00,ok,slow\n2026-03-02 09:01,ok,ok\n", "ts:Date p95:String p99:String"),
        ("ts,101,102\n2026-03-02,0.1,0.2\n2026-03-03,0.1,0.2\n", "ts:Date column101:double column102:double"),
        ("land,2024,2025\nNorway,1,2\nPeru,3,4\n", "land:String column2024:long column2025:long"),
        (",v\n2026-03-02,1\n2026-03-03,2\n", "column1:Date v:long"),
        (",a,,b,\n0,x,y,z,\n1,u,v,w,\n", "column1:long a:String column3:String b:String"),
        ("Sales,,\nExported,2026-03-04,\nday,who,n\n2026-03-02,Al,1\n2026-03-03,Bo,2\n", "day:Date who:String n:long"),
        ("Sales, by day\n\nday;n;m\n02.03.2026;1,5;1.200\n03.03.2026;2;3\n", "day:Date n:double m:long"),
        ("user,team\nann,red,\nbob,blue,\n", "user:String team:String"),
        ("Seen At\n2026-03-02\n2026-03-03\n", "seenAt:Date"),
        ("2026-03-02,ann,login\n2026-03-03,bob,logout\n", "line:String"),
        ("ann,1\nbob,2\n", "line:String"),
        ("ann,red\nbob,red\n", "line:String"),
        ("INFO starting the server, port open\nWARN the disk is low, little left\n", "line:String"),
        ("Starting\nthe server is up and well\n", "line:String"),
    ] {
        let loader = Loader::new();
        let rows = if fields == "line:String" { text.lines().count() } else { 2 };
        assert_eq!((loader.load(text).fields().as_str(), loader.rows().len()), (fields, rows), "{text}");
    }
    assert!(Loader::new().refusal("a,b\nr1,1,2\nr2,3,4\nr3,5,6\n7,8\n").contains("the header has 2 columns"));
    let headless = Loader::new();
    headless.try_load(&["2026-03-02,ann\n2026-03-03,bob\n"], Options::new().format(InputFormat::Csv)).unwrap();
    assert_eq!(headless.column("column2"), json!(["ann", "bob"]));
}

#[test]
fn a_quote_between_tabs_swallows_no_row() {
    let cells = ["\"best pizza", "boots", "monitor 27\"", "\"fine\" wine", "\"open"];
    let rows: String = cells.iter().map(|cell| format!("1\t{cell}\t2\n")).collect();
    assert_eq!(Loader::new().load(&format!("a\tq\tb\n{rows}")).column("q"), json!(cells));
    assert_eq!(Loader::new().load("a\tq\n1\t\"x\ny\"\n2\t\"u\tv\"\n").column("q"), json!(["x\ny", "u\tv"]));
}

#[test]
fn a_point_before_three_digits_is_in_doubt_where_commas_are_decimal() {
    for text in ["n;v\n1;1.250\n2;850\n", "day\tv\n02.03.2026\t1.250\n"] {
        assert!(Loader::new().refusal(text).contains("Options::decimal"), "{text}");
    }
    assert_eq!(Loader::new().load("n;v\n0.5;1.250\n").column("v"), json!([1.25]));
    assert_eq!(column("v", &["1.250"]), json!([1.25]));
}

#[test]
fn the_order_of_dates_holds_for_dots() {
    let loader = Loader::new();
    loader.try_load(&["day\n02.03.2026\n"], Options::new().dates(DateOrder::MonthFirst)).unwrap();
    assert_eq!(loader.load("day\n04.03.2026\n").column("day"), json!(["2026-02-03T00:00:00Z", "2026-03-04T00:00:00Z"]));
    assert!(Loader::new().refusal("day\n03.14.2026\n").contains("Options::dates"));
}

#[test]
fn an_inferred_type_grows_and_a_declared_one_does_not() {
    let loader = Loader::new();
    loader.load(r#"{"n":1,"zip":90210,"id":9007199254740993}"#);
    let later = r#"{"n":1.5,"zip":"02134","id":0.5,"alert":{"name":"odd"}}
        {"n":2,"zip":10001,"id":7,"alert":{"level":3}}"#;
    let said = loader.try_load(&[later], Options::new()).unwrap();
    assert!(said.contains("`n` of T becomes a double") && said.contains("`zip` of T was inferred as long"), "{said}");
    let expected = json!([
        [1.0, 1.5, 2.0],
        ["90210", "02134", "10001"],
        ["9007199254740993", "0.5", "7"],
        [null, {"name": "odd", "level": null}, {"name": null, "level": 3}]
    ]);
    let fields = ["n", "zip", "id", "alert"];
    assert_eq!(json!(fields.map(|field| loader.column(field))), expected);
    assert!(loader.refusal("n\nlots\n").contains("not a number"));

    let declared = Loader::declared("zip : long");
    assert_eq!(
        (declared.load("zip,more\n02134,x\n").fields().as_str(), declared.column("zip")),
        ("zip:long", json!([2134]))
    );
}

#[test]
fn a_fraction_does_not_change_what_the_rules_of_a_monitor_mean() {
    let loader = Loader::new();
    loader.load("ts,status\n2026-03-02,404\n");
    let text = "rule R when T( status / 100 == 4 ) then end";
    let rules = Rules::builder().types(loader.store.types().unwrap()).compile(text).unwrap();
    let _monitor = loader.store.monitor("m", &rules).open().unwrap();
    assert!(loader.refusal("ts,status\n2026-03-03,403.5\n").contains("declare the field as a double"));
    assert_eq!(loader.load("ts,status,more\n2026-03-04,200,x\n").fields(), "ts:Date status:long more:String");
}

#[test]
fn a_monitor_goes_on_through_a_fraction_that_changes_none_of_its_rules() {
    let loader = Loader::new();
    loader.load("ts,ms,unread\n2026-03-02,404,1\n");
    let text = "rule R @cooldown( 36h ) when $t : T( ms > 400 ) then end";
    let rules = Rules::builder().types(loader.store.types().unwrap()).compile(text).unwrap();
    let (mut monitor, mut days) = (loader.store.monitor("m", &rules).open().unwrap(), Vec::new());
    for rows in ["", "2026-03-03,500,0.5\n", "2026-03-04,400.5,1\n"] {
        loader.load(&format!("ts,ms,unread\n{rows}"));
        while let Some(found) = monitor.catch_up().unwrap() {
            days.extend(found.iter().map(|it| it.at().to_string()[8..10].to_owned()));
        }
    }
    assert_eq!(days, ["02", "04"]);
}

#[test]
fn files_of_one_feed_grow_a_type_in_one_way() {
    let loader = Loader::new();
    loader.load("ts,id\n2026-03-01,1\n");
    let files = ["ts,id,k\n2026-03-02,9007199254740993,1\n2026-03-05,2,2\n", "ts,id,k\n2026-03-03,0.5,01\n"];
    loader.try_load(&files, Options::new()).unwrap();
    assert_eq!(loader.column("id"), json!(["1", "9007199254740993", "0.5", "2"]));
    assert_eq!(loader.column("k"), json!([null, "1", "01", "2"]));
}

#[test]
fn what_comes_past_the_sample_is_kept() {
    let padding = "x".repeat(1 << 16);
    let mut text: String = (0..270).map(|n| format!("{{\"n\":{n},\"pad\":\"{padding}\"}}\n")).collect();
    text += "{\"n\":18446744073709551615,\"late\":true}\n";
    let rows = Loader::new().load(&text).rows();
    assert_eq!(json!([rows[7]["n"], rows[270]["n"], rows[270]["late"]]), json!(["7", "18446744073709551615", true]));
}

#[test]
fn a_field_of_any_type_becomes_text_and_later_files_keep_their_spelling() {
    let loader = Loader::new();
    loader.load(r#"{"ts":"2026-03-01","a":true,"b":2.5,"c":[1,2],"d":["x\"y"]}"#);
    let odd = r#"{"ts":"2026-03-02","b":4}
        {"ts":"2026-03-02","a":"maybe","b":"01","c":["01"],"d":"z"}"#;
    loader.try_load(&[odd, "ts,b\n2026-03-03,7\n2026-03-03,1.50\n"], Options::new()).unwrap();
    let first = loader.rows().swap_remove(0);
    let texts = json!(["true", ["1", "2"], ["x\"y"]]);
    assert_eq!(json!(["a", "c", "d"].map(|field| &first[field])), texts);
    assert_eq!(loader.column("b"), json!(["2.5", "4", "01", "7", "1.50"]));
    assert_eq!(json!([loader.column("c")[2], loader.column("d")[2]]), json!([["01"], ["z"]]));
}

#[test]
fn a_date_stays_one_and_a_text_field_takes_what_is_none() {
    let row = |due: Json| json!({"ts": 1, "due_at": due, "due_atText": 1, "o": {"a b": due}, "l": [{"at": due}]});
    let (loader, day) = (Loader::new(), "2026-01-31T00:00:00Z");
    loader.load(&row(json!(day)).to_string());
    let rules = Rules::builder().types(loader.store.types().unwrap());
    let rules = rules.compile("rule R when T( due_at != null ) then end").unwrap();
    let mut monitor = loader.store.monitor("m", &rules).open().unwrap();
    for due in [json!("never"), json!(-1), json!({"a": 1}), json!(1_769_817_600)] {
        loader.load(&row(due).to_string());
    }
    let values =
        |paths: [&str; 3]| paths.map(|path| json!(Vec::from_iter(loader.rows().iter().map(|it| it.pointer(path)))));
    assert_eq!(values(["/due_at", "/o/aB", "/l/0/at"]), [(); 3].map(|()| json!([day, null, null, null, day])));
    let texts = json!([null, "never", "-1", "{\"a\":1}", "1769817600"]);
    assert_eq!(values(["/due_atText2", "/o/aBText", "/l/0/atText"]), [(); 3].map(|()| texts.clone()));
    assert_eq!(monitor.poll(std::time::Duration::ZERO).unwrap().len(), 5);
}

#[test]
fn a_date_that_is_too_far_off_still_compares_as_it_should() {
    let loader = Loader::new();
    loader.load(r#"{"ts":1,"until":"2026-01-31T00:00:00Z"}"#).load(r#"{"ts":2,"until":"9999-12-31T23:59:59Z"}"#);
    let rules = Rules::builder().types(loader.store.types().unwrap());
    let rules = rules.compile(r#"rule R when T( until > "2027-01-01", untilText contains "9999" ) then end"#).unwrap();
    assert_eq!(loader.store.replay(&rules).run().unwrap().count(), 1);
}

#[test]
fn a_new_key_never_takes_the_place_of_one_that_rules_read() {
    let sql = |name: &str| format!("SELECT * FROM T MATCH_RECOGNIZE ( PATTERN (A) DEFINE A AS {name} = 7 )");
    let (loader, later) = (Loader::new(), r#"{"ts":2,"ProcessId":7}"#);
    loader.load(r#"{"ts":1,"ProcessID":7,"l":{"k8s-app":"a"}}"#);
    let compile = |text: &str| Rules::builder().types(loader.store.types().unwrap()).compile(text);
    assert!(compile(r#"rule R when T( l["k8sApp"] == "a" ) then end"#).unwrap_err().to_string().contains("k8s-app"));
    let monitor = loader.store.monitor("m", &compile(&sql("ProcessId")).unwrap()).open().unwrap();
    loader.refusal(later);
    drop(monitor);
    let _monitor = loader.store.monitor("n", &compile("rule R when T( ProcessID == 7 ) then end").unwrap()).open();
    assert_eq!(loader.load(later).column("ProcessId"), json!([null, 7]));
    assert!(compile(&sql("ProcessId")).unwrap_err().to_string().contains("could be"));
    compile(&sql("\"ProcessId\"")).unwrap();
}

#[test]
fn a_field_stays_a_number_while_a_monitor_names_it_and_no_row_is_lost() {
    let loader = Loader::new();
    loader.load("ts,zip,code\n2026-03-02,90210,1\n");
    let compile = |text| Rules::builder().types(loader.store.types().unwrap()).compile(text).unwrap();
    let mut monitor =
        loader.store.monitor("m", &compile("rule R when $t : T( zip + 1 != 0 ) then end")).open().unwrap();
    let mut matches = Vec::new();
    let mut catch_up = || {
        while let Some(found) = monitor.catch_up().unwrap() {
            matches.extend(found.iter().map(|it| json!(it)["bindings"]["t"]["code"].clone()));
        }
    };
    catch_up();
    loader.load("ts,zip,code\n2026-03-03,10001,007\n2026-03-04,10002,8\n");
    catch_up();
    assert_eq!(matches[1], "007");
    let padded = "ts,zip,code\n2026-03-05,02134,9\n";
    assert!(loader.refusal(padded).contains("the rules need that type"));
    drop(monitor);
    loader.load(padded);
    let found = loader.store.query(&compile(r#"query Q T( zip in ( "02134", "90210" ) ) end"#), "Q").run().unwrap();
    assert_eq!(found.count(), 2);
}

#[test]
fn colour_codes_hide_no_part_of_a_log() {
    let log = "\x1b[1;32m2026-03-02 09:00:00\x1b[0m \x1b[31mERROR\x1b[0m disk\n  \x1b[2mat main\x1b[0m\n\
               \x1b[32m2026-03-02 09:00:01\x1b[0m INFO up\n";
    for loader in [Loader::new(), Loader::declared("ts : Date  level : String  message : String  line : String")] {
        let columns = ["ts", "level", "message"].map(|field| loader.load(log).column(field));
        let times = ["2026-03-02T09:00:00Z", "2026-03-02T09:00:01Z"];
        assert_eq!(json!(columns), json!([times, ["ERROR", "INFO"], ["disk\n  at main", "up"]]));
        assert_eq!(loader.column("line")[1], log.lines().last().unwrap());
    }
    assert_eq!(Loader::new().load("\x1b[1;32mWelcome\x1b[0m\nthe server is up\n").rows().len(), 2);
    assert!(Loader::new().refusal("\x1b[0m{\"a\":1}\n{\"a\":2}\n").contains("colour codes"));
}

/// A cell as it is written, and whether JSON would put it in quotes.
type Written = Option<(String, bool)>;

/// Each kind of value has a number, so that a column can be mostly of one.
fn written(kind: usize) -> BoxedStrategy<Written> {
    let bare = |pattern: &'static str| pattern.prop_map(|text| Some((text, false))).boxed();
    let text = |pattern: &'static str| pattern.prop_map(|text| Some((text, true))).boxed();
    match kind {
        0 => bare("-?[1-9][0-9]{0,9}"),
        1 => bare("-?[1-9][0-9]{14,21}"),
        2 => bare("-?(0|[1-9][0-9]{0,5})\\.([0-9]{1,2}|[0-9]{4,20})"),
        3 => any::<f64>().prop_map(|number| Some((format!("{number:+e}").replace('+', ""), false))).boxed(),
        4 => bare("0|5\\.0|9007199254740992|9007199254740993|-9223372036854775808"),
        5 => text("-?0[0-9]{1,5}"),
        6 => text("\\+[1-9][0-9]{8}|[1-9][0-9]{2}e[0-9]{2}|192\\.168\\.1[0-9]{2}\\.1[0-9]{2}"),
        7 => bare("true|false"),
        8 => text("2026-0[1-9]-1[0-9]T0[0-9]:00:00Z"),
        9 => text("[a-d]{3,6}"),
        _ => Just(None).boxed(),
    }
}

/// The digits of a number and its power of ten, so that `1.50` and `15e-1` are the same.
fn exact_number(text: &str) -> (bool, String, i64) {
    let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}").trim_start_matches(['-', '0']).to_owned();
    let digits = all.trim_end_matches('0');
    let power = power.parse::<i64>().unwrap() - fraction.len() as i64 + (all.len() - digits.len()) as i64;
    if digits.is_empty() { Default::default() } else { (text.starts_with('-'), digits.to_owned(), power) }
}

/// A double stands for every decimal that it was rounded to, as `0.10000000000000001` is `0.1` to 17 digits.
fn is_same_number(number: &serde_json::Number, text: &str) -> bool {
    let written = exact_number(text);
    let rounded = |number: f64| exact_number(&format!("{number:.*e}", written.1.len().max(17) - 1));
    let fixed = |number: f64| exact_number(&format!("{number:.*e}", written.1.len().max(1) - 1));
    let is_rounded = |number| {
        text.contains('.') && (rounded(number) == written || (written.1.len() > 15 && fixed(number) == written))
    };
    exact_number(&number.to_string()) == written || (number.is_f64() && number.as_f64().is_some_and(is_rounded))
}

fn file(format: usize, first_row: usize, rows: &[Vec<Written>]) -> String {
    let (delimiter, width) = ([",", "\t", ""][format], rows[0].len());
    let line = |(row, cells): (usize, &Vec<Written>)| {
        let member = |(column, cell): (usize, &Written)| match cell.as_ref()? {
            (text, true) => Some(format!(",\"c{column}\":\"{text}\"")),
            (text, false) => Some(format!(",\"c{column}\":{text}")),
        };
        let cell = |cell: &Written| format!("{delimiter}{}", cell.as_ref().map_or("", |cell| &cell.0));
        match delimiter {
            "" => format!(
                "{{\"row\":{}{}}}\n",
                first_row + row,
                cells.iter().enumerate().filter_map(member).collect::<String>()
            ),
            _ => format!("{}{}\n", first_row + row, cells.iter().map(cell).collect::<String>()),
        }
    };
    let names: String = (0..width).map(|column| format!("{delimiter}c{column}")).collect();
    let header = if delimiter.is_empty() { String::new() } else { format!("row{names}\n") };
    header + &rows.iter().enumerate().map(line).collect::<String>()
}

/// The format, and the rows of each file. Outside JSON a word among numbers is a bad row, so it comes only at first.
fn files() -> impl Strategy<Value = (usize, Vec<Vec<Vec<Written>>>)> {
    (0..3_usize, prop::collection::vec(0..11_usize, 8)).prop_flat_map(|(format, kinds)| {
        let rows = |is_first: bool| {
            let cell = |&kind: &usize| {
                let odd: Vec<usize> = match kind {
                    // A number among dates is a date too.
                    8 if is_first || format == 2 => vec![7, 9, 10],
                    _ if is_first || format == 2 => vec![0, 1, 2, 3, 4, 5, 6, 7, 9, 10],
                    0..=6 => (0..7).collect(),
                    _ => vec![10],
                };
                prop_oneof![if is_first { 30 } else { 3 } => written(kind), 1 => prop::sample::select(odd).prop_flat_map(written)]
            };
            let usual: Vec<_> = kinds.iter().copied().map(written).collect();
            let more = prop::collection::vec(kinds.iter().map(cell).collect::<Vec<_>>(), 1..5);
            (usual, more).prop_map(|(usual, more)| [vec![usual], more].concat())
        };
        (Just(format), vec![rows(true), rows(false), rows(false)])
    })
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_loaded_prints_back_as_it_was_written((format, mut files) in files()) {
        // No column of dates is whole, since the timestamp may not be null later.
        files[0].push(vec![None; 8]);
        let (loader, mut first_row) = (Loader::new(), 0);
        for rows in &files {
            loader.load(&file(format, first_row, rows));
            first_row += rows.len();
        }
        let stored = loader.rows();
        prop_assert_eq!(stored.len(), first_row);
        for (row, cells) in stored.iter().zip(files.iter().flatten()) {
            for (column, cell) in cells.iter().enumerate() {
                let own = &row[format!("c{column}")];
                let value = if own.is_null() { &row[format!("c{column}Text")] } else { own };
                let is_written = match (value, cell) {
                    (Json::Null, _) | (_, None) => value.is_null() && cell.is_none(),
                    // A number that was stored before its field became text is spelled anew.
                    (Json::String(value), Some((text, is_text))) => {
                        let is_same = |number| is_same_number(&number, text) || exact_number(value) == exact_number(text);
                        value == text || (!is_text && value.parse().is_ok_and(is_same))
                    }
                    (Json::Number(number), Some((text, is_text))) => !is_text && is_same_number(number, text),
                    (other, Some((text, _))) => text.parse().ok().as_ref() == Some(other),
                };
                prop_assert!(is_written, "{:?} came back as {:?}", cell, value);
            }
        }
    }
}
