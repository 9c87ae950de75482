"""Rules that should cost about what a simpler one does: many for few, or another spelling.

DuckDB makes the events, one per millisecond, and counts the matches.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import hard
from databases import connect, scalar
from datasets import Dataset, cached
from generate import START_TS
from hard import rule
from harness import Answer, Settings, millions, print_table, progress, take_turns, times
from product import Store


@dataclass(frozen=True)
class Variant:
    rules: str
    count: str
    """SQL for the number of matches, over a view of each type."""
    against: str = ""
    """The variant whose time this one's is compared with."""
    types: tuple[str, ...] = ()
    """Those that it reads, if not all."""


@dataclass(frozen=True)
class Family:
    fields: str
    """Of each type, beside `ts`."""
    views: dict[str, str]
    """SQL for the events of each type, over the table `numbers` of `i` and `ts`."""
    variants: dict[str, Variant]
    fraction: int = 1
    """It has one in so many of the events that are asked for."""
    is_monitored: bool = False


def word(salt: str, number: int) -> str:
    return hashlib.md5(f"{salt}{number}".encode()).hexdigest()[:7]


def word_sql(salt: str, number: str) -> str:
    return f"md5('{salt}' || ({number})::VARCHAR)[:7]"


def text_rule(number: int, spell: Callable[[str, str, str], str]) -> str:
    """Two programs, two flags or a pattern, and a parent that is known to be harmless."""
    programs = [spell("image", "endsWith", f"/{word('tool', 2 * number + n)}") for n in (0, 1)]
    flags = [spell("command", "contains", f"-{word('flag', 2 * number + n)}") for n in (0, 1)]
    if number % 10 == 9:
        flags = [f'command matches "(?is).*{word("flag", 2 * number)} [0-9]+ .*"']
    tests = [" || ".join(programs)] * (number % 10 < 6) + [" || ".join(flags)]
    parent = spell("parent", "endsWith", f"/{word('shell', number % 8)}")
    return rule(f"text {number}", f"Process( {', '.join(tests)}, !( {parent} ) )")


def by_method(field: str, method: str, text: str) -> str:
    return f'{field}.toLowerCase().{method}( "{text}" )'


def by_pattern(field: str, method: str, text: str) -> str:
    return f'{field} matches "(?is).*{text}{".*" * (method == "contains")}"'


def text_variants() -> Iterator[tuple[str, Variant]]:
    for name, spell in [("methods", by_method), ("patterns", by_pattern)]:
        for size in (10, 1000):
            rules = "".join(text_rule(number, spell) for number in range(size))
            count = (
                f"SELECT count(*) FROM numbers WHERE draw(i, 2, 1000) < {size}"
                " AND draw(i, 1, 100) = 0 AND draw(i, 3, 8) != draw(i, 2, 1000) % 8"
            )
            against = f"10 text rules, as {name}" if size > 10 else ""
            yield f"{size:,} text rules, as {name}", Variant(rules, count, against)


NOISE = " || ' ' || ".join(word_sql("noise", f"draw(i, {salt}, 2000)") for salt in range(8, 16))
PROCESSES = f"""
    SELECT ts, image, '/bin/' || {word_sql("shell", "draw(i, 3, 8)")} AS parent,
           image || if(is_bad, ' -' || upper({word_sql("flag", "2 * r")}) || ' 12 ', ' ') || {NOISE}
               AS command
    FROM (SELECT *, draw(i, 1, 100) = 0 AS is_bad, draw(i, 2, 1000) AS r,
                 '/usr/Local/bin/' || if(is_bad OR draw(i, 4, 10) = 0, {word_sql("tool", "2 * r")},
                                         {word_sql("shell", "draw(i, 5, 8)")}) AS image
          FROM numbers)"""


def above_average(keys: str, argument: str, against: str = "`window`") -> Variant:
    return Variant(
        rule(
            "window",
            "Tick( $symbol : symbol, $venue : venue, $price : price ) over window:length( 1 )",
            f"accumulate( Tick( {keys}, $q : price ) over window:time( 60s );",
            f"            $avg : average( {argument} ); $price > $avg * 1.1 )",
        ),
        """SELECT count(*) FROM (
             SELECT price,
                    avg(price) OVER (PARTITION BY symbol ORDER BY ts RANGE 59999 PRECEDING) AS a
             FROM Tick) WHERE price > a * 1.1""",
        against,
    )


