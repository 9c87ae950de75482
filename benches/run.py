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
from pathlib import Path

import datasets
import evaluation
import growth
from harness import TARGET, BenchmarkError, Settings

OTHER_MEASURES: dict[str, Callable[[Settings], None]] = {"scaling": growth.scaling}
MEASURES = [*evaluation.MEASURES, *OTHER_MEASURES]
PEERS = ["duckdb"]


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
    add("--peers", default="duckdb", type=names_from(PEERS), help=f"from {','.join(PEERS)}")
    add("--workloads", default="", type=names_from(datasets.NAMES), help="comma-separated")
    add("--events", default="2M", type=size, help="events in a workload (default: %(default)s)")
    add("--rounds", default=5, type=size, help="timings behind a median (default: %(default)s)")
    add("--whilst", default=TARGET / "release" / "whilst", type=Path, help="the binary to measure")
    add("--data", default=TARGET / "bench", type=Path, help="where generated inputs are kept")
    arguments = parser.parse_args()
    if not arguments.whilst.is_file():
        parser.error(f"{arguments.whilst} is missing: run `cargo build --release`")
    return arguments


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return models[0] if models else platform.machine()


def main() -> int:
    arguments = parse_arguments()
    measures = MEASURES if "all" in arguments.measures else arguments.measures
    arguments.data.mkdir(parents=True, exist_ok=True)
    print(f"{processor()}, {os.cpu_count()} cores. Medians of {arguments.rounds} rounds.\n")
    # Beside the data, since the system's temporary folder may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=arguments.data, prefix="scratch-") as scratch:
        settings = Settings(
            whilst=arguments.whilst.resolve(),
            data=arguments.data.resolve(),
            scratch=Path(scratch).resolve(),
            peers=arguments.peers,
            workloads=arguments.workloads,
            events=arguments.events,
            slow_events=arguments.events,
            rounds=arguments.rounds,
        )
        try:
            if together := [name for name in evaluation.MEASURES if name in measures]:
                evaluation.measure(settings, together)
            for name, measure in OTHER_MEASURES.items():
                if name in measures:
                    measure(settings)
        except (BenchmarkError, FileNotFoundError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
