//! Nested JSON, from a file to each kind of output and back.

use crate::sandbox::Sandbox;

const AUDIT: &str = r#"{"meta":{"time":"2026-03-02T09:00:00Z"},"user":{"name":"ann","groups":["dev"]},"spec":{"containers":[{"name":"web","secure":{"privileged":false}}]}}
{"meta":{"time":"2026-03-02T09:00:05Z"},"user":{"name":"bo"},"spec":{"containers":[{"name":"web"},{"name":"root","secure":{"privileged":true}}]}}
{"meta":{"time":"2026-03-02T09:00:09Z"}}
"#;

fn sandbox() -> Sandbox {
    let here = Sandbox::new();
    here.write("audit.jsonl", AUDIT);
    here
}

#[test]
fn an_inferred_type_is_read_by_its_paths() {
    let here = sandbox();
    let any =
        here.ok("whilst run -e 'Audit( spec.containers.secure.privileged contains true, $who : user )' audit.jsonl");
    assert_eq!(any.column("/bindings/who/name"), "bo");
    let each = "$a : Audit() Object( secure!.privileged != true, $n : name ) from $a.spec.containers";
    assert_eq!(here.ok(&format!("whilst run -e '{each}' audit.jsonl")).column("/bindings/a/user/name"), "ann");
    here.fails(2, "whilst run -e 'Audit( userName == \"bo\" )' audit.jsonl").says(&["did you mean `user.name`?"]);
}

#[test]
fn a_row_pattern_reads_paths_too() {
    let here = sandbox();
    here.write(
        "p.sql",
        "SELECT * FROM Audit MATCH_RECOGNIZE ( ORDER BY meta.time MEASURES B.user.name AS who PATTERN ( A B )
         DEFINE A AS user.name = 'ann', B AS B.user.name <> A.user.name )",
    );
    assert_eq!(here.ok("whilst run p.sql audit.jsonl").column("/bindings/who"), "bo");
}

