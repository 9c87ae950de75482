"""Workloads that hurt a careless engine. DuckDB makes their events and counts their matches.

All have one event per millisecond, so every tenfold size has the same rate and the same windows.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from databases import connect, scalar
from datasets import Dataset, cached
from generate import START_TS
from harness import Settings

MINUTE = 60_000

DECLARATION = """declare {name}
    @role( event ) @timestamp( ts ) {duration}
    ts : long
    key : {key_type}
    value : long
end
"""


@dataclass(frozen=True)
class Hard:
    rules: str
    count: str
    """SQL for the number of matches, over the tables A and B. `{n}` is the number of events."""
    key: str = "draw(i, 1, 10000)"
    """SQL for a field of event `i`. `draw(i, salt, m)` is a random number below m."""
    value: str = "draw(i, 2, 1000)"
    key_type: str = "long"
    duration: str = ""
    order: str = "ts"
    extension: str = "csv"


def rule(name: str, *conditions: str, then: str = "") -> str:
    return "\n".join([f'rule "{name}"', "when", *conditions, "then", then, "end", ""])


def follows(name: str, least: int, most: int, a: str = "", b: str = "") -> str:
    return rule(
        name,
        f"$a : A( {a}$key : key )",
        f"B( {b}key == $key, this after[{least}ms,{most}ms] $a )",
    )


def pairs(least: int, most: int, a: str = "A") -> str:
    """Each A with the Bs that follow it. Joining on buckets of time keeps the work linear."""
    width = most - least + 1
    return f"""
        (SELECT *, unnest([(ts + {least}) // {width}, (ts + {least}) // {width} + 1]) AS bucket
         FROM {a}) AS a
        JOIN B AS b ON b.key = a.key AND b.ts // {width} = a.bucket
         AND b.ts - a.ts BETWEEN {least} AND {most}"""


def plain_join(name: str, most: int, **data: str) -> Hard:
    return Hard(follows(name, 0, most), f"SELECT count(*) FROM {pairs(0, most)}", **data)


WORKLOADS = {
    # Half of the events have one key, and 10 s of them lie between an event and its partners.
    "hotkey": Hard(
        follows("hotkey", 10_000, 10_005),
        f"SELECT count(*) FROM {pairs(10_000, 10_005)}",
        key="if(draw(i, 3, 2) = 0, 0, draw(i, 1, 10000))",
    ),
    # Nothing can be forgotten, so the state grows to a million keys and beyond the caches.
    "millionkeys": Hard(
        rule("millionkeys", "$a : A( $key : key )", "not B( key == $key, this before $a )"),
        "SELECT count(*) FROM A ANTI JOIN B ON B.key = A.key AND B.ts < A.ts",
        key="draw(i, 1, 1000000)",
    ),
    # Keys of 32 characters, which come and go.
    "stringkeys": plain_join(
        "stringkeys",
        30_000,
        key="md5(((i + draw(i, 1, 20000)) // 2)::VARCHAR)",
        key_type="String",
    ),
    # Each A has its own range, of about 5,000 members.
    "rangecount": Hard(
        rule(
            "rangecount",
            "$a : A()",
            "accumulate( B( this before[1ms,10s] $a ); $n : count(); $n > 5100 )",
        ),
        """SELECT count(*) FROM (
             SELECT is_a, count_if(NOT is_a) OVER (ORDER BY ts RANGE 10000 PRECEDING) AS n
             FROM events) WHERE is_a AND n > 5100""",
    ),
    # The extremes of 30,000 members, asked for by each B.
    "minmax": Hard(
        rule(
            "minmax",
            "$b : B( $value : value )",
            "accumulate( A( $v : value, this before[1ms,60s] $b );",
            "            $low : min( $v ), $high : max( $v ); $value < $low || $value > $high )",
        ),
        """SELECT count(*) FROM (
             SELECT is_a, value, min(if(is_a, value, NULL)) OVER minute AS low,
                                 max(if(is_a, value, NULL)) OVER minute AS high
             FROM events WINDOW minute AS (ORDER BY ts RANGE 60000 PRECEDING))
           WHERE NOT is_a AND (value < low OR value > high)""",
        value="draw(i, 2, 1000000000)",
    ),
    # The same as a window, which changes with each A that comes or goes.
    "minmaxwindow": Hard(
        rule(
            "minmaxwindow",
            "accumulate( A( $v : value ) over window:length( 30000 );",
            "            $low : min( $v ), $high : max( $v ); $high - $low > 999900000 )",
        ),
        """SELECT count(*) FROM (
             SELECT max(value) OVER last - min(value) OVER last AS spread
             FROM A WINDOW last AS (ORDER BY ts ROWS 29999 PRECEDING))
           WHERE spread > 999900000""",
        value="draw(i, 2, 1000000000)",
    ),
    # Rule r takes the As of value 5r, and the Bs above r within its own time.
    "manyjoins": Hard(
        "".join(
            follows(f"join {r}", 0, 100 * (r + 1), a=f"value == {5 * r}, ", b=f"value > {r}, ")
            for r in range(200)
        ),
        f"""SELECT count(*) FROM {pairs(0, 20_000, "(FROM A WHERE value % 5 = 0)")}
            WHERE b.value > a.value // 5 AND b.ts - a.ts <= 100 * (a.value // 5 + 1)""",
    ),
    "shuffled": plain_join("shuffled", 1_000, order="hash(ts)"),
    # Ten intervals last half of the log; the others last under a second.
    "longintervals": Hard(
        rule("longintervals", "$a : A( $key : key )", "B( key == $key, this during $a )"),
        f"""SELECT (SELECT count(*) FROM {pairs(1, 1_000, "(FROM A WHERE value < 1000)")}
                    WHERE b.ts + b.value < a.ts + a.value)
                 + (SELECT count(*) FROM A JOIN B USING (key)
                    WHERE A.value >= 1000 AND B.ts > A.ts AND B.ts + B.value < A.ts + A.value)""",
        value="if(i % ({n} // 10) = 0, {n} // 2, draw(i, 2, 1000))",
        duration="@duration( value )",
    ),
    "everyevent": Hard(
        rule("a", "$a : A()") + rule("b", "$b : B()"),
        "SELECT count(*) FROM events",
    ),
    # Each A passes through three derived events, the last of which joins the Bs.
    "chain": Hard(
        "".join(f"declare D{i} @role( event ) key : long end\n" for i in (1, 2, 3))
        + "".join(
            rule(f"to D{i}", f"{source}( $key : key )", then=f"insert( new D{i}( $key ) );")
            for i, source in enumerate(["A", "D1", "D2"], 1)
        )
        + rule("end", "$d : D3( $key : key )", "B( key == $key, this after[0s,1s] $d )"),
        f"SELECT 3 * (SELECT count(*) FROM A) + count(*) FROM {pairs(0, 1_000)}",
    ),
    "jsonlines": plain_join("jsonlines", 1_000, extension="jsonl"),
}
NAMES = list(WORKLOADS)

