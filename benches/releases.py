"""Every workload on this build and on another, such as the last release."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace

import datasets
import hard
from datasets import Dataset
from evaluation import MONITORED
from harness import BenchmarkError, Settings, millions, print_table, progress, take_turns, times
from product import Store

HARD_SHARE = 5
"""The hard workloads take one event in so many."""


def load(settings: Settings, name: str) -> Dataset:
    if name in datasets.NAMES:
        return datasets.load(settings, name, settings.events)
    return hard.load(settings, name, settings.events // HARD_SHARE)[0]


def against_baseline(settings: Settings) -> None:
    """Each build reads a store that it wrote itself, and both must find the same matches."""
    if not settings.baseline:
        raise BenchmarkError("`baseline` needs --baseline PATH")
    builds = {"new": settings, "old": replace(settings, whilst=settings.baseline)}
    rows = []
    for name in settings.choose([*datasets.NAMES, *hard.NAMES]):
        dataset = load(settings, name)
        progress(f"{name}: {dataset.events:,} events on both builds")
        with ExitStack() as stack:
            stores = {k: stack.enter_context(Store(it, dataset, k)) for k, it in builds.items()}
            for store in stores.values():
                store.ingest()
            count = int(stores["old"].run("replay", "--drain", "--count").stdout)
            races = {name: {key: store.replaying(count) for key, store in stores.items()}}
            if name in MONITORED:
                answer = stores["old"].answer(dataset.events)
                races[f"{name}, as a monitor"] = {
                    key: store.monitoring(answer) for key, store in stores.items()
                }
            for label, contenders in races.items():
                rates = take_turns(contenders, settings.rounds)
                new, old = rates["new"], rates["old"]
                rows.append([label, millions(new), millions(old), times(new / old)])
    print_table(
        "Replay on one thread and durable monitors, in million events a second:",
        ["Workload", "whilst", "Baseline", "Ratio"],
        rows,
    )
