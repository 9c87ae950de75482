"""How time and state grow with the size of the store."""

from __future__ import annotations

from contextlib import ExitStack

import datasets
import hard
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
from product import Store, instant


def scaling(settings: Settings) -> None:
    """Ten times the events should need no more state, and about ten times the time."""
    sizes = [settings.events // 10, settings.events]
    rows = []
    for name in settings.choose(datasets.NAMES, ["timeout", "sequence"]):
        small, large = (Store(settings, datasets.load(settings, name, size)) for size in sizes)
        progress(f"{name}: {sizes[0]:,} and {sizes[1]:,} events")
        with small, large:
            contenders = {}
            for label, store in [("small", small), ("large", large)]:
                store.ingest()
                count = int(store.run("replay", "--drain", "--count").stdout)
                contenders[label] = store.replaying(count)
            rates = take_turns(contenders, settings.rounds)
            short, long = sizes[0] / rates["small"], sizes[1] / rates["large"]
            states = [f"{store.peak_state_bytes():,}" for store in (small, large)]
        rows.append([name, *states, figure(short * 1e3), figure(long * 1e3), times(long / short)])
    print_table(
        f"Replay of {sizes[0]:,} events (1×) and of {sizes[1]:,} (10×), on one thread:",
        ["Workload", "Peak state 1×, bytes", "10×", "Time 1×, ms", "10×", "Ratio"],
        rows,
    )


def hard_workloads(settings: Settings) -> None:
    """Each at two sizes. Growth is 1 where time is linear in events plus matches."""
    sizes = {"small": settings.events // 10, "large": settings.events}
    rows = []
    for name in settings.choose(hard.NAMES):
        progress(f"{name}: {sizes['small']:,} and {sizes['large']:,} events")
        contenders, matches = {}, {}
        with ExitStack() as stack:
            for label, events in sizes.items():
                dataset, matches[label] = hard.load(settings, name, events)
                store = stack.enter_context(Store(settings, dataset))
                contenders[f"ingest {label}"] = Contender(events, store.ingest)
                contenders[label] = store.replaying(matches[label])
            rates = take_turns(contenders, settings.rounds)
        cost = {k: sizes[k] / rates[k] / (sizes[k] + matches[k]) for k in sizes}
        rows.append(
            [name, f"{matches['large']:,}", millions(rates["large"])]
            + [times(cost["large"] / cost["small"]), millions(rates["ingest large"])]
            + [times(rates["ingest small"] / rates["ingest large"])]
        )
    print_table(
        f"Hard workloads at {sizes['large']:,} events, in million events a second. Growth is the"
        f" time for each event or match, against the same at {sizes['small']:,} events:",
        ["Workload", "Matches", "Replay, one thread", "Growth", "Ingest", "Growth"],
        rows,
    )


def one_minute(settings: Settings) -> None:
    """Reading a minute from the middle of a store should not depend on the store's size."""
    sizes = [max(settings.events // 100, 2 * hard.MINUTE), settings.events]
    progress(f"minute: {sizes[0]:,} and {sizes[1]:,} events")
    commands = {"query": ["--rule", "minute"], "replay": ["--threads", "1"]}
    contenders = {}
    with ExitStack() as stack:
        for events in sizes:
            dataset, matches = hard.load(settings, "minute", events)
            store = stack.enter_context(Store(settings, dataset))
            store.ingest()
            expect("events stored", store.stored_events(), events)
            span = ["--from", instant(events // 2), "--to", instant(events // 2 + hard.MINUTE)]
            for command, options in commands.items():
                contenders[f"{command} {events}"] = store.counting(
                    matches, command, *span, *options
                )
        rates = take_turns(contenders, 5 * settings.rounds)
    rows = []
    for command in commands:
        short, long = (events / rates[f"{command} {events}"] for events in sizes)
        rows.append([command, figure(short * 1e3), figure(long * 1e3), times(long / short)])
    print_table(
        "One minute of events (60,000) from the middle of a store, in milliseconds:",
        ["Command", *(f"Store of {events:,}" for events in sizes), "Ratio"],
        rows,
    )