#[test]
fn each_export_loads_again_as_it_was() {
    let here = sandbox();
    here.write("more.drl", "declare Audit  labels : Map<String, List<long>>  end");
    here.write("more.jsonl", r#"{"meta":{"time":"2026-03-02T09:01:00Z"},"labels":{"a.b":[1],"c":null},"user":{}}"#);
    here.ok("whilst infer audit.jsonl > types.drl && whilst ingest db --rules types.drl --rules more.drl audit.jsonl Audit=more.jsonl");
    let events = here.ok("whilst events db").out;
    assert!(events.contains(r#""labels":{"a.b":[1],"c":null}"#), "{events}");
    let tables: &[&str] = if cfg!(feature = "arrow") { &["parquet", "arrow"] } else { &[] };
    for format in [&["jsonl", "csv"], tables].concat() {
        here.ok(&format!("whilst events db --format {format} > out.{format}"));
        here.ok(&format!("whilst ingest {format} --rules types.drl --rules more.drl out.{format}"));
        assert_eq!(here.ok(&format!("whilst events {format}")).out, events, "{format}");
    }
}

#[cfg(feature = "arrow")]
#[test]
fn the_structs_of_a_table_are_inferred_as_objects() {
    let here = sandbox();
    here.ok("whilst ingest db audit.jsonl && whilst events db --format parquet > audit.parquet");
    here.ok("whilst ingest again audit.parquet");
    assert_eq!(here.ok("whilst events again").out, here.ok("whilst events db").out);
}

#[test]
fn a_type_that_is_only_held_is_not_that_of_the_rows() {
    let here = Sandbox::new();
    here.write(
        "r.drl",
        "declare Visit @role(event) @timestamp(ts) ts : Date  guest : Guest  seen : List end
        declare Guest name : String end
        rule r when Visit( $n : guest.name, $first : seen[0].name ) then end",
    );
    here.write("types.drl", "declare Visit seen : List<Guest> end");
    here.write("log", r#"{"ts":"2026-03-02","guest":{"name":"Ann"},"seen":[{"name":"Bo"}]}"#);
    let found = here.ok("whilst run r.drl types.drl log");
    assert_eq!((found.column("/bindings/n"), found.column("/bindings/first")), ("Ann".to_owned(), "Bo".to_owned()));
}

#[test]
fn a_monitor_keeps_its_alerts_and_its_episodes_while_an_object_grows() {
    let here = Sandbox::new();
    here.write(
        "r.drl",
        r#"declare Alarm  cause : T  why : String  end
        rule raise when $p : T() then insert( new Alarm( $p, "odd" ) ); end
        rule open @once( $u ) @resolve when T( $u : user ) over window:time( 1h ) then end
        rule group when groupby( T( $u : user ); $who : $u; $n : count(); $n > 2 ) then end"#,
    );
    let mut printed = String::new();
    for (minute, rest) in [(0, "}"), (1, r#","id":null},"new":1"#), (2, r#","id":5}"#), (3, "}")] {
        here.write("in.json", format!(r#"{{"ts":"2026-03-02T09:0{minute}:00Z","user":{{"name":"a"{rest}}}"#));
        printed += &here.ok("whilst monitor db r.drl T=- < in.json").out;
    }
    let stored = here.ok("whilst matches db r");
    assert_eq!(stored.out, printed);
    assert_eq!(stored.column("/rule"), "raise open raise raise open raise group");
    assert_eq!(here.ok("whilst matches db r --open").column("/bindings/u/id"), "null 5");
}

#[test]
fn an_export_of_an_inferred_type_keeps_its_keys() {
    let here = Sandbox::new();
    let row = |ts: u8, who: &str| {
        format!(r#"{{"ts":{ts},"a/b":{{"x-acl":"p","xAcl":"q","l":[{{"k.v":{ts}}}]}},"who":{who}}}"#) + "\n"
    };
    here.write("1.jsonl", row(1, r#"{"id":1}"#) + &row(2, r#"{"id":2}"#) + &row(3, "\"*\""));
    here.write("2.jsonl", row(4, "\"*\"")).ok("whilst ingest db E=1.jsonl");
    let formats: &[&str] = if cfg!(feature = "arrow") { &["jsonl", "parquet", "arrow"] } else { &["jsonl"] };
    for format in formats {
        here.ok(&format!("whilst events db --format {format} > out && whilst ingest {format} out"));
        let ask = r#"-e 'E( aB["x-acl"] == "p", aB["xAcl"] == "q" )'"#;
        assert_eq!(here.count(&format!("whilst query {format} {ask}")), 3, "{format}");
    }
    let events = |store: &str| here.ok(&format!("whilst ingest {store} E=2.jsonl && whilst events {store}")).out;
    formats.iter().for_each(|format| assert_eq!(events(format), events("db"), "{format}"));
}

#[test]
fn a_list_and_a_text_of_digits_come_back_from_csv() {
    let here = Sandbox::new();
    here.write("e.jsonl", r#"{"ts":1,"v":"1.10","groups":["a"],"ports":[1,2],"said":"[1]"}"#);
    here.append("e.jsonl", "\n{\"ts\":2,\"said\":\"started\"}\n");
    here.ok("whilst ingest db E=e.jsonl");
    here.ok("whilst events db --format csv > out.csv && whilst ingest again out.csv");
    assert_eq!(here.ok("whilst events again").out, here.ok("whilst events db").out);
}

#[test]
fn a_monitor_that_holds_whole_events_follows_each_change_of_a_field() {
    for values in
        [&["1", "\"a\"", "[\"b\",2]", "[\"c\"]"][..], &["[]", "[1,1.5]", "[\"a\"]"], &["\"[]\"", "[null]", "[true]"]]
    {
        let here = Sandbox::new();
        here.write("r.drl", "rule R when $l : List() from collect( E() over window:length( 9 ) ) then end");
        let mut last = String::new();
        for (ts, value) in values.iter().enumerate() {
            here.write(&format!("{ts}.jsonl"), format!("{{\"ts\":{ts},\"v\":{value}}}\n"));
            last = here.ok(&format!("whilst ingest db E={ts}.jsonl && whilst monitor db r.drl")).out;
        }
        let bindings = |out: &str| out.rsplit_once("\"bindings\"").map(|it| it.1.to_owned());
        assert_eq!(bindings(&last), bindings(&here.ok("whilst verify db && whilst replay db r.drl").out), "{values:?}");
    }
}

#[test]
fn an_export_with_odd_keys_or_a_nested_key_loads_again() {
    let here = Sandbox::new();
    here.write(
        "t.drl",
        "declare T  id : { acct : long } @key  labels : Map<String, String>  ls : List<Map<String, long>>  end",
    );
    here.write("t.json", r#"{"id":{"acct":1},"labels":{"app.io/name":"web"},"ls":[{"a b":2}]}"#);
    here.ok("whilst ingest db --rules t.drl T=t.json && whilst events db --type T > out.jsonl && whilst events db --type T --format csv > out.csv");
    here.ok("whilst ingest declared --rules t.drl T=out.csv && whilst ingest inferred out.jsonl");
    assert_eq!(here.ok("whilst events declared --type T").out, here.read("out.jsonl"));
    let inferred = here.ok("whilst events inferred --type T");
    assert_eq!((inferred.column("/labels/appIoName"), inferred.column("/ls/0/aB")), ("web".to_owned(), "2".to_owned()));
}

#[test]
fn the_keys_of_a_map_are_data_whatever_they_are_called() {
    let here = Sandbox::new();
    let types = "declare Pod @role(event) @timestamp(ts)  ts : Date  metadata : Map<String, String>  \
                 detail : Map<String, String>  end";
    here.write("pod.drl", types);
    here.write("pod.jsonl", r#"{"ts":"2026-03-02T09:00:00Z","metadata":{"app":"web"},"detail":{"@type":"Probe"}}"#);
    here.ok("whilst ingest db --rules pod.drl Pod=pod.jsonl");
    for (command, header) in
        [("events db", ",ts,metadata,detail"), ("query db -e '$p : Pod()'", ",p.metadata,p.detail")]
    {
        let csv = here.ok(&format!("whilst {command} --format csv")).out;
        assert!(csv.lines().next().unwrap().ends_with(header), "{csv}");
        let table = here.ok(&format!("whilst {command} --format table")).out;
        assert!(table.contains("Probe"), "{table}");
    }
}

#[test]
fn a_list_can_contain_a_negative_number_and_a_mistyped_network_is_named() {
    let here = Sandbox::new();
    here.write("e.jsonl", "{\"ip\":\"10.0.0.1\",\"p\":[-1]}\n{\"ip\":\"10.0.0.2\",\"p\":[1]}\n");
    let found =
        here.ok(r#"whilst run -e 'E( p contains -1, ip in ( "10.0.0.0/8", "192.168.0/16" ) )' E=e.jsonl --count"#);
    assert_eq!(found.out, "1\n");
    found.says(&["this is not a network"]);
}

#[cfg(feature = "arrow")]
#[test]
fn an_empty_object_comes_back_from_parquet_as_it_was() {
    let here = Sandbox::new();
    here.write("a.jsonl", r#"{"ts":"2026-03-02T00:00:00Z","volume":{"emptyDir":{}}}"#);
    here.ok("whilst ingest db A=a.jsonl && whilst events db --type A --format parquet > a.parquet");
    assert_eq!(here.ok("whilst ingest copy A=a.parquet && whilst events copy").out, here.ok("whilst events db").out);
}

#[test]
fn irregular_json_is_not_mistaken() {
    let here = Sandbox::new();
    let row = |n: u32, rest: &str| format!("{{\"ts\":\"2026-03-0{n}T00:00:00Z\",\"n\":{n},{rest}}}\n");
    here.write("a.jsonl", row(1, r#""due":"2026-04-01T00:00:00Z","files":[{"size":9,"by":{"id":1}}],"note":"x""#));
    here.write("b.jsonl", row(2, r#""due":"never","files":[{"size":7,"by":"*"}]"#) + &row(3, r#""note":"""#));
    here.ok("whilst ingest db E=a.jsonl && whilst ingest db E=b.jsonl");
    let found = |query: &str| here.ok(&format!("whilst query db -e '{query}'")).column("/bindings/n");
    assert_eq!([found("E( $n : n, !files.isEmpty() )"), found("E( $n : n, !note.isEmpty() )")], ["1 2", "1"]);
    assert_eq!(found("E( $n : n, $all : files ) Object( by == null ) from $all"), "");
    for test in ["files[0].by != null", "files[0][\"by\"] != null", "Objects.nonNull( files.get( 0 ).by )"] {
        assert_eq!(found(&format!("E( $n : n, {test} )")), "1 2", "{test}");
    }
    assert_eq!(found("E( $n : n, files[0][\"by\"].id == 1 )"), "1");
    let sql = "SELECT * FROM E MATCH_RECOGNIZE ( ORDER BY ts MEASURES A.n AS n PATTERN ( A ) DEFINE A AS due IS NULL )";
    assert_eq!(found(sql), "3");
    here.fails(2, "whilst query db -e 'E( files.size > 5 )'").says(&["both this list and its items"]);
}

#[test]
fn a_lone_text_is_a_list_of_one_even_if_it_could_stand_for_null() {
    for declared in ["", "--rules t.drl"] {
        let here = Sandbox::new();
        here.write("t.drl", "declare T  v : List<String>  end").write("a.jsonl", r#"{"v":["x"]}"#);
        here.write("b.jsonl", "{\"v\":\"NA\"}\n{\"v\":\"\"}\n");
        here.ok(&format!("whilst ingest db {declared} T=a.jsonl && whilst ingest db T=b.jsonl"));
        assert_eq!(here.ok("whilst query db -e 'T( $v : v[0] + \".\" )'").column("/bindings/v"), "x. NA. .");
    }
}

#[test]
fn a_list_of_addresses_is_in_a_network_and_a_filetime_is_no_date() {
    let here = Sandbox::new();
    here.write(
        "a.jsonl",
        r#"{"ts":"2026-03-01T00:00:00Z","n":1,"ips":["x","10.1.2.3"],"seen":"2026-01-01T00:00:00Z"}"#,
    );
    here.write("b.jsonl", r#"{"ts":"2026-03-02T00:00:00Z","n":2,"ips":["192.0.2.1"],"seen":134170000000000000}"#);
    here.ok("whilst ingest db E=a.jsonl && whilst ingest db E=b.jsonl");
    let found = |test: &str| here.ok(&format!("whilst query db -e 'E( $n : n, {test} )'")).column("/bindings/n");
    assert_eq!([found(r#"inNetwork( ips, "10.0.0.0/8" )"#), found(r#"!inNetwork( ips, "10.0.0.0/8" )"#)], ["1", "2"]);
    assert_eq!([found(r#"seen < "2025-01-01""#), found(r#"seenText == "134170000000000000""#)], ["", "2"]);
}

#[test]
fn a_key_inside_a_list_that_is_not_stored_is_named() {
    let here = Sandbox::new();
    here.write("t.drl", "declare T  items : List<{ itemId : long }>  end");
    here.write("t.jsonl", r#"{"items":[{"item_id":1,"owner":"eve","gone":null}]}"#);
    here.ok("whilst ingest db --rules t.drl t.jsonl").says(&["not stored: items.owner\n"]);
}
