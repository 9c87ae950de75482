"""A durable monitor over events that are out of order, against the same events in order."""

from __future__ import annotations

import heapq
import random
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import datasets
from datasets import Dataset
from evaluation import MONITORED
from generate import START_TS
from harness import (
    Answer,
    Contender,
    Settings,
    expect,
    millions,
    print_table,
    progress,
    take_turns,
    times,
)
from product import Store, digest, timed

JITTER_MS = 50
LATE_SHARE = 1 / 200
LATEST_MS = 60_000


def delayed(lines: Iterable[str], draw: random.Random) -> Iterator[str]:
    """In order of arrival. Each line begins with its time."""
    waiting: list[tuple[float, str]] = []
    for line in lines:
        time = int(line.partition(",")[0])
        while waiting and waiting[0][0] <= time:
            yield heapq.heappop(waiting)[1]
        most = LATEST_MS if draw.random() < LATE_SHARE else JITTER_MS
        heapq.heappush(waiting, (time + draw.random() * most, line))
    yield from (line for _, line in sorted(waiting))


def disordered(dataset: Dataset) -> Dataset:
    def write(folder: Path) -> None:
        draw = random.Random(datasets.SEED)
        for path in dataset.inputs.values():
            with path.open() as lines, (folder / path.name).open("w") as out:
                out.write(next(lines))
                out.writelines(delayed(lines, draw))

    ordered = next(iter(dataset.inputs.values())).parent
    folder = datasets.cached(ordered.with_name(f"{ordered.name}-disordered"), write)
    inputs = {kind: folder / path.name for kind, path in dataset.inputs.items()}
    return replace(dataset, inputs=inputs)


def correcting(store: Store, answer: Answer) -> Contender:
    """The matches that stand in the end must be those of the events in order."""

    def run() -> float:
        store.remove()
        seconds = store.run("monitor", *store.dataset.arguments()).seconds
        standing = timed(store.binary, "matches", store.path, store.dataset.rules.stem).stdout
        expect(f"{store.dataset.name}: the matches that stand", digest(standing), answer)
        return seconds

    return Contender(store.dataset.events, run)


def reread(store: Store) -> int:
    """The rows that a monitor reads again for one more, which is five minutes late."""
    kind, path = next(iter(store.dataset.inputs.items()))
    with path.open() as lines:
        header, row = next(lines), next(lines)
    late = f"{header}{START_TS + store.dataset.events - 300_000},{row.partition(',')[2]}"
    done = timed(store.binary, "monitor", store.path, store.dataset.rules, f"{kind}=-", stdin=late)
    found = re.search(r"reread (\d+)", done.stderr)
    return int(found[1]) if found else 0


def late_events(settings: Settings) -> None:
    rows = []
    for name in settings.choose(datasets.NAMES, [*MONITORED, "window"]):
        dataset = datasets.load(settings, name, settings.events)
        progress(f"{name}: a monitor over {dataset.events:,} events, in order and not")
        stores = {
            "ordered": Store(settings, dataset, "ordered"),
            "disordered": Store(settings, disordered(dataset), "disordered"),
            "small": Store(settings, datasets.load(settings, name, settings.events // 5)),
        }
        if settings.baseline:
            stores["old"] = Store(replace(settings, whilst=settings.baseline), dataset, "old")
        with ExitStack() as stack:
            for store in stores.values():
                stack.enter_context(store)
            small = stores.pop("small")
            small.run("monitor", *small.dataset.arguments())
            answer = digest(stores["ordered"].run("monitor", *dataset.arguments()).stdout)
            contenders = {key: correcting(store, answer) for key, store in stores.items()}
            rates = take_turns(contenders, settings.rounds)
            counts = [f"{reread(store):,}" for store in (small, stores["ordered"])]
        row = [name, millions(rates["ordered"]), millions(rates["disordered"])]
        row.append(times(rates["disordered"] / rates["ordered"]))
        row += [times(rates["ordered"] / rates["old"])] if settings.baseline else []
        rows.append(row + counts)

    header = ["Workload", "In order", "Out of order", "Ratio"]
    header += ["In order ÷ baseline"] if settings.baseline else []
    header += ["Rows reread for one late row, in a fifth of the log", "In all of it"]
    caption = f"A durable monitor over {settings.events:,} events, in million events a second:"
    print_table(caption, header, rows)
