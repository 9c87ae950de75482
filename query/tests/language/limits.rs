//! Text that is huge or deeply nested is refused with its limit, on a small stack.

use crate::check;

/// Three quarters of what Rust gives a new thread.
const STACK: usize = 3 << 19;

/// The first error, or "ok".
fn outcome(text: String) -> String {
    let run = move || check(&text).map_or_else(|errors| errors[0].message.clone(), |_| "ok".to_owned());
    std::thread::Builder::new().stack_size(STACK).spawn(run).unwrap().join().unwrap()
}

fn rule(conditions: &str) -> String {
    format!("rule r when {conditions} then end")
}

fn numbered(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn what_only_looks_like_a_cast_is_read_once() {
    let nested = ["(A<{a:int=".repeat(30), "1".into(), "}>)1".repeat(30)].concat();
    assert_ne!(outcome(format!("rule r when then long n = {nested}; end")), "ok");
}

#[test]
fn every_kind_of_nesting_has_a_limit() {
    let kinds: [(&str, &str, &str, &str); 15] = [
        ("declare T a : # end", "{ a : ", "long", " }"),
        ("rule r when Order( # > 0 ) then end", "(", "id", ")"),
        ("rule r when Order( # > 0 ) then end", "- ", "id", ""),
        ("rule r when Order( # > 0 ) then end", "(long) ", "id", ""),
        ("rule r when Order( # > 0 ) then end", "Math.abs(", "id", ")"),
        ("rule r when Order( # > 0 ) then end", "", "id", " + 1"),
        ("rule r when Order( # ) then end", "!", "rush", ""),
        ("rule r when Order( # ) then end", "rush ? rush : ", "rush", ""),
        ("rule r when Order( # ) then end", "( rush || id > 1 && rush == ", "rush", ")"),
        ("rule r when Order( # == \"a\" ) then end", "", "customer", ".trim()"),
        ("rule r when # then end", "not ", "Order()", ""),
        ("rule r when # then end", "exists( Paid() and ", "Order()", ")"),
        ("rule r when # then end", "accumulate( ", "Order()", "; count() )"),
        ("rule r when then # end", "if ( true ) ", "System.out.println( 1 );", ""),
        ("rule r when then # end", "{ ", "", " }"),
    ];
    for (frame, open, core, close) in kinds {
        let nested = |depth: usize| {
            outcome(frame.replace('#', &[open.repeat(depth), core.into(), close.repeat(depth)].concat()))
        };
        assert_eq!(nested(10), "ok", "{open}{core}{close}");
        // Just inside the limit is where the stack is deepest.
        for depth in [20, 30, 60, 62] {
            let found = nested(depth);
            assert!(found == "ok" || found.contains("64 deep"), "{open}{core}{close}: {found}");
        }
        assert!(nested(5000).contains("nested more than 64 deep"), "{open}{core}{close}");
    }
}

#[test]
fn calls_nest_no_deeper() {
    let kinds: [(&str, &str, &str, &str, &str); 4] = [
        (
            "function long f@( long n ) { return #; }",
            "Math.abs(",
            "f+( n )",
            ")",
            "rule r when Order( f0( id ) > 0 ) then end",
        ),
        (
            "function long f@( long n ) { # return 1; }",
            "if ( n > 0 ) ",
            "return f+( n );",
            "",
            "rule r when eval( f0( 1 ) > 0 ) then end",
        ),
        ("function void f@() { # }", "if ( true ) ", "f+();", "", "rule r when then f0(); end"),
        ("query f@ # end", "not ", "f+()", "", ""),
    ];
    for (frame, open, call, close, caller) in kinds {
        for depth in [0, 10, 30, 58] {
            let body = [open.repeat(depth), call.into(), close.repeat(depth)].concat();
            let one =
                |n: usize| frame.replace('#', &body).replace('@', &n.to_string()).replace('+', &(n + 1).to_string());
            let found = outcome(numbered(100, |n| one(n) + "\n") + caller);
            assert!(found.contains("64 deep"), "{frame} {depth}: {found}");
        }
    }
    let doubling =
        numbered(40, |n| format!("function long f{n}( long n ) {{ return n > 0 ? f{0}( n ) : f{0}( -n ); }}\n", n + 1));
    let last = "function long f40( long n ) { return n; } rule r when Order( f26( id ) > 0 ) then end";
    assert!(outcome(doubling + last).contains("too large"));
}

#[test]
fn a_branch_has_at_most_64_patterns() {
    assert_eq!(outcome(rule(&"Order() ".repeat(64))), "ok");
    assert_eq!(outcome(rule(&"Order() ".repeat(65))), "a rule has at most 64 patterns in one branch");
    assert_eq!(outcome(rule(&"not Order() ".repeat(65))), "a rule has at most 64 patterns in one branch");
}

#[test]
fn ors_do_not_multiply_without_end() {
    assert_eq!(outcome(rule(&"( Order() or Paid() ) ".repeat(8))), "ok");
    assert_eq!(outcome(rule(&"( Order() or Paid() ) ".repeat(60))), "a rule has at most 256 ways through its `or`s");
    assert!(outcome(rule(&("Order() ".repeat(50) + &"( Order() or Paid() ) ".repeat(8)))).contains("too large"));
    let inside_each_other = "not( ( eval( true ) or eval( false ) ) and ".repeat(20) + "Order()" + &")".repeat(20);
    assert_eq!(outcome(rule(&inside_each_other)), "a rule has at most 256 conditions");
}

#[test]
fn variables_do_not_double_without_end() {
    let doubling = numbered(50, |n| format!(", $v{} : $v{n} + $v{n}", n + 1));
    assert!(outcome(rule(&format!("Order( $v0 : id {doubling} )"))).contains("too large"));
    let deepening = numbered(500, |n| format!(", $v{} : $v{n} + 1", n + 1));
    assert!(outcome(rule(&format!("Order( $v0 : id {deepening} )"))).contains("64 deep"));
}

#[test]
fn what_can_be_counted_has_a_greatest_count() {
    type Text = fn(usize) -> String;
    let kinds: [(usize, Text, &str); 6] = [
        (4096, |count| format!("declare T {} end", numbered(count, |n| format!("f{n} : long "))), "4096 fields"),
        (4096, |count| format!("declare enum E {} end", numbered(count, |n| format!("V{n}, "))), "4096 values"),
        (4096, |count| numbered(count, |n| format!("global long g{n}\n")), "4096 globals"),
        (
            1024,
            |count| rule(&format!("Order( {} rush )", numbered(count, |n| format!("$v{n} : id, ")))),
            "1024 variables",
        ),
        (1 << 30, |count| rule(&format!("Order() over window:length( {count} )")), "1 to 1073741824"),
        (105_922, |days| rule(&format!("Order() over window:time( {days}d )")), "290 years"),
    ];
    for (most, text, refusal) in kinds {
        assert_eq!(outcome(text(most)), "ok", "{refusal}");
        assert!(outcome(text(most + 1)).contains(refusal), "{}", outcome(text(most + 1)));
    }
}

#[test]
fn long_flat_text_is_fine() {
    assert_eq!(outcome(rule(&format!("Order( id in ( {} 0 ) )", numbered(20_000, |n| format!("{n}, "))))), "ok");
    assert_eq!(outcome(rule(&format!("Order( {} rush )", numbered(5000, |n| format!("id == {n} || "))))), "ok");
    assert_eq!(outcome(rule(&format!("Order( $text : customer {} )", " + id".repeat(5000)))), "ok");
    assert_eq!(outcome(numbered(5000, |n| format!("rule r{n} when Order( id == {n} ) then end\n"))), "ok");
}

#[test]
fn text_and_regular_expressions_have_a_size() {
    assert_eq!(outcome(" ".repeat(5 << 20)), "the rule text is larger than 4 MiB");
    let huge = rule("Order( customer matches \"((a{100}){100}){100}\" )");
    assert_eq!(outcome(huge), "this regular expression is wrong: it is too large");
    let many = numbered(70, |n| format!("customer matches \"{n}(a{{100}}){{40}}\", "));
    assert!(outcome(rule(&format!("Order( {many} rush )"))).contains("at most 64 large regular expressions"));
    let small = numbered(6000, |n| format!("customer matches \"(?i).*{n}[a-f]+\" || "));
    assert_eq!(outcome(rule(&format!("Order( {small} rush )"))), "ok");
    let long = rule(&format!("Order( customer matches \"{}\" )", r"\pL".repeat(30_000)));
    assert_eq!(outcome(long), "this regular expression is wrong: it is longer than 64 KiB");
    let extracts =
        |count| format!("declare T {} end", numbered(count, |n| format!("f{n} : String @extract(\"(a)\") ")));
    assert_eq!([outcome(extracts(512)), outcome(extracts(513))], ["ok", "a file has at most 512 `@extract`s"]);
    let wide = r#"declare T id : String @extract( "(\w{32})" ) end"#;
    assert_eq!(outcome(wide.to_owned()), "ok");
    let search = rule(&format!("Order( customer search \"{}a\" )", "(".repeat(5000)));
    assert!(outcome(search).contains("64 deep"));
}

#[test]
fn loops_inside_each_other_share_one_limit() {
    let loops = |inner: u64| {
        let each = |name: &str, bound: u64| format!("for ( int {name} = 0; {name} < {bound}; {name}++ ) ");
        let (outer, inner) = (each("i", 1000), each("j", inner));
        outcome(format!(
            "rule r when then {outer} {inner} System.out.println( i ); {inner} System.out.println( j ); end"
        ))
    };
    assert_eq!(loops(1000), "ok");
    assert!(loops(1001).contains("at most 1000000 turns"));
}
