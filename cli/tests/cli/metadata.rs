//! Annotations that whilst does not know, in the matches of their rule.

use crate::sandbox::Sandbox;

fn with(annotations: &str, bound: &str) -> Sandbox {
    let here = Sandbox::new();
    here.write("hits.csv", "ts,n\n2026-03-02T09:00:00Z,1\n").write("r.drl", rules(annotations, bound));
    here
}

fn rules(annotations: &str, bound: &str) -> String {
    format!(
        "declare Hit @role(event) @timestamp(ts)  ts : Date  n : long  end
         rule Tagged {annotations} when {bound} Hit( $n : n ) then end
         rule Plain when Hit( $n : n == 1 ) then end"
    )
}

#[test]
fn values_keep_their_types_and_other_rules_are_as_without() {
    let annotations = r#"@severity("high") @tier(3) @code("3") @zip(007) @score(-0.5) @urgent @pages(false) @by(Ann Lee)
        @tag(a) @owner(team = "pay", value = x) @tag("b") @mixed(1, x) @limits(1, 2.5)"#;
    let found = with(annotations, "").ok("whilst run r.drl hits.csv");
    let metadata = concat!(
        r#"{"severity":"high","tier":3,"code":"3","zip":"007","score":-0.5,"urgent":true,"pages":false,"by":"Ann Lee","#,
        r#""tag":["a","b"],"owner.team":"pay","owner":"x","mixed":["1","x"],"limits":[1.0,2.5]}"#,
    );
    assert_eq!(found.column("/metadata"), format!("{metadata} -"));
    assert!(found.out.ends_with("{\"rule\":\"Plain\",\"at\":\"2026-03-02T09:00:00Z\",\"bindings\":{\"n\":1}}\n"));
    assert!(!found.err.contains("warning"), "{}", found.err);
}

#[test]
fn it_has_columns_of_its_own_and_stays_text() {
    let here = with(r#"@n("=1+1") @note("</script>")"#, "$metadata :");
    let csv = here.ok("whilst run r.drl hits.csv --format csv").out;
    let header = "rule,at,metadata.n,metadata.note,$metadata.@type,$metadata.@seq,$metadata.ts,$metadata.n,n\n";
    assert!(csv.starts_with(&format!("{header}Tagged,2026-03-02T09:00:00Z,'=1+1,</script>,Hit,")), "{csv}");
    assert_eq!(here.ok("whilst run r.drl hits.csv --format csv --limit 0").out, header);
    assert!(here.ok("whilst run r.drl hits.csv --format table").out.contains("metadata.note"));
    assert!(here.ok("whilst report r.drl hits.csv").out.contains(r#""note":"\u003c/script>""#));
}

#[test]
fn a_query_has_it_too() {
    let here = with("", "");
    here.append("r.drl", "\nquery All @owner( ann ) Hit() end");
    assert_eq!(here.ok("whilst run r.drl hits.csv --query All").column("/metadata/owner"), "ann");
}

#[test]
fn a_likely_slip_is_caught() {
    for (slip, mend) in [("@cooldwn( 1h )", "`@cooldown`"), ("@Once", "`@once`"), ("@salience( 5 )", "without the `@`")]
    {
        with(slip, "").fails(2, "whilst check r.drl").says(&[mend]);
    }
    with("@expires( 1h )", "").fails(2, "whilst check r.drl").says(&["only the `declare`"]);
    with("@saliance( 5 ) @no_loop", "").ok("whilst check r.drl").says(&["`salience`", "`no-loop`", "2 warnings"]);
}

#[test]
fn an_edit_keeps_the_state_and_each_stored_match_its_value() {
    let here = with("@severity( low ) @cooldown( 1h )", "");
    assert_eq!(here.ok("whilst monitor db r.drl hits.csv").column("/metadata/severity"), "low -");
    here.write("r.drl", rules("@severity( high ) @score( 2.0 ) @cooldown( 1h )", ""));
    here.append("hits.csv", "2026-03-02T09:30:00Z,2\n2026-03-02T10:30:00Z,3\n");
    let resumed = here.ok("whilst monitor db r.drl hits.csv");
    assert_eq!([resumed.column("/bindings/n"), resumed.column("/metadata/severity")], ["3", "high"]);
    assert!(!resumed.err.contains("changed"), "{}", resumed.err);
    let stored = here.ok("whilst matches db r");
    assert_eq!(stored.column("/metadata/severity"), "low - high");
    assert!(stored.out.ends_with(&resumed.out));
    assert!(here.ok("whilst why db --monitor r --id 1").out.contains("Hit( $n : n )"));
    #[cfg(feature = "arrow")]
    assert!(
        here.ok("whilst matches db r --format parquet > m.parquet && whilst infer m.parquet")
            .out
            .contains("metadata.score")
    );
}
