"""Row patterns, beside Esper's `match_recognize` and beside a keyed join of as many rows."""

from __future__ import annotations

import itertools
import json
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import datasets
from datasets import SEED, Dataset, cached
from generate import START_TS, Uniform, between, money
from harness import Answer, Settings, figure, millions, print_table, progress, take_turns, times
from jvm import JavaPeer
from product import Store, instant

MILLIS_PER_ROW = 10


def prices(uniform: Uniform) -> Iterator[str]:
    cents = [10_000] * 1000
    while True:
        symbol = between(uniform, 0, len(cents))
        cents[symbol] += between(uniform, -10, 11)
        yield f"S{symbol},{money(cents[symbol])}"


def logins(uniform: Uniform) -> Iterator[str]:
    while True:
        yield f"u{between(uniform, 0, 10_000)},{'true' if uniform() < 0.6 else 'false'}"


def steps(uniform: Uniform) -> Iterator[str]:
    names = ["view"] * 10 + ["search"] * 7 + ["cart"] * 2 + ["buy"]
    while True:
        yield f"u{between(uniform, 0, 10_000)},{names[between(uniform, 0, len(names))]}"


def zeros(_: Uniform) -> Iterator[str]:
    return itertools.repeat("0")


@dataclass(frozen=True)
class Workload:
    kind: str
    fields: dict[str, str]
    """With their types, beside `ts`."""
    cells: Callable[[Uniform], Iterator[str]]
    timestamps: tuple[str, ...] = ()
    """The measures that go into the checksum."""
    is_stuck: bool = False
    """Every row starts a match and none ends one, which is quadratic if starts are kept apart."""


WORKLOADS = {
    "vshape": Workload("Quote", {"symbol": "String", "price": "double"}, prices, ("ended",)),
    "logins": Workload("Login", {"who": "String", "ok": "boolean"}, logins, ("began", "entered")),
    "funnel": Workload("Visit", {"who": "String", "step": "String"}, steps, ("viewed", "bought")),
    "stuck": Workload("Sample", {"x": "long"}, zeros, is_stuck=True),
    "stuck-within": Workload("Sample", {"x": "long"}, zeros, is_stuck=True),
}
NAMES = list(WORKLOADS)
STUCK_ESPER_ROWS = 3_000


def load(settings: Settings, name: str, rows: int) -> Dataset:
    workload = WORKLOADS[name]

    def write(folder: Path) -> None:
        cells = workload.cells(random.Random(SEED).random)
        stamps = range(START_TS, START_TS + rows * MILLIS_PER_ROW, MILLIS_PER_ROW)
        with (folder / "rows.csv").open("w") as out:
            out.write(",".join(["ts", *workload.fields]) + "\n")
            out.writelines(f"{ts},{row}\n" for ts, row in zip(stamps, cells, strict=False))

    folder = cached(settings.data / f"{workload.kind.lower()}s-{rows}", write)
    rules = settings.scratch / name
    rules.mkdir(exist_ok=True)
    fields = "".join(f"{field} : {kind}  " for field, kind in workload.fields.items())
    declaration = f"declare {workload.kind} @role( event ) @timestamp( ts ) ts : long  {fields}end"
    (rules / "types.drl").write_text(declaration)
    (rules / f"{name}.sql").write_text(datasets.source(name, "sql").read_text())
    return Dataset(name, rows, rules, {workload.kind: folder / "rows.csv"}, MILLIS_PER_ROW)


def answer(store: Store, rows: int) -> Answer:
    """The matches that the first rows make final."""
    lines = store.run("replay", "--to", instant(rows * MILLIS_PER_ROW)).stdout.splitlines()
    matches, names = [json.loads(it)["bindings"] for it in lines], WORKLOADS[store.dataset.name]
    return Answer(
        len(matches), sum(it[name] for it in matches for name in names.timestamps) % 2**64
    )


def race(settings: Settings, name: str, join: Store, joined: int) -> list[str]:
    """`join` has `joined` matches. It takes its turns too, so that the ratio is of one sitting."""
    rows, is_stuck = settings.events, WORKLOADS[name].is_stuck
    progress(f"{name}: {rows:,} rows")
    with ExitStack() as stack:
        contenders, counts = {"join": join.replaying(joined)}, {}
        for label, size in [("smaller", max(rows // 10, 1))] * is_stuck + [("whilst", rows)]:
            store = stack.enter_context(Store(settings, load(settings, name, size), label))
            store.ingest()
            counts[label] = int(store.run("replay", "--drain", "--count").stdout)
            contenders[label] = store.replaying(counts[label])
        if "esper" in settings.peers:
            most = STUCK_ESPER_ROWS if is_stuck else None
            peer = stack.enter_context(closing(JavaPeer(settings, "esper", store.dataset, most)))
            contenders["esper"] = peer.matching(answer(store, peer.events))
        rates = take_turns(contenders, settings.rounds)
    own = rates["whilst"]
    cells = [name, f"{counts['whilst']:,}", millions(own), times(rates["join"] / own)]
    cells.append(figure(rates["smaller"] / own) if is_stuck else "")
    return cells + (
        [millions(rates["esper"]), times(own / rates["esper"])] if "esper" in rates else []
    )


def measure(settings: Settings) -> None:
    if not (names := settings.choose(NAMES)):
        return
    with Store(settings, datasets.load(settings, "correlate", settings.events)) as join:
        join.ingest()
        joined = join.answer(settings.events).count
        rows = [race(settings, name, join, joined) for name in names]
    print_table(
        f"Row patterns over {settings.events:,} rows on one thread, in million rows a second. Cost"
        " is the time against that of `correlate`, and growth is from a tenth of the rows:",
        ["Workload", "Matches", "whilst", "Cost", "Growth"]
        + ["Esper", "whilst ÷ Esper"] * ("esper" in settings.peers),
        rows,
    )