BUSY_SYMBOLS = Variant(
    rule(
        "busy",
        "groupby( Tick( $s : symbol ) over window:time( 60s );",
        "         $symbol : $s; $n : count(); $n > 670 )",
    ),
    # A group fires when a tick joins it, and when one leaves unless another joins at once.
    """SELECT count_if(joined > 670) + count_if(remaining > 670 AND replacing = 0) FROM (
         SELECT count(*) OVER (w RANGE 59999 PRECEDING) AS joined,
                count(*) OVER (w RANGE BETWEEN 1 FOLLOWING AND 60000 FOLLOWING) AS remaining,
                count(*) OVER (w RANGE BETWEEN 60000 FOLLOWING AND 60000 FOLLOWING) AS replacing
         FROM Tick WINDOW w AS (PARTITION BY symbol ORDER BY ts))""",
    "`window`",
)

HOPPING = Variant(
    rule(
        "hopping",
        "groupby( Tick( $s : symbol ) over window:hop( 60s, 1s );",
        "         $symbol : $s; $n : count(); $n > 640 )",
    ),
    # Each second is a pane, and the last tick is in 59 more windows.
    """SELECT count(*) FROM (
         SELECT pane, sum(n) OVER (PARTITION BY symbol ORDER BY pane RANGE 59 PRECEDING) AS n
         FROM (SELECT unnest(range(min(ts) // 1000, max(ts) // 1000 + 60)) AS pane FROM Tick)
         CROSS JOIN (SELECT DISTINCT symbol FROM Tick)
         LEFT JOIN (SELECT symbol, ts // 1000 AS pane, count(*) AS n FROM Tick GROUP BY ALL)
         USING (pane, symbol))
       WHERE n > 640""",
    "`window`",
)

SESSIONS = Variant(
    rule(
        "session",
        "groupby( Tick( $s : symbol, $t : ts ) over window:session( 400ms );",
        "         $symbol : $s; $start : min( $t ), $end : max( $t ), $n : count() )",
    ),
    # A tick ends a session unless the next of its symbol comes within the gap.
    """SELECT count(*) FROM (
         SELECT ts, lead(ts) OVER (PARTITION BY symbol ORDER BY ts) AS next FROM Tick)
       WHERE next IS NULL OR next >= ts + 400""",
    "`window`",
)

MANY_JOINS = hard.WORKLOADS["manyjoins"]
ONE_JOIN = rule(
    "all",
    "$a : A( value % 5 == 0, $key : key, $value : value )",
    "B( key == $key, this after[0s,20s] $a, 5 * value > $value, ts - $a.ts <= 20 * $value + 100 )",
)


def filters(prefix: str, count: int, against: str = "") -> Variant:
    types = tuple(f"{prefix}{number}" for number in range(count))
    rules = "".join(rule(f"of {name}", f"{name}( value < 10 )") for name in types)
    return Variant(
        rules, "SELECT count(*) FROM numbers WHERE draw(i, 1, 1000) < 10", against, types
    )


