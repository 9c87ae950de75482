"""The families of rules that use the usual Java, `function`, `extends` and calls of queries."""

from __future__ import annotations

from dataclasses import replace

from case import Case
from draft import COMPARISONS, Draft, pattern, rule

BINDS = "$a : A( $v : v, $x : x, $s : s, $i : i )"


def say(text: str) -> str:
    return f'System.out.println( "" + {text} );'


def library(d: Draft) -> Case:
    """Nothing here throws, as a null would make it."""
    d.dates = True
    now, later = (
        "$a.getTs().toInstant()",
        f"$a.getTs().toInstant().plusMillis( $i * {d.number(1, 90_000)} )",
    )
    unit = d.pick("Millis", "Seconds", "Minutes")
    whole = d.pick("%d", "%5d", "%-5d|", "%05d", "%,d", "%+d", "%+08d", "%,012d")
    real = d.pick("%f", "%.1f", "%8.2f", "%-8.2f|", "%08.1f", "%,.2f", "%+.0f")
    other = d.pick("null", "$s", '"bee"')
    value = d.pick(
        f"( $i / {d.pick(2, 3, -2)} )",
        f"( ( $v * 7 + $i ) / {d.number(1, 5)} * 2 )",
        "( $v / 2 + $x / 2 )",
        f'String.format( "{whole}", $i * {d.pick(1, 1234, 999_999)} )',
        f'String.format( "{real}", $i * $x * {d.pick(1, 1234)} + 0.3 )',
        f'String.format( "{d.pick("%6s|", "%-6s|", "%S", "%2$d %1$s")} %2$x", $s, $v * 37 )',
        f"Objects.equals( $s, {other} )",
        f"Objects.{d.pick('isNull', 'nonNull', 'toString')}( $s )",
        f'Objects.{d.pick("toString", "requireNonNullElse")}( $s, "none" )',
        f"{d.pick('Long', 'Double')}.{d.pick('compare', 'min', 'max', 'sum')}( $v, $i )",
        f"Math.{d.pick('addExact', 'subtractExact', 'multiplyExact')}( $v, 3L )",
        f"( Integer.signum( $i ) + {d.pick('Short', 'Byte')}.{d.pick('MIN', 'MAX')}_VALUE )",
        f"TimeUnit.{d.pick('SECONDS', 'HOURS')}.to{unit}( $i * 50 )",
        f"Duration.between( {now}, {later} ).to{unit}()",
        f"ChronoUnit.{unit.upper()}.between( {now}, {later} )",
        f"{later}.{d.pick('isBefore', 'isAfter')}( {now} )",
        f"{later}.{d.pick('getEpochSecond', 'toEpochMilli')}()",
        "drools.getWorkingMemory().getSessionClock().getCurrentTime()",
    )
    return d.finish(rule("say", BINDS, then=say(value)))


def functions(d: Draft) -> Case:
    def test() -> str:
        return f"{d.pick('p', 'q', 'r', 'p / 2', 'r % 3')} {d.pick(*COMPARISONS)} {d.number(0, 6)}"

    def block(depth: int) -> str:
        steps = [
            d.pick(
                f"r {d.pick('=', '+=', '-=', '*=')} {d.pick('p', '2', 'p / 3', 'r + 1')};",
                f"p = {test()} ? p + 1 : r;",
                f"if ( {test()} ) {{ return r * 2 + p; }}",
                f"if ( {test()} ) {{ {block(depth - 1)} }}" if depth else "r++;",
                f"if ( {test()} ) {{ {block(depth - 1)} }} else {{ {block(0)} }}"
                if depth
                else "r--;",
                f"if ( {test()} ) {{ r += 3; }} else {{ return -p; }}",
            )
            for _ in range(d.number(1, 2))
        ]
        return " ".join(steps)

    body = f"long r = 1; {block(2)} {block(0)} return r;"
    score = f"function long score( long p, double q ) {{ {body} }}\n"
    tell = f"function void tell( long p ) {{ if ( p > 2 ) {{ p /= 2; }} {say('p')} }}\n"
    constraint = d.pick("score( v, x ) > 1", "eval( score( v, x ) != 2 )", "v > 1")
    action = d.pick(say("score( $v, $x )"), "tell( score( $v, $x ) );")
    return d.finish(score, tell, rule("scored", f"A( $v : v, $x : x, {constraint} )", then=action))


