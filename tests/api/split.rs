//! Which rules can be split by a key, and why the others cannot.

use whilst::{ErrorKind, Rules};

const TYPES: &str = "
    declare Order @role(event) @timestamp(ts)  ts : long  id : long  shop : long  amount : double  end
    declare Ack @role(event) @timestamp(ts)  ts : long  id : long  shop : long  end
    declare Tick @role(event) @timestamp(ts)  ts : long  end
    declare Stamped @role(event)  id : long  end
    declare Flag @role(event)  id : long  end
    declare Note @role(event)  text : String  end
    declare Limit  id : long @key  most : double  end";

fn refusal(rule: &str) -> Option<String> {
    let text =
        format!("{TYPES} rule R {rule} end  rule Raise when Ack( $id : id ) then insert( new Flag( $id ) ); end");
    let error =
        Rules::compile(&format!("{text} rule Flagged when Flag() then end")).unwrap().check_split("id").err()?;
    assert_eq!((error.kind(), error.diagnostics().len()), (ErrorKind::InvalidRule, 1), "{error}");
    let reason = error.diagnostics()[0].message().strip_prefix("the rule \"R\" cannot be split by `id`: ");
    Some(reason.unwrap().to_owned())
}

#[test]
fn rules_that_keep_to_one_key_split() {
    for rule in [
        "when Order( amount > 5 ) then",
        "when $o : Order() not Ack( id == $o.id, this after[0s,30s] $o ) then",
        "when $l : Limit() Order( id == $l.id, amount > $l.most ) exists Ack( id == $l.id ) then",
        "when $o : Order() Limit( most < $o.amount ) then",
        "when $o : Order() $a : Ack() eval( $a.id == $o.id && $a.shop > 0 ) then",
        "when $o : Order() not ( Ack( id == $o.id ) or Flag( id == $o.id ) ) then",
        "when Order( $i : id ) accumulate( Ack( id == $i ) over window:time( 1m ); $n : count(); $n > 2 ) then",
        "@once( $k ) @resolve when groupby( Order( $i : id, $s : shop ) over window:time( 1m ); $t : $s, $k : $i; $n : count(); $n > 2 ) then",
        "when groupby( Order( $i : id ) over window:session( 1m ); $k : $i; $n : count() ) exists Ack( id == $k ) then",
        "@cooldown( 1m, $o ) when $o : Order() over window:length( 3 ) by id then",
        "when Order() over distinct then",
        "when Order( $i : id ) then Flag f = new Flag(); f.setId( $i ); insert( f ); insert( new Note( \"unread\" ) );",
        "when $o : Order( shop > 0 ) then modify( $o ) { setShop( 0 ) }",
    ] {
        assert_eq!(refusal(rule), None, "{rule}");
    }
}

#[test]
fn the_others_are_refused_with_the_reason() {
    for (rule, reason) in [
        ("when Tick() then", "Tick has no field `id`"),
        ("when Stamped() then", "Stamped has no `@timestamp`"),
        ("when Limit() then", "it binds no event"),
        ("when Limit( $i : id ) not Order( id == $i ) then", "it binds no event"),
        ("when $o : Order() Ack( shop == $o.shop ) then", "this Ack can have another `id`"),
        ("when $o : Order() Ack( id == $o.shop ) then", "this Ack can have another `id`"),
        ("when $o : Order() Ack( id == $o.id || shop == 1 ) then", "this Ack can have another `id`"),
        ("when $o : Order() not ( Ack( id == $o.id ) or Flag() ) then", "this Flag can have another `id`"),
        ("when $o : Order() $a : Ack() not Flag( id == $o.id, id == $a.id ) then", "this Ack can have another `id`"),
        ("when accumulate( Order() over window:time( 1m ); $n : count(); $n > 2 ) then", "no event or group"),
        ("when groupby( Order( $s : shop ); $k : $s; $n : count(); $n > 2 ) then", "no event or group"),
        ("when Ack() groupby( Order( $i : id ); $k : $i; $n : count() ) then", "this Order can have another `id`"),
        ("when Order() over window:length( 3 ) then", "this window counts the events of all keys"),
        ("when Order() over distinct( shop ) then", "this window counts the events of all keys"),
        ("when $o : Order() not Ack( id == $o.id ) over window:time( 1m ) then", "this waits for its first window"),
        ("@once( $s ) when Order( $s : shop ) then", "the key of its `@once`"),
        ("@cooldown( 1m ) when Order() then", "the key of its `@cooldown`"),
        (
            "@once( $a, $b ) when Order( $a : id, $b : shop ) or Ack( $a : shop, $b : id ) then",
            "the key of its `@once`",
        ),
        ("when $o : Order( $n : seq( this ) ) then", "it reports a `seq`"),
        ("when Order( $s : shop ) then insert( new Flag( $s ) );", "the Flag that it inserts"),
        (
            "when Order( $i : id, $s : shop ) then long k = $i; if ( $s > 0 ) { k = $s; } insert( new Flag( k ) );",
            "the Flag",
        ),
        ("when $o : Order( id > 0 ) then modify( $o ) { setId( 0 ) }", "it changes an event's `id`"),
        ("when $o : Order() $l : Limit( id == $o.id ) then delete( $l );", "it changes the facts of Limit"),
        ("when Order( $i : id ) not Limit( id == $i ) then insert( new Limit( $i, 1 ) );", "it changes the facts"),
    ] {
        let found = refusal(rule).unwrap_or_default();
        assert!(found.starts_with(reason), "{rule}: {found}");
    }
}

#[test]
fn a_row_pattern_splits_if_it_is_partitioned_by_the_key() {
    let check = |partition: &str| {
        let sql = format!(
            "CREATE VIEW Pair AS SELECT * FROM Ack MATCH_RECOGNIZE ( PARTITION BY {partition} ORDER BY ts
             MEASURES MAX(B.ts) AS latest PATTERN (A B) DEFINE B AS B.ts > A.ts )"
        );
        let drl = format!("{TYPES} rule Paired when Pair() then end");
        Rules::builder().compile_files([("types.drl", drl), ("pair.sql", sql)]).unwrap().check_split("id")
    };
    check("shop, id").unwrap();
    assert!(check("shop").unwrap_err().to_string().contains("add `id` to `PARTITION BY`"));
}
