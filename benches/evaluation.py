"""The seven workloads on whilst and its peers: replay, two threads, and a durable monitor."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import chart
import datasets
from databases import DuckQuery
from harness import Settings, expect, millions, print_table, progress, take_turns, times
from jvm import JavaPeer
from product import Store

MEASURES = ["replay", "threads", "monitor"]
PEERS = {"duckdb": "DuckDB", "drools": "Drools", "esper": "Esper"}
MONITORED = ["correlate", "timeout", "sequence"]


@dataclass(frozen=True)
class Result:
    matches: int
    rates: dict[str, float]


def race(settings: Settings, name: str, measures: Sequence[str]) -> Result:
    """All of one workload's contenders run in one sitting, so that any two can be compared."""
    dataset = datasets.load(settings, name, settings.events)
    progress(f"{name}: {dataset.events:,} events")
    with ExitStack() as stack:
        store = stack.enter_context(Store(settings, dataset))
        store.ingest()
        answer = store.answer(dataset.events)
        if dataset.events == datasets.KNOWN_SIZE:
            expect(f"{name}: whilst's count", answer.count, datasets.KNOWN_COUNTS[name])

        contenders = {"whilst": store.replaying(answer.count)}
        if "threads" in measures:
            contenders["threads"] = store.replaying(answer.count, threads=2)
            contenders["twice"] = store.replaying_twice(answer.count)
        if "monitor" in measures and name in settings.choose(datasets.NAMES, MONITORED):
            live = stack.enter_context(Store(settings, dataset, "monitor"))
            contenders["monitor"] = live.monitoring(answer)
        if "replay" in measures and "duckdb" in settings.peers:
            duck = stack.enter_context(closing(DuckQuery(dataset)))
            expect(f"{name}: whilst against DuckDB", answer, duck.answer())
            contenders["duckdb"] = duck.counting(answer.count)
        for engine in ("drools", "esper"):
            compared = "replay" in measures or (engine == "drools" and "monitor" in contenders)
            if compared and engine in settings.peers:
                peer = stack.enter_context(closing(JavaPeer(settings, engine, dataset)))
                contenders[engine] = peer.matching(store.answer(peer.events))
        return Result(answer.count, take_turns(contenders, settings.rounds))


def print_replay(settings: Settings, results: dict[str, Result]) -> None:
    peers = [peer for peer in PEERS if peer in settings.peers]

    def ratios(names: Sequence[str]) -> list[str]:
        rates = [results[name].rates for name in names]
        return [times(statistics.geometric_mean(r["whilst"] / r[p] for r in rates)) for p in peers]

    rows = [
        [name, f"{result.matches:,}"]
        + [millions(result.rates[engine]) for engine in ["whilst", *peers]]
        + ratios([name])
        for name, result in results.items()
    ]
    for label, names in [
        ("all seven", datasets.NAMES),
        ("correlate to overlap", datasets.TEMPORAL),
    ]:
        if peers and all(name in results for name in names):
            rows.append([f"geometric mean, {label}", *[""] * (len(peers) + 2), *ratios(names)])
    print_table(
        f"Replay of {settings.events:,} events on one thread, in million events a second:",
        ["Workload", "Matches", "whilst"]
        + [PEERS[peer] for peer in peers]
        + [f"whilst ÷ {PEERS[peer]}" for peer in peers],
        rows,
    )


def draw_replay(path: Path, results: dict[str, Result]) -> None:
    labels = {**PEERS, "whilst": "whilst"}
    rates = {
        name: {labels[engine]: result.rates[engine] for engine in labels if engine in result.rates}
        for name, result in results.items()
    }
    path.write_text(chart.draw(rates))


def print_threads(results: dict[str, Result]) -> None:
    print_table(
        "Replay on two threads, in million events a second, beside two separate one-thread replays"
        " at once:",
        ["Workload", "One thread", "Two threads", "Ratio", "Two replays", "Ratio"],
        [
            [name, millions(rates["whilst"])]
            + [
                cell
                for rate in (rates["threads"], rates["twice"])
                for cell in (millions(rate), times(rate / rates["whilst"]))
            ]
            for name, result in results.items()
            if "threads" in (rates := result.rates)
        ],
    )


def print_monitors(settings: Settings, results: dict[str, Result]) -> None:
    rates = {name: result.rates for name, result in results.items() if "monitor" in result.rates}
    header = ["Workload", "whilst monitor"]
    rows = [[name, millions(rate["monitor"])] for name, rate in rates.items()]
    if "drools" in settings.peers:
        header += ["Drools in memory", "Ratio"]
        for row, rate in zip(rows, rates.values(), strict=True):
            row += [millions(rate["drools"]), times(rate["monitor"] / rate["drools"])]
    caption = "A durable monitor, from CSV files to stored matches, in million events a second:"
    print_table(caption, header, rows)


def measure(settings: Settings, measures: Sequence[str]) -> None:
    usual = MONITORED if list(measures) == ["monitor"] else datasets.NAMES
    names = settings.choose(datasets.NAMES, usual)
    results = {name: race(settings, name, measures) for name in names}
    if "replay" in measures:
        print_replay(settings, results)
        if settings.chart and results:
            draw_replay(settings.chart, results)
    print_threads(results)
    print_monitors(settings, results)
