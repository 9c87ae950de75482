"""Durable ingest by format and beside DuckDB and SQLite, size on disk, and one event's delay."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import datasets
from databases import as_parquet, duckdb_ingest, sqlite_ingest
from harness import (
    Contender,
    Settings,
    expect,
    figure,
    millions,
    print_table,
    progress,
    take_turns,
    times,
)
from product import Store, cargo_bench

PEERS = {"duckdb": ("DuckDB", duckdb_ingest), "sqlite": ("SQLite", sqlite_ingest)}


def ingest(settings: Settings) -> None:
    peers = [peer for peer in PEERS if peer in settings.peers]
    speeds: list[list[str]] = []
    sizes: list[list[str]] = []
    for name in settings.choose(datasets.NAMES, ["filter", "correlate", "overlap"]):
        dataset = datasets.load(settings, name, settings.events)
        progress(f"{name}: ingest of {dataset.events:,} events")
        with Store(settings, dataset) as store:
            contenders = {"whilst": Contender(dataset.events, store.ingest)}
            for peer in peers:
                most = settings.slow_events if peer == "sqlite" else settings.events
                theirs = datasets.load(settings, name, min(most, settings.events))
                load = partial(PEERS[peer][1], theirs, settings.scratch / peer)
                contenders[peer] = Contender(theirs.events, load)
            rates = take_turns(contenders, settings.rounds)
            expect(f"{name}: events stored", store.stored_events(), dataset.events)
            each = {"whilst": store.bytes() / dataset.events}
        for peer in peers:
            each[peer] = (settings.scratch / peer).stat().st_size / contenders[peer].events
        for rows, values, spell in [(speeds, rates, millions), (sizes, each, figure)]:
            ratios = [times(values["whilst"] / values[peer]) for peer in peers]
            rows.append([name, *map(spell, values.values()), *ratios])

    labels = [PEERS[peer][0] for peer in peers]
    header = ["Workload", "whilst", *labels, *(f"whilst ÷ {label}" for label in labels)]
    caption = f"Durable ingest of {settings.events:,} events from CSV, in million events a second:"
    print_table(caption, header, speeds)
    print_table("Bytes on disk for each event:", header, sizes)


def readers(settings: Settings) -> None:
    """The same events from CSV, from Parquet, and from CSV by another binary."""
    rows: list[list[str]] = []
    for name in settings.choose(datasets.NAMES, ["filter", "correlate", "overlap"]):
        dataset = datasets.load(settings, name, settings.events)
        stores = {
            "csv": Store(settings, dataset, "csv"),
            "parquet": Store(settings, as_parquet(dataset), "parquet"),
        }
        if settings.baseline:
            stores["old"] = Store(replace(settings, whilst=settings.baseline), dataset, "old")
        progress(f"{name}: ingest of {dataset.events:,} events by each reader")
        with ExitStack() as stack:
            loads = {key: stack.enter_context(store).ingest for key, store in stores.items()}
            contenders = {key: Contender(dataset.events, load) for key, load in loads.items()}
            rates = take_turns(contenders, settings.rounds)
            for key, store in stores.items():
                expect(f"{name}: events stored ({key})", store.stored_events(), dataset.events)
            answers = [stores[key].answer(dataset.events) for key in ("parquet", "csv")]
            expect(f"{name}: matches from Parquet", *answers)
        row = [name, millions(rates["csv"]), millions(rates["parquet"])]
        row.append(times(rates["parquet"] / rates["csv"]))
        if settings.baseline:
            row += [millions(rates["old"]), times(rates["csv"] / rates["old"])]
        rows.append(row)

    header = ["Workload", "CSV", "Parquet", "Parquet ÷ CSV"]
    header += ["CSV, baseline", "CSV ÷ baseline"] if settings.baseline else []
    caption = f"Durable ingest of {settings.events:,} events, in million events a second:"
    print_table(caption, header, rows)


def latency(settings: Settings) -> None:
    """From one append to its durable match, in a program that embeds the library."""
    progress("latency")
    count = min(settings.events, 10_000)
    turns = cargo_bench("latency", settings.scratch, str(count)).splitlines()
    matches, syncs = zip(*(map(float, turn.split()) for turn in turns), strict=True)

    def summary(seconds: Sequence[float]) -> tuple[float, float]:
        return statistics.median(seconds), sorted(seconds)[len(seconds) * 99 // 100]

    ours, raw = summary(matches), summary(syncs)
    print_table(
        f"One event at a time, {count:,} times, in milliseconds:",
        ["", "Median", "99th percentile"],
        [
            ["From an append to its durable match", *(figure(s * 1e3) for s in ours)],
            ["One write and `fdatasync`", *(figure(s * 1e3) for s in raw)],
            ["Ratio", *(times(a / b) for a, b in zip(ours, raw, strict=True))],
        ],
    )
