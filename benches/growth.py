"""How time and state grow with the size of the store."""

from __future__ import annotations

import datasets
from harness import Settings, figure, print_table, progress, take_turns, times
from product import Store


def scaling(settings: Settings) -> None:
    """Ten times the events should need no more state, and about ten times the time."""
    sizes = [settings.events, 10 * settings.events]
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
