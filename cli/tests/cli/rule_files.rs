//! Several rule files, and folders of them.

use crate::sandbox::Sandbox;

const HIT: &str = "declare Hit @role(event) @timestamp(ts)\n  ts : Date\n  n : long\nend\n";
const HITS: &str = "ts,n\n2026-03-02T09:00:00Z,1\n2026-03-02T09:00:10Z,2\n";

fn rule(name: &str, n: u32) -> String {
    format!("rule {name} when Hit( $n : n == {n} ) then end")
}

/// With these files in `rules/`.
fn with(files: &[(&str, &str)]) -> Sandbox {
    let here = Sandbox::new();
    here.write("hits.csv", HITS).ok("mkdir -p rules/sub rules/.git");
    for (name, text) in files {
        here.write(&format!("rules/{name}"), text);
    }
    here
}

fn three() -> Sandbox {
    let b = format!("\u{feff}package b\r\nimport java.util.List\r\n{} // no line end", rule("B", 1));
    with(&[("b.drl", &b), ("sub/a.DRL", &format!("package a; {}", rule("A", 1))), ("types.drl", HIT)])
}

#[test]
fn a_folder_is_its_drl_files_by_path_without_what_editors_leave() {
    let here = three();
    for name in [".#b.drl", "b.drl~", "#b.drl#", "b.drl.bak", ".git/c.drl", "README.md"] {
        here.write(&format!("rules/{name}"), "not a rule");
    }
    here.write("rules/empty.drl", "").ok("ln -s .. rules/sub/up && ln -s b.drl rules/link.drl");
    assert_eq!(here.ok("whilst run rules hits.csv").column("/rule"), "B A");
    assert_eq!(here.ok("whilst run rules/sub/a.DRL rules/types.drl rules/b.drl hits.csv").column("/rule"), "A B");
    here.ok("whilst check rules rules/b.drl").says(&["2 rules and 0 queries, 0 warnings"]);
    here.fails(2, "mkdir none && whilst check rules none").says(&["the folder none has no rule file"]);
}

#[test]
fn every_command_takes_a_folder_or_several_paths() {
    for rules in ["rules/", "rules/types.drl rules/b.drl rules/sub"] {
        let here = three();
        let each = |flag: &str| rules.split(' ').map(|path| format!("{flag} {path}\n")).collect::<String>();
        here.ok(&format!("whilst ingest db {} hits.csv", each("--rules").replace('\n', " ")));
        for command in ["run RULES hits.csv", "replay db RULES", "monitor db RULES", "monitor new RULES hits.csv"] {
            assert_eq!(here.ok(&format!("whilst {}", command.replace("RULES", rules))).column("/rule"), "B A");
        }
        assert_eq!(here.count(&format!("whilst query db {rules} --rule A")), 1);
        let diff = format!("whilst replay db rules/b.drl {}", each("--diff").replace('\n', " "));
        assert_eq!(here.ok(&diff).column("/rule"), "A");
        assert!(here.ok(&format!("whilst explain {rules}")).out.contains("Hit, rules/b.drl, line 3"));
        for subject in [format!("db {rules}"), format!("{rules} hits.csv")] {
            let why = here.ok(&format!("whilst why {subject} --format json"));
            let why: serde_json::Value = serde_json::from_str(&why.out).unwrap();
            assert_eq!([0, 1].map(|rule| why["rules"][rule]["matches"][0]["parts"][0]["line"].clone()), [3, 1]);
            here.ok(&format!("whilst report {subject} -o page.html")).says(&["matched 2"]);
            here.fails(2, &format!("whilst report {subject} -o rules/b.drl"));
        }
        let case = "test both\nHit {\"ts\": \"2026-03-02T09:00:00Z\", \"n\": 1}\nexpect {\"rule\": \"B\"}\nexpect {\"rule\": \"A\"}";
        here.write("all.test", each("rules") + case).ok("whilst test all.test").says(&["passed 1"]);
        here.write("script", format!(".load {rules}\n{}\n.replay\n", rule("B", 2)));
        assert_eq!(here.ok("whilst shell db < script").column("/rule"), "A B");
    }
}

#[test]
fn a_folder_with_data_stays_an_input_and_a_store_stays_a_store() {
    let here = with(&[("all.drl", &format!("{HIT}{}", rule("A", 1))), ("hits.csv", HITS)]);
    assert_eq!(here.ok("whilst run rules/all.drl rules --store db").column("/rule"), "A");
    assert!(here.ok("cp rules/all.drl db && whilst why db db/all.drl").out.contains("Match at"));
}

#[test]
fn an_empty_result_points_to_why_with_all_the_rules() {
    let here = with(&[("a.drl", &rule("A", 9)), ("b.drl", HIT)]);
    here.ok("whilst run rules/a.drl rules/b.drl hits.csv --store db").says(&["why db rules/a.drl rules/b.drl\n"]);
}

