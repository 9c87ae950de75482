"""Durable ingest beside DuckDB and SQLite, size on disk, and the delay of one event."""

from __future__ import annotations

import os
import statistics
import subprocess
import time
from functools import partial

import datasets
from databases import duckdb_ingest, sqlite_ingest
from generate import START_TS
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
from product import Store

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


def latency(settings: Settings) -> None:
    """From writing a row into a monitor's pipe to reading its match, which is then durable."""
    progress("latency")
    store, rules = settings.scratch / "latency", datasets.source("filter", "drl")
    command = [str(settings.whilst), "monitor", str(store), str(rules), "Tick=-"]
    pipe = subprocess.PIPE
    matches, syncs = [], []
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as monitor,
        (settings.scratch / "sync").open("wb", buffering=0) as file,
    ):
        assert monitor.stdin and monitor.stdout
        print("ts,symbol,price,volume", file=monitor.stdin)
        for ts in range(START_TS, START_TS + min(settings.events, 10_000) + 1):
            began = time.perf_counter()
            print(f"{ts},S042,101.5,1", file=monitor.stdin, flush=True)
            line = monitor.stdout.readline()
            matches.append(time.perf_counter() - began)
            expect(f"the match of {ts} in {line!r}", str(ts) in line, True)

            began = time.perf_counter()
            os.pwrite(file.fileno(), ts.to_bytes(64), 0)
            getattr(os, "fdatasync", os.fsync)(file.fileno())
            syncs.append(time.perf_counter() - began)

    def summary(seconds: list[float]) -> tuple[float, float]:
        warm = sorted(seconds[1:])  # The first includes starting the monitor and its store.
        return statistics.median(warm), warm[len(warm) * 99 // 100]

    ours, raw = summary(matches), summary(syncs)
    print_table(
        f"One event at a time, {len(matches) - 1:,} times, in milliseconds:",
        ["", "Median", "99th percentile"],
        [
            ["From a row on a pipe to its durable match", *(figure(s * 1e3) for s in ours)],
            ["One write and `fdatasync`", *(figure(s * 1e3) for s in raw)],
            ["Ratio", *(times(a / b) for a, b in zip(ours, raw, strict=True))],
        ],
    )