# For reading a range: a filter means the same in a query and in a replay.
WORKLOADS["minute"] = Hard(
    rule("minute", "A( value < 10, $key : key )"),
    f"SELECT count(*) FROM A WHERE value < 10 AND ts - {START_TS} - {{n}} // 2"
    f" BETWEEN 0 AND {MINUTE - 1}",
)


def write(workload: Hard, events: int, folder: Path) -> None:
    def sized(sql: str) -> str:
        return sql.replace("{n}", str(events))

    with connect() as database:
        database.execute(
            sized(f"""
            CREATE MACRO draw(i, salt, m) AS (hash(hash(i * 4 + salt)) % m)::BIGINT;
            CREATE VIEW events AS
              SELECT {START_TS} + i AS ts, {workload.key} AS key, {workload.value} AS value,
                     draw(i, 0, 2) = 0 OR i % ({events} // 10) = 0 AS is_a
              FROM range({events}) AS numbers (i);
            CREATE VIEW A AS SELECT ts, key, value FROM events WHERE is_a;
            CREATE VIEW B AS SELECT ts, key, value FROM events WHERE NOT is_a;""")
        )
        form = "json" if workload.extension == "jsonl" else "csv"
        for kind in "AB":
            file = str(folder / f"{kind}.{workload.extension}").replace("'", "''")
            database.execute(
                f"COPY (FROM {kind} ORDER BY {workload.order}) TO '{file}' (FORMAT {form})"
            )
        (folder / "count").write_text(str(scalar(database, sized(workload.count))))
    types = (
        DECLARATION.format(name=kind, duration=workload.duration, key_type=workload.key_type)
        for kind in "AB"
    )
    (folder / "rules.drl").write_text("".join(types) + workload.rules)


def load(settings: Settings, name: str, events: int) -> tuple[Dataset, int]:
    """A workload's files, and how many matches it has."""
    workload = WORKLOADS[name]
    version = hashlib.sha256(repr(workload).encode()).hexdigest()[:6]
    folder = cached(
        settings.data / f"{name}-{events}-{version}", lambda into: write(workload, events, into)
    )
    inputs = {kind: folder / f"{kind}.{workload.extension}" for kind in "AB"}
    return Dataset(name, events, folder / "rules.drl", inputs), int((folder / "count").read_text())