def enums(d: Draft) -> Case:
    grade = 'declare enum Grade\n POOR( "p", 1 ), FINE( "f", 5 );\n'
    grade += " mark : String\n least : int\nend\n"
    value = "( $v > 4 ? Grade.FINE : Grade.POOR )"
    action = say(f"{value}.{d.pick('getMark', 'getLeast')}()")
    own = f"v {d.pick(*COMPARISONS)} Grade.{d.pick('POOR', 'FINE')}.getLeast()"
    return d.finish(grade, rule("graded", f"A( $v : v, {own} )", then=action))


def loops(d: Draft) -> Case:
    """A list is built only while nothing leaves it, where Drools could change its order."""
    d.ties = False
    if d.chance(0.4):
        action = (
            "long t = 0; for ( Object o : $tags ) { t += ( (String) o ).length(); "
            + say("t")
            + " }"
        )
        return d.finish(rule("tagged", "A( $tags : tags )", then=action))
    collected = f"$all : List( size >= {d.number(2, 4)} ) from collect( {pattern('A', d.own())} )"
    sweep = rule(
        "sweep",
        collected,
        then="for ( Object o : new java.util.ArrayList( $all ) ) { delete( o ); }",
    )
    watch = rule(
        "watch",
        "B( $k : k )" + " over window:length( 1 )",
        "exists A( k == $k )",
        attribute="salience -1",
    )
    return d.finish(sweep, watch)


def entry_points(d: Draft) -> Case:
    name = d.pick("e", "f")
    make = f'drools.getEntryPoint( "{name}" ).insert( new Derived( $a.getK(), $a.getV() ) );'
    readers = [
        rule(f"read {stream}", f'Derived( $v : v, v > 2 ) from entry-point "{stream}"')
        for stream in "ef"
    ]
    case = d.finish(
        rule("make", f"$a : {pattern('A', d.own())}", then=make),
        *readers,
        rule("plain", "Derived( $v : v )"),
    )
    return replace(case, rows=[row | {"@stream": "DEFAULT"} for row in case.rows])


def extensions(d: Draft) -> Case:
    if d.chance(0.4):
        base = rule("base", f"$a : {pattern('A', d.own())}")
        more = rule("more", f"$b : {pattern('B', d.join('$a'))}", attribute='extends "base"')
        return d.finish(base, more)
    conditions = d.pick(
        [pattern("A", d.own(), "$v : v")],
        ["B( $k : k )", "A( k == $k, $v : v )"],
        [
            "$b : B()",
            f"{d.pick('not', 'exists')} A( k == $b.k, {d.within('before', '$b', least=1)} )",
        ],
        [f"accumulate( A( $v : v ){d.time_window()}; $sum : sum( $v ); $sum > 0 )"],
    )
    d.ties = False
    child = "declare Child extends A\n @role( event ) @expires( 1h )\n extra : long\nend\n"
    case = d.finish(
        child,
        rule("own", "Child( $id : id )"),
        rule("family", *conditions),
        rule("parent", "A( id < 0 )"),
    )
    return replace(
        case,
        rows=[
            row | {"@type": "Child"} if row["@type"] == "A" and d.chance(0.5) else row
            for row in case.rows
        ],
    )


def query_calls(d: Draft) -> Case:
    found = pattern("B", "k == key", d.own(), "found := v")
    query = f"query near( long key, long found )\n    {found}\nend\n"
    call = d.pick(
        "near( $k, $found; )", "near( $k, $v; )", "exists near( $k, $v; )", "not near( $k, $v; )"
    )
    return d.finish(query, rule("asked", "A( $k : k, $v : v )", call))
