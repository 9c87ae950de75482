//! Nested JSON keeps its shape, whether its type is declared or inferred.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};
use whilst_io::Options;

use crate::inference::Loader;

fn lines(rows: &[Json]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// Without what only a store adds, and without the nulls that stand for missing keys.
fn tidy(json: &Json) -> Json {
    match json {
        Json::Object(members) => {
            let kept = members.iter().filter(|(key, value)| !key.starts_with('@') && !value.is_null());
            kept.map(|(key, value)| (key.clone(), tidy(value))).collect()
        }
        Json::Array(items) => items.iter().map(tidy).collect(),
        plain => plain.clone(),
    }
}

fn stored(loader: &Loader) -> Vec<Json> {
    loader.rows().iter().map(tidy).collect()
}

const POD: &str = "id : long  owner : { name : String  home : { zip : long } }  labels : Map<String, long>
    containers : List<{ image : String @source(\"Image Name\")  ports : List<long>  env : Map<String, { on : boolean }> }>";

fn pod() -> Json {
    json!({"id": 1, "owner": {"name": "A \"n\"", "home": {"zip": 5}}, "labels": {"b": 2, "a": 1}, "containers": [
        {"image": "x", "ports": [80, null], "env": {"k": {"on": true}, "e": {}}}, null, {}, {"ports": [], "env": {}}]})
}

#[test]
fn declared_objects_lists_and_maps_are_read_from_json() {
    let rows = [pod(), json!({"id": 2}), json!({"id": 3, "owner": {}, "labels": {}, "containers": []})];
    let loader = Loader::declared(POD);
    loader.load(&lines(&rows).replace("\"image\"", "\"image_name\""));
    assert_eq!(stored(&loader), rows);
}

#[test]
fn a_csv_has_an_object_as_columns_or_as_one_cell() {
    let quoted = |json: &Json| format!("\"{}\"", json.to_string().replace("image", "Image Name").replace('"', "\"\""));
    let (pod, loader) = (pod(), Loader::declared(POD));
    let [owner, labels, containers] = ["owner", "labels", "containers"].map(|key| quoted(&pod[key]));
    loader.load(&format!("id,owner,labels,containers\n1,{owner},{labels},{containers}\n2,,NA,\n"));
    loader.load("id;Owner.Name;owner.home.zip\n3;Bo;\n4;;7\n5;;\n");
    let spread = [json!({"id": 3, "owner": {"name": "Bo"}}), json!({"id": 4, "owner": {"home": {"zip": 7}}})];
    assert_eq!(stored(&loader), [&[pod, json!({"id": 2})][..], &spread, &[json!({"id": 5})]].concat());
}

#[test]
fn a_value_of_another_shape_is_a_bad_row_that_names_its_field() {
    for (row, field, reason) in [
        (r#"{"owner":"Ann"}"#, "owner", "not an object"),
        (r#"{"owner":{"home":[1]}}"#, "owner.home", "not an object"),
        (r#"{"containers":"web"}"#, "containers", "not a list of objects"),
        (r#"{"containers":[{},7]}"#, "containers", "not a list of objects"),
        (r#"{"containers":[{"ports":["http"]}]}"#, "containers.ports", "http"),
        (r#"{"containers":[{"ports":[1],"ports":[2]}]}"#, "containers.ports", "twice"),
        (r#"{"labels":{"a":1,"a":2}}"#, "labels", "twice"),
    ] {
        let refusal = Loader::declared(POD).refusal(&format!("{{\"id\":0}}\n{row}\n"));
        assert!(refusal.contains(&format!("`{field}`")) && refusal.contains(reason), "{row}: {refusal}");
    }
}

#[test]
fn annotations_hold_inside_objects_and_lists() {
    let loader = Loader::declared(
        r#"a : { n : long  twice : long @compute( n * 2 ) } @source("A")  more : long @compute( a.twice + 1 )
        visits : List<{ day : Date @format("%d.%m.%Y") @null("-")  ms : long @extract("(\\d+) ms")  city : String @source("geo.city") }>"#,
    );
    loader.load(r#"{"A":{"n":4},"visits":[{"day":"02.03.2026","ms":"took 12 ms","geo":{"city":"Oslo"}},{"day":"-"}]}"#);
    let visits = json!([{"day": "2026-03-02T00:00:00Z", "ms": 12, "city": "Oslo"}, {}]);
    assert_eq!(stored(&loader), [json!({"a": {"n": 4, "twice": 8}, "more": 9, "visits": visits})]);
}

#[test]
fn a_leaf_inside_a_list_widens_as_any_field_does() {
    let loader = Loader::new();
    loader.load(r#"{"a":{"b":[{"n":1,"m":1,"l":[1]}]}}"#).load(r#"{"a":{"b":[{"n":1.5,"m":"x","l":"y"}]}}"#);
    let item = |n: f64, m: &str, l: &str| json!({"a": {"b": [{"n": n, "m": m, "l": [l]}]}});
    assert_eq!(stored(&loader), [item(1.0, "1", "1"), item(1.5, "x", "y")]);
}

#[test]
fn a_value_of_another_shape_is_kept_as_text_beside_the_usual_ones() {
    let rows = [json!({"a": {"n": 1}}), json!({"a": {"n": 2}}), json!({"a": "plain"})];
    let kept = [rows[0].clone(), rows[1].clone(), json!({"aText": "plain"})];
    let inside = |rows: &[Json]| Vec::from_iter(rows.iter().map(|row| json!({"id": 1, "l": [row]})));
    for (rows, kept) in [(inside(&rows), inside(&kept)), (rows.to_vec(), kept.to_vec())] {
        assert_eq!(stored(Loader::new().load(&lines(&rows))), kept);
        assert_eq!(stored(Loader::new().load(&lines(&rows[..2])).load(&lines(&rows[2..]))), kept);
    }
}

#[test]
fn keys_that_are_data_stay_text_inside_a_list() {
    let row = |number: usize| json!({"id": number, "seen": [{format!("id{number}"): 1}]});
    let rows = Vec::from_iter((0..600).map(row));
    for first in [1, 599] {
        let loader = Loader::new();
        loader.load(&lines(&rows[..first])).load(&lines(&rows[first..]));
        assert!(loader.store.types().unwrap()[0].fields().len() < 300);
        assert!(stored(&loader)[599].to_string().contains("id599"));
    }
}

#[test]
fn a_type_that_was_inferred_flat_goes_on_reading_its_paths() {
    let loader = Loader::declared(r#"id : long  alertSeverity : long @source("alert.severity")"#);
    let mut write = loader.store.write();
    write.position("inferred:T", None, &[1]);
    write.commit().unwrap();
    loader.load(r#"{"id":1,"alert":{"severity":2}}"#).load(r#"{"id":2,"alert":{},"flow":{"bytes":3}}"#);
    assert_eq!(stored(&loader), [json!({"id": 1, "alertSeverity": 2}), json!({"id": 2, "flow": {"bytes": 3}})]);
}

#[test]
fn a_plain_value_among_lists_is_a_list_of_one() {
    let rows = [json!({"g": ["sysadmin"]}), json!({"g": "dev"})];
    let kept = [rows[0].clone(), json!({"g": ["dev"]})];
    assert_eq!(stored(Loader::new().load(&lines(&rows))), kept);
    assert_eq!(stored(Loader::new().load(&lines(&rows[..1])).load(&lines(&rows[1..]))), kept);
}

#[test]
fn a_list_of_one_keeps_any_text_and_is_read_by_a_declared_list_too() {
    let said = Loader::new().try_load(&["{\"g\":[\"a\"]}\n{\"g\":\"b\"}\n"], Options::new()).unwrap();
    assert!(said.contains("`contains` looks for a whole item"), "{said}");
    assert_eq!(Loader::new().load("{\"g\":[\"a\"]}\n{\"g\":\"NA\"}\n").column("g"), json!([["a"], ["NA"]]));
    let rows = lines(&[json!({"g": "*", "n": 5}), json!({"g": "[\"a\"]", "n": "NA"})]);
    let declared = stored(Loader::declared("g : List<String>  n : List<long>").load(&rows));
    assert_eq!(declared, [json!({"g": ["*"], "n": [5]}), json!({"g": ["a"]})]);
}

#[test]
fn one_odd_array_does_not_retype_a_key() {
    let usual = json!({"cmd": "run it", "rules": [{"cidr": "x"}]});
    let odd = json!({"cmd": ["ls"], "rules": [{"cidr": "y"}, "s"]});
    let loader = Loader::new();
    loader.load(&lines(&[usual.clone(), usual.clone(), odd.clone()]));
    assert_eq!(loader.column("cmd"), json!(["run it", "run it", "[\"ls\"]"]));
    assert_eq!(loader.column("rules"), json!([usual["rules"], usual["rules"], [{"cidr": "y"}, null]]));
    assert_eq!(loader.column("rulesText")[2], odd["rules"].to_string());
}

#[test]
fn a_key_that_returns_in_another_case_and_shape_fills_one_field() {
    let rows = [
        json!({"rp": {"tags": [{"key": "b"}], "policy": "x", "filter": {"a": "b"}}}),
        json!({"rp": {"Tags": {"env": "x"}, "Policy": {"who": "*"}, "Filter": {"a": "c", "name": "n"}}}),
    ];
    assert_eq!(stored(Loader::new().load(&lines(&rows))), rows);
    assert_eq!(stored(Loader::new().load(&lines(&rows[..1])).load(&lines(&rows[1..]))), rows);
}

#[test]
fn a_third_spelling_of_a_key_gets_a_field_of_its_own() {
    let loader = Loader::new();
    loader.load("{\"User-Agent\":\"a\"}\n{\"user-agent\":\"b\"}\n").load("{\"USER-AGENT\":\"c\"}\n");
    assert!(stored(&loader).iter().all(|row| row.as_object().unwrap().len() == 1), "{:?}", stored(&loader));
}

#[test]
fn a_policy_keeps_its_version_and_each_of_its_actions() {
    let policy = |action| json!({"ts": 1, "Version": "2012-10-17", "st": [{"Action": action}]});
    let loader = Loader::new();
    loader.load(&lines(&[json!("a"), json!("b"), json!(["b", "c"])].map(policy))).load(r#"{"ts":2,"Version":"v2"}"#);
    assert_eq!(stored(&loader)[1..3], [json!(["b"]), json!(["b", "c"])].map(policy));
}

#[test]
fn an_array_for_a_text_inside_a_list_gives_the_same_rows_whenever_it_comes() {
    let policy = |action| json!({"ts": 1, "st": [{"Action": action, "on": [{"id": action}]}, {"n": 1}]});
    let rows = [json!("a"), json!("b"), json!(["b", "c"]), json!([]), json!("d")].map(policy);
    let [whole, parts @ ..] = [5, 1, 2].map(|size| {
        let loader = Loader::new();
        rows.chunks(size).for_each(|part| _ = loader.load(&lines(part)));
        loader.store.compact().unwrap();
        stored(&loader)
    });
    assert_eq!((&whole[0], parts), (&policy(json!(["a"])), [whole.clone(), whole.clone()]));
}

#[test]
fn a_text_becomes_a_list_once_arrays_are_usual() {
    let rows = [json!("a"), json!("b"), json!(["c"]), json!("d"), json!("e")].map(|it| json!({"o": {"k": it}}));
    let (loader, arrays) = (Loader::new(), vec![json!({"o": {"k": ["x", "y"]}}); 6]);
    let kept = ["a", "b"].map(|it| json!({"o": {"k": [it]}}));
    assert_eq!(stored(loader.load(&lines(&rows[..2])).load(&lines(&arrays))), [&kept[..], &arrays].concat());
    for sample in [2, 5] {
        let loader = Loader::new();
        [&rows[..sample], &rows[sample..]]
            .iter()
            .filter(|it| !it.is_empty())
            .for_each(|it| _ = loader.load(&lines(it)));
        assert!(count(&loader, "o.k == \"c\"").unwrap_err().to_string().contains("misses the rows"));
        assert_eq!(count(&loader, "o.k in (\"a\", \"c\") || o.kList contains \"c\"").unwrap(), 2);
        assert_eq!(count(&loader, "o.kList == null").unwrap(), 4);
    }
}

fn count(loader: &Loader, test: &str) -> whilst::Result<usize> {
    let rules = whilst::Rules::builder().types(loader.store.types()?).compile(&format!("query Q T( {test} ) end"))?;
    Ok(loader.store.query(&rules, "Q").run()?.count())
}

#[test]
fn a_key_with_a_value_of_any_shape_is_not_null() {
    let rows = [json!({"a": 1}), json!({"a": 2}), json!("hidden"), json!([{"op": 1}]), Json::Null];
    let loader = Loader::new();
    loader.load(&lines(&rows.map(|value| json!({"id": 1, "r": value, "o": {"r": value}}))));
    assert_eq!(["r == null", "o.r == null", "r != null"].map(|test| count(&loader, test).unwrap()), [1, 1, 4]);
}

#[test]
fn an_array_of_texts_among_arrays_of_objects_keeps_its_size() {
    let loader = Loader::new();
    loader.load(&lines(&[json!([{"a": 1}]), json!([{"a": 2}]), json!(["x"])].map(|list| json!({"id": 1, "r": list}))));
    assert_eq!((count(&loader, "r.size > 0").unwrap(), loader.column("rText")), (3, json!([null, null, "[\"x\"]"])));
}

#[test]
fn a_text_that_is_on_its_way_keeps_an_empty_list_one_of_texts() {
    let loader = Loader::new();
    loader.load(r#"{"ts":1,"v":[]}"#);
    loader.try_load(&[r#"{"ts":2,"v":["x"]}"#, r#"{"ts":3,"v":[1]}"#], Options::new()).unwrap();
    assert_eq!(loader.column("v"), json!([[], ["x"], ["1"]]));
}

#[test]
fn a_list_that_was_empty_takes_the_type_of_its_first_item() {
    let row = |list: &Json| json!({"id": 1, "v": list, "l": [{"v": list}]});
    for items in [json!([22]), json!([2.5]), json!([true]), json!([{"k": "x"}]), json!(["x"])] {
        let (loader, mut rows) = (Loader::new(), [&json!([]), &json!([]), &items, &json!([])].map(row));
        rows[0]["id"] = 0.into();
        assert_eq!(stored(loader.load(&lines(&rows[..1])).load(&lines(&rows[1..]))), rows);
        loader.store.compact().unwrap();
        assert_eq!((stored(&loader), loader.store.verify().unwrap().is_sound()), (rows.to_vec(), true));
    }
    let loader = Loader::new();
    assert_eq!(
        loader.load(&lines(&[row(&json!(["x"]))])).load(&lines(&[row(&json!([1]))])).column("v"),
        json!([["x"], ["1"]])
    );
}

#[test]
fn a_number_that_became_text_and_then_a_list_is_a_list_of_its_text() {
    let row = |value: Json| json!({"v": value, "l": [{"v": value}]});
    let rows = [json!(1), json!("x"), json!([2, null]), json!(["y"]), json!(["z"]), json!(["z"])].map(row);
    let kept = [json!(["1"]), json!(["x"]), json!(["2", null]), json!(["y"]), json!(["z"]), json!(["z"])].map(row);
    for ends in [&[0, 1, 6][..], &[0, 1, 2, 6]] {
        let loader = Loader::new();
        ends.windows(2).for_each(|part| _ = loader.load(&lines(&rows[part[0]..part[1]])));
        let more = vec![row(json!(["more"])); 7];
        assert_eq!(stored(loader.load(&lines(&more)))[..6], kept);
        assert!(loader.store.verify().unwrap().is_sound());
    }
}

#[test]
fn a_key_with_dots_beside_a_list_of_one_is_not_dropped() {
    assert!(Loader::new().load(r#"{"id":1,"u":[{"a":1}]}"#).refusal(r#"{"u":{"a":3},"u.z":7}"#).contains("no field"));
}

#[test]
fn an_array_is_a_bad_row_while_rules_read_a_single_value_there() {
    let row = |number: u8, key: &str, value: Json| json!({"ts": number, "o": {key: value}}).to_string();
    let first = json!({"ts": 1, "o": {"a/b": "x", "st": {"n": 1}, "l": [{"st": {"n": 1}}]}});
    for (test, key, array) in [
        (r#"o["a/b"] contains "x""#, "a/b", json!(["xy"])),
        ("o.st.n == 1", "st", json!([{"n": 1}])),
        ("o.l.st.n contains 1", "l", json!([{"st": [{"n": 1}]}])),
    ] {
        let loader = Loader::new();
        loader.load(&lines(&[first.clone(), first.clone()]));
        let open = |test: &str| {
            let rules = whilst::Rules::builder().types(loader.store.types().unwrap());
            loader.store.monitor("m", &rules.compile(&format!("rule R when T( {test} ) then end")).unwrap()).open()
        };
        let monitor = open(test).unwrap();
        assert!(loader.refusal(&row(2, key, array.clone())).contains("an array, where other rows have a single"));
        if key == "st" {
            assert_eq!(loader.load(&row(9, key, json!([{"op": "add"}]))).rows().len(), 3);
        }
        drop(monitor);
        let before = loader.rows().len();
        assert_eq!(loader.load(&row(2, key, array.clone())).rows().len(), before + 1);
        if key == "st" {
            let _monitor = open("o.st.n == 1 || o.stList.n contains 1").unwrap();
            assert_eq!(loader.load(&row(3, key, array)).rows().len(), before + 2);
        }
    }
}

#[test]
fn an_object_among_lists_of_them_is_a_list_of_one() {
    let (list, lone) = (json!([{"a": 1}]), json!({"a": 2, "b": {"c": "x"}}));
    let row = |value: &Json| json!({"st": value, "l": [{"st": value}]});
    let (rows, kept) = ([&list, &list, &lone].map(row), [&list, &list, &json!([lone])].map(row));
    assert_eq!(stored(Loader::new().load(&lines(&rows))), kept);
    assert_eq!(stored(Loader::new().load(&lines(&rows[..2])).load(&lines(&rows[2..]))), kept);
    assert_eq!(Loader::declared("st : List<{ a : long }>").load(r#"{"st":{"a":2}}"#).column("st"), json!([[{"a": 2}]]));
}

#[test]
fn spellings_fill_the_same_fields_whether_files_come_together_or_one_by_one() {
    for (files, fields) in [
        (["ts,Zip Code\n1,a\n", "TS,zip_code\n2,b\n"], "ts:long zipCode:String"),
        ([r#"{"ts":1,"userName":"a"}"#, r#"{"TS":2,"USERNAME":"b"}"#], "ts:long userName:String"),
        ([r#"{"ts":1,"userName":"a"}"#, r#"{"ts":2,"username":"b"}"#], "ts:long userName:String username:String"),
        (
            [r#"{"ts":1,"k8sApp":"a"}"#, r#"{"ts":2,"l":1,"k8s-app":"b"}"#],
            "ts:long k8sApp:String l:long k8sApp2:String",
        ),
        ([r#"{"ts":1,"k8s-app":"a"}"#, r#"{"ts":2,"k8s_app":"b"}"#], "ts:long k8sApp:String k8s_app:String"),
    ] {
        let (together, apart) = (Loader::new(), Loader::new());
        together.try_load(&files, Options::new()).unwrap();
        apart.load(files[0]).load(files[1]);
        assert_eq!((together.fields(), together.rows()), (fields.to_owned(), apart.rows()));
    }
}

#[test]
fn a_store_that_was_made_from_an_export_reads_new_files_as_the_first_does() {
    let row = |day: u8, who: Json| {
        let notes = json!({"k8s.io/decision": "no", "a-b": {"c/d": day}, "x.y": 1, "xY": 2});
        json!({"@timestamp": format!("2026-03-0{day}"), "a/b": notes, "who": who, "whoList": 1, "l": [{"x y/z": day}]})
    };
    let (loader, copy) = (Loader::new(), Loader::new());
    loader.load(&lines(&[row(1, json!({"id": 1})), row(2, json!({"id": 2})), row(3, json!("*"))]));
    copy.load(&lines(&loader.rows()));
    let more = lines(&[row(4, json!({"id": 4})), row(5, json!("*"))]);
    assert_eq!(copy.load(&more).rows(), loader.load(&more).rows());
}

#[test]
fn a_usual_name_for_the_time_counts_first_outside_objects() {
    for (key, chosen) in [("eventTime", "eventTime"), ("date", "file.time")] {
        let loader = Loader::new();
        loader.load(&lines(&[json!({"file": {"time": "2020-01-01T00:00:00Z"}, key: "2026-03-02"})]));
        assert_eq!(loader.store.types().unwrap()[0].timestamp().unwrap().name(), chosen);
    }
}

#[test]
fn an_export_keeps_its_timestamp_beside_a_better_name_that_some_rows_lack() {
    let (loader, copy) = (Loader::new(), Loader::new());
    loader.load(r#"{"eventTime":"2026-03-02"}"#).load(r#"{"eventTime":"2026-03-03","timestamp":"2020-01-01"}"#);
    assert_eq!(copy.load(&lines(&loader.rows())).rows(), loader.rows());
    assert_eq!(copy.store.types().unwrap()[0].timestamp().unwrap().name(), "eventTime");
}

#[test]
fn a_type_key_is_a_value_where_the_input_names_another_type() {
    let rows = [json!({"@type": "T", "n": 1}), json!({"@type": "example.com/Audit", "n": 2})];
    assert_eq!(Loader::new().load(&lines(&rows[..1])).fields(), "n:long");
    for sample in [1, 2] {
        let loader = Loader::new();
        rows.chunks(sample).for_each(|part| _ = loader.load(&lines(part)));
        assert_eq!(loader.column("type")[1], "example.com/Audit");
    }
}

#[test]
fn a_text_stays_one_through_an_export_whatever_it_looks_like() {
    let (loader, copy) = (Loader::new(), Loader::new());
    for text in ["N/A", "2026-03-02T10:00:00+02:00"] {
        loader.load(&json!({"ts": 1, "used_at": text, "l": [{"at": text}]}).to_string());
    }
    assert_eq!(loader.column("used_at"), json!(["N/A", "2026-03-02T10:00:00+02:00"]));
    assert_eq!(copy.load(&lines(&loader.rows())).rows(), loader.rows());
}

#[test]
fn a_word_for_null_in_the_place_of_an_object_is_kept_as_text() {
    for (sample, word) in [(2, "NA"), (3, "NA"), (2, ""), (3, "")] {
        let rows = [json!({"c": "x"}), json!({"c": "y"}), json!(word)].map(|geo| json!({"id": 1, "geo": geo}));
        let loader = Loader::new();
        rows.chunks(sample).for_each(|part| _ = loader.load(&lines(part)));
        assert_eq!(loader.column("geoText"), json!([null, null, word]));
    }
}

#[test]
fn a_text_inside_a_list_gains_a_field_for_later_objects() {
    let loader = Loader::new();
    for who in [json!("*"), json!({"AWS": "x"})] {
        loader.load(&json!({"id": 1, "st": [{"who": who}]}).to_string());
    }
    assert_eq!(count(&loader, "st.whoObject.AWS contains \"x\"").unwrap(), 1);
}

#[test]
fn half_of_a_surrogate_pair_costs_no_row() {
    let loader = Loader::new();
    loader.load(r#"{"cmd":"\ud83d\ude00 \\ud83d cut \uD83D"}"#);
    assert_eq!(loader.column("cmd"), json!(["\u{1f600} \\ud83d cut \u{fffd}"]));
}

#[test]
fn the_entries_of_a_map_count_as_stored() {
    let loader = Loader::declared(r#"h : Map<String, String>  a : String @source("h.a")"#);
    assert_eq!(loader.try_load(&[r#"{"h":{"a":"1","b":"2"}}"#], Options::new()).unwrap(), "");
}

#[test]
fn the_fields_for_other_shapes_are_the_same_in_any_order_of_loading() {
    let shapes = [json!("x"), json!("y"), json!("z"), json!({"a": 1}), json!({"a": 4}), json!([{"a": 2}, {"a": 3}])];
    let rows = shapes.map(|shape| json!({"o": shape}));
    for sample in [3, 6] {
        let loader = Loader::new();
        rows.chunks(sample).for_each(|part| _ = loader.load(&lines(part)));
        let types = loader.store.types().unwrap();
        let names = Vec::from_iter(types[0].fields().map(|field| field.name()).filter(|name| name.starts_with('o')));
        assert_eq!(names[..3], ["o", "oObject", "oObject.a"]);
        assert!(names[3..].iter().all(|name| name.starts_with("oList")), "{names:?}");
    }
}

#[test]
fn an_empty_text_where_an_object_belongs_is_kept_beside_it() {
    let loader = Loader::new();
    loader.load("{\"o\":{\"a\":1},\"l\":[{\"p\":{}}]}\n{\"o\":\"\",\"l\":[{\"p\":\"NA\"},\"\"]}\n");
    assert_eq!(stored(&loader)[1], json!({"oText": "", "l": [{}, null]}));
}

#[test]
fn a_key_with_dots_never_hides_a_nested_one() {
    let loader = Loader::new();
    loader.load("{\"u\":{\"n\":\"a\"}}\n{\"u.n\":\"b\"}\n{\"u\":{\"n\":\"c\"},\"u.n\":\"c\"}\n");
    assert_eq!(stored(&loader), ["a", "b", "c"].map(|name| json!({"u": {"n": name}})));
    assert!(loader.refusal(r#"{"u":{"n":"d"},"u.n":"e"}"#).contains("has it twice"));
}

#[test]
fn a_field_that_nothing_fills_is_named_with_its_fix() {
    let loader = Loader::declared("user : { name : String }  cs : List<{ priv : boolean }>");
    let said = loader.try_load(&["user.nam,cs\nann,\"[{\"\"privileged\"\":true}]\"\n"], Options::new()).unwrap();
    assert!(said.contains("add @source(\"nam\")") && said.contains("`cs.priv` of T is null in every row"), "{said}");
}

/// Each key has one shape, which its first letter says.
fn object(depth: u32) -> BoxedStrategy<Json> {
    let text = "[a-z]{0,3}x[\"\\\\é]?".prop_map(Json::from);
    let mut members = vec![
        ("n[ab]", any::<i32>().prop_map(Json::from)).boxed(),
        ("s[ab]", text).boxed(),
        (
            "v",
            prop::collection::vec(prop::option::of(any::<i16>()), 1..3)
                .prop_map(|it| json!([&[Some(1)], &it[..]].concat())),
        )
            .boxed(),
    ];
    if depth > 0 {
        let items = prop::collection::vec(prop::option::weighted(0.8, object(depth - 1)), 0..3);
        members.push(("o[ab]", object(depth - 1)).boxed());
        members.push(
            ("l", (object(depth - 1), items).prop_map(|(first, rest)| json!([vec![Some(first)], rest].concat())))
                .boxed(),
        );
    }
    prop::collection::vec(prop::strategy::Union::new(members), 0..4).prop_map(Json::from_iter).boxed()
}

/// Of any shape, under few keys.
fn anything() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        (1..1000_i64).prop_map(|it| json!(7_000_000 + it)),
        "(w[a-z]{8})?".prop_map(Json::from),
        Just(Json::Null)
    ];
    leaf.prop_recursive(4, 24, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Json::from),
            prop::collection::vec(("[ab0]", inner), 0..3).prop_map(Json::from_iter),
        ]
    })
}

fn leaves(json: &Json) -> Vec<String> {
    match json {
        Json::Object(members) => members.values().flat_map(leaves).collect(),
        Json::Array(items) => items.iter().flat_map(leaves).collect(),
        Json::Null => Vec::new(),
        plain => vec![plain.to_string().replace('"', "")],
    }
}

fn loaded(rows: &[Json], sample: usize) -> Vec<Json> {
    let numbered = rows.iter().enumerate().map(|(id, row)| json!({"id": id, "row": row}));
    let (numbered, loader) = (Vec::from_iter(numbered), Loader::new());
    for part in numbered.chunks(sample) {
        loader.try_load(&[&lines(part)], Options::new()).unwrap();
    }
    stored(&loader)
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    #[test]
    fn inferred_json_comes_back_as_it_was(rows in prop::collection::vec(object(3), 1..6), sample in 1..6_usize) {
        let back = Vec::from_iter(loaded(&rows, sample).into_iter().map(|row| row["row"].clone()));
        prop_assert_eq!(back, rows);
    }

    #[test]
    fn json_of_changing_shapes_loses_no_value(rows in prop::collection::vec(anything(), 1..6), sample in 1..6_usize) {
        let back = loaded(&rows, sample);
        prop_assert_eq!(back.len(), rows.len());
        for (given, back) in rows.iter().zip(back) {
            let text = back.to_string();
            prop_assert!(leaves(given).iter().all(|leaf| text.contains(leaf)), "{given} came back as {text}");
        }
    }
}