#[test]
fn files_may_each_declare_what_they_use() {
    let shared =
        "global long least\ndeclare enum Level LOW, HIGH end\ndeclare window Last Hit() over window:length( 1 ) end\n";
    let pair = |fields: &str| format!("declare Pair @role(event) {fields} end\n");
    let insert = |name: &str| format!("rule {name} when Hit( n == least ) then insert( new Pair( 1, 2 ) ); end");
    let a = format!("{HIT}{shared}{}{}", pair("x : long  y : long"), insert("A"));
    let b = format!("{HIT}{}{}{}", shared.replace(' ', "  "), pair("y : int  x : int  z : long = 7"), insert("B"));
    let found = with(&[("a.drl", &a), ("b.drl", &b)]).ok("whilst run rules hits.csv --param least=1");
    assert_eq!(["x", "y", "z"].map(|field| found.column(&format!("/inserted/0/{field}"))), ["1 2", "2 1", "7 7"]);
}

#[test]
fn the_attributes_of_a_file_hold_for_its_own_rules() {
    let [a, b, c] = [("", "A"), ("enabled false", "B"), ("salience 5", "C")]
        .map(|(attribute, name)| format!("dialect \"mvel\"\n{attribute}\n{}", rule(name, 1)));
    let here = with(&[("a.drl", &a), ("b.drl", &b), ("c.drl", &c), ("d.drl", &format!("{HIT}{}", rule("D", 1)))]);
    assert_eq!(here.ok("whilst run rules hits.csv").column("/rule"), "C A D");
}

#[test]
fn a_fault_names_its_own_file_and_line() {
    let first = format!("{HIT}declare enum Level LOW, HIGH end\nglobal long least\n{}", rule("A", 1));
    let first = first + "\ndeclare window W Hit() over window:time( 1s ) end";
    let faults = [
        ("declare window W Hit() over window:time( 1h ) end", "named `W` in rules/a.drl", "b.drl:1:16"),
        ("\n/* open", "this comment has no `*/`", "b.drl:2:1"),
        ("\u{feff}rule B when Hit( m > 1 ) then end", "no field `m`", "b.drl:1:18"),
        ("\n\nrule B when Hit(", "the text ends here", "b.drl:3:17"),
        ("rule B when Hit() then", "a rule has no `end`", "b.drl:1:"),
        ("\nrule A when Hit() then end", "named `A` in rules/a.drl, line 7", "b.drl:2:6"),
        ("declare Hit\n n : String end", "`n` has another type in rules/a.drl, line 3", "b.drl:2:6"),
        ("declare Hit @role(fact) end", "already has `@role` in rules/a.drl, line 1", "b.drl:1:13"),
        ("declare Hit n : long  n : long end", "already a field named `n`\n", "b.drl:1:23"),
        ("declare enum Level HIGH, LOW end", "named `Level` in rules/a.drl, line 5", "b.drl:1:14"),
        ("global String least", "named `least` in rules/a.drl, line 6", "b.drl:1:15"),
    ];
    for (text, message, place) in faults {
        let here = with(&[("a.drl", &first), ("b.drl", text), ("c.drl", &format!("/* shut */ {}", rule("C", 1)))]);
        let refused = here.run("whilst check rules");
        assert_ne!(refused.says(&[message, place]).status, Some(0));
        assert_eq!(refused.err.matches("-->").count(), 1, "{}", refused.err);
    }
}

#[test]
fn moving_a_rule_or_renaming_a_file_costs_no_state() {
    let quiet =
        "declare Other @role(event) @timestamp(ts) ts : Date end\nrule Quiet @cooldown( 30d ) when Hit() then end\n";
    let count = "rule Count when Hit( n == 3 ) accumulate( Hit(); $all : count() ) then end";
    let here = with(&[("a.drl", &format!("{quiet}{count}")), ("b.drl", HIT)]);
    assert_eq!(here.ok("whilst monitor db rules hits.csv").column("/rule"), "Quiet");
    here.ok("mv rules/b.drl rules/0.drl");
    here.write("rules/a.drl", count).write("rules/sub/z.drl", quiet).append("hits.csv", "2026-03-09T09:00:00Z,3\n");
    let resumed = here.ok("whilst monitor db rules/ hits.csv");
    assert_eq!((resumed.column("/rule"), resumed.column("/bindings/all")), ("Count".into(), "3".into()));
    assert!(!resumed.err.contains("changed"), "{}", resumed.err);
    // From the stored files.
    assert!(here.ok("whilst why db --monitor rules --id 1").out.contains("     2  Hit()"));
}

#[test]
fn a_file_that_a_glob_puts_first_joins_the_monitor() {
    let here = with(&[("b.drl", &rule("B", 1)), ("types.drl", HIT)]);
    assert_eq!(here.ok("whilst monitor db rules/*.drl hits.csv").column("/id"), "1");
    here.write("rules/a.drl", rule("A", 3)).append("hits.csv", "2026-03-02T09:01:00Z,3\n");
    assert_eq!(here.ok("whilst monitor db rules/*.drl hits.csv").column("/id"), "2");
    assert_eq!(here.ok("whilst matches db b").column("/rule"), "B A");
}
