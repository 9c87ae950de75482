#!/usr/bin/env python3
"""Measure whilst beside its peers, and print the results as Markdown.

docs/performance.md says what each timing includes. The exit status is 1 if an
engine fails or two engines disagree on the matches; no figure affects it.
"""

from __future__ import annotations

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import datasets
import disorder
import evaluation
import growth
import hard
import logs
import patterns
import releases
import serving
import sigma
import streaming
import variants
import writing
from harness import TARGET, BenchmarkError, Settings

MILLION = 1_000_000
USUAL_EVENTS = 10 * MILLION

# Each with its usual size and its quick one.
OTHER_MEASURES: dict[str, tuple[Callable[[Settings], None], int, int]] = {
    "ingest": (writing.ingest, USUAL_EVENTS, USUAL_EVENTS),
    "readers": (writing.readers, USUAL_EVENTS, USUAL_EVENTS),
    "serve": (serving.measure, USUAL_EVENTS, 2 * MILLION),
    "kafka": (streaming.measure, USUAL_EVENTS // 2, 2 * MILLION),
    "size": (logs.size, MILLION, MILLION),
    "latency": (writing.latency, 2_000, 500),
    "scaling": (growth.scaling, USUAL_EVENTS, USUAL_EVENTS),
    "minute": (growth.one_minute, 100 * MILLION, 100 * MILLION),
    "hard": (growth.hard_workloads, USUAL_EVENTS, 2 * MILLION),
    "variants": (variants.measure, USUAL_EVENTS, 2 * MILLION),
    "sigma": (sigma.measure, MILLION // 2, MILLION // 5),
    "disorder": (disorder.late_events, USUAL_EVENTS, 2 * MILLION),
    "patterns": (patterns.measure, USUAL_EVENTS, 2 * MILLION),
    "baseline": (releases.against_baseline, USUAL_EVENTS, 2 * MILLION),
}
MEASURES = [*evaluation.MEASURES, *OTHER_MEASURES]
PEERS = [*evaluation.PEERS, "sqlite"]


def names_from(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name for name in text.split(",") if name]
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return names

    return parse


def size(text: str) -> int:
    """A positive number, such as 5, 200k or 10M."""
    factor = {"k": 1_000, "m": 1_000_000}.get(text[-1:].lower())
    number = int(text[:-1]) * factor if factor else int(text)
    if number < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "measures",
        nargs="?",
        default="replay",
        type=names_from([*MEASURES, "all"]),
        help=f"comma-separated, from {', '.join(MEASURES)}, or all (default: replay)",
    )
    peers = ",".join(PEERS)
    add("--peers", default=peers, type=names_from(PEERS), help=f"some of {peers} (default: all)")
    workloads = names_from([*datasets.NAMES, *hard.NAMES, *variants.NAMES, *patterns.NAMES])
    add("--workloads", default="", type=workloads, help="comma-separated (default: all)")
    add("--events", type=size, help="such as 2M; the larger size where there are two")
    add("--slow-events", type=size, help="the most for Drools, Esper and SQLite (default: 2M)")
    add("--rounds", type=size, help="timings behind each median (default: 5)")
    add("--quick", action="store_true", help="3 rounds, 1M for slow peers, 2M for hard workloads")
    add("--whilst", default=TARGET / "release" / "whilst", type=Path, help="the binary to measure")
    add("--baseline", type=Path, help="another binary, to compare with")
    add("--data", default=TARGET / "bench", type=Path, help="where generated inputs are kept")
    add("--chart", type=Path, help="draw the replay rates in this SVG file")
    arguments = parser.parse_args()
    if not arguments.whilst.is_file():
        parser.error(f"{arguments.whilst} is missing: run `cargo build --release`")
    if arguments.baseline and not arguments.baseline.is_file():
        parser.error(f"{arguments.baseline} is missing")
    return arguments


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return models[0] if models else platform.machine()


def main() -> int:
    arguments = parse_arguments()
    every = [name for name in MEASURES if name != "baseline" or arguments.baseline]
    measures = every if "all" in arguments.measures else arguments.measures
    arguments.data.mkdir(parents=True, exist_ok=True)
    rounds = arguments.rounds or (3 if arguments.quick else 5)
    print(f"{processor()}, {os.cpu_count()} cores. Rounds behind each median: {rounds}.\n")
    # Beside the data, since the system's temporary folder may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=arguments.data, prefix="scratch-") as scratch:
        settings = Settings(
            whilst=arguments.whilst.resolve(),
            data=arguments.data.resolve(),
            scratch=Path(scratch).resolve(),
            peers=arguments.peers,
            workloads=arguments.workloads,
            events=arguments.events or USUAL_EVENTS,
            slow_events=arguments.slow_events or (MILLION if arguments.quick else 2 * MILLION),
            rounds=rounds,
            chart=arguments.chart,
            baseline=arguments.baseline.resolve() if arguments.baseline else None,
        )
        try:
            if together := [name for name in evaluation.MEASURES if name in measures]:
                evaluation.measure(settings, together)
            for name, (measure, usual, quick) in OTHER_MEASURES.items():
                if name in measures:
                    events = arguments.events or (quick if arguments.quick else usual)
                    measure(replace(settings, events=events))
        except (BenchmarkError, FileNotFoundError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