FAMILIES = {
    "textrules": Family(
        "image : String  parent : String  command : String",
        {"Process": PROCESSES},
        dict(text_variants()),
        fraction=5,
        is_monitored=True,
    ),
    "aggregates": Family(
        "symbol : String  venue : long  price : double",
        {
            "Tick": """SELECT ts, 'S' || s AS symbol, s % 7 AS venue,
                              if(draw(i, 2, 150) = 0, 120, 95) + draw(i, 3, 1000) / 100 AS price
                       FROM (SELECT *, draw(i, 1, 100) AS s FROM numbers)"""
        },
        {
            "`window`": above_average("symbol == $symbol", "$q", against=""),
            "`window` with two keys": above_average("symbol == $symbol, venue == $venue", "$q"),
            "`window` with a computed argument": above_average("symbol == $symbol", "$q * 1.0"),
            "A `groupby` count": BUSY_SYMBOLS,
            "`hopping`": HOPPING,
            "`session`": SESSIONS,
        },
    ),
    "likejoins": Family(
        "key : long  value : long",
        {
            name: "SELECT ts, draw(i, 1, 10000) AS key, draw(i, 2, 1000) AS value FROM numbers"
            f" WHERE draw(i, 0, 2) = {side}"
            for side, name in enumerate("AB")
        },
        {
            "One join": Variant(ONE_JOIN, MANY_JOINS.count),
            "200 like joins": Variant(MANY_JOINS.rules, MANY_JOINS.count, "One join"),
        },
    ),
    "manytypes": Family(
        "value : long",
        {
            f"{prefix}{n}": f"SELECT {START_TS} + i AS ts, draw(i, 1, 1000) AS value"
            f" FROM range({n}, {{n}}, {count}) AS own (i)"
            for prefix, count in [("Few", 2), ("Many", 200)]
            for n in range(count)
        },
        {"2 types": filters("Few", 2), "200 types": filters("Many", 200, "2 types")},
        is_monitored=True,
    ),
}
NAMES = list(FAMILIES)


def write(family: Family, events: int, folder: Path) -> None:
    with connect() as database:
        database.execute(f"""
            CREATE MACRO draw(i, salt, m) AS (hash(hash(i * 16 + salt)) % m)::BIGINT;
            CREATE VIEW numbers AS SELECT i, {START_TS} + i AS ts FROM range({events}) AS n (i);""")
        for name, view in family.views.items():
            file = str(folder / f"{name}.csv").replace("'", "''")
            database.execute(f"CREATE VIEW {name} AS {view.replace('{n}', str(events))}")
            database.execute(f"COPY (FROM {name} ORDER BY ts) TO '{file}' (FORMAT csv)")
        for number, variant in enumerate(family.variants.values()):
            types = (
                f"declare {name} @role( event ) @timestamp( ts )  ts : long  {family.fields} end\n"
                for name in variant.types or family.views
            )
            (folder / f"{number}.drl").write_text("".join(types) + variant.rules)
            (folder / f"{number}.count").write_text(str(scalar(database, variant.count)))


def files(settings: Settings, name: str, events: int) -> Path:
    """The folder with a family's events, and each variant's rules and count by its number."""
    family = FAMILIES[name]
    version = hashlib.sha256(repr(family).encode()).hexdigest()[:6]
    return cached(
        settings.data / f"{name}-{events}-{version}", lambda into: write(family, events, into)
    )


def race(settings: Settings, name: str) -> list[list[str]]:
    family = FAMILIES[name]
    events = max(settings.events // family.fraction, 1)
    folder = files(settings, name, events)
    progress(f"{name}: {events:,} events")
    contenders = {}
    with ExitStack() as stack:
        for number, (label, variant) in enumerate(family.variants.items()):
            inputs = {kind: folder / f"{kind}.csv" for kind in variant.types or family.views}
            dataset = Dataset(f"{name}{number}", events, folder / f"{number}.drl", inputs)
            matches = int((folder / f"{number}.count").read_text())
            store = stack.enter_context(Store(settings, dataset))
            store.ingest()
            contenders[f"replay {label}"] = store.replaying(matches)
            if family.is_monitored:
                live = stack.enter_context(Store(settings, dataset, "monitor"))
                contenders[f"monitor {label}"] = live.monitoring(Answer(matches, 0))
        rates = take_turns(contenders, settings.rounds)

    def cells(how: str, label: str) -> list[str]:
        rate = rates.get(f"{how} {label}")
        base = rates.get(f"{how} {family.variants[label].against}")
        return [millions(rate) if rate else "", times(base / rate) if base and rate else ""]

    return [[it, *cells("replay", it), *cells("monitor", it)] for it in family.variants]


def measure(settings: Settings) -> None:
    print_table(
        f"Variants at {settings.events:,} events, and a fifth of that for text, in million events a"
        " second. Cost is the time against that of the simplest of each kind:",
        ["Rules", "Replay, one thread", "Cost", "Durable monitor", "Cost"],
        [row for name in settings.choose(NAMES) for row in race(settings, name)],
    )
