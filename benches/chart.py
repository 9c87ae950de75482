"""The replay rates as an SVG chart: a row for each workload, a mark for each engine."""

from __future__ import annotations

import math
from collections.abc import Mapping

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 100, 30, 70, 34
# Colours that stay apart for the colour-blind, and a shape each.
MARKS = {
    "whilst": ("#d55e00", "M-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0"),
    "DuckDB": ("#0072b2", "M-5-5h10v10h-10z"),
    "Esper": ("#009e73", "M0-7l7 7-7 7-7-7z"),
    "Drools": ("#555555", "M0-6l7 12h-14z"),
}


def mark(engine: str, x: float, y: float) -> str:
    colour, shape = MARKS[engine]
    return f'<path transform="translate({x:.0f} {y:.0f})" d="{shape}" fill="{colour}"/>'


def text(words: str, x: float, y: float, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}">{words}</text>'


def draw(rates: Mapping[str, Mapping[str, float]]) -> str:
    """`rates` has events a second, by workload and then by engine."""
    powers = [math.log10(rate / 1e6) for row in rates.values() for rate in row.values()]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    bottom = TOP + ROW * len(rates)

    def place(power: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (power - low) / (high - low)

    parts = [text("Replay on one thread, in million events a second (log scale)", 12, 18)]
    engines = [engine for engine in MARKS if any(engine in row for row in rates.values())]
    for index, engine in enumerate(engines):
        parts += [
            mark(engine, LEFT + 8 + 100 * index, 48),
            text(engine, LEFT + 20 + 100 * index, 48),
        ]
    for power in range(low, high + 1):
        parts.append(f'<path d="M{place(power):.0f} {TOP}V{bottom}" stroke="#ccc"/>')
        parts.append(text(f"{10.0**power:,g}", place(power), bottom + 14, "middle"))
    for index, (workload, row) in enumerate(rates.items()):
        y = TOP + ROW * (index + 0.5)
        parts.append(text(workload, LEFT - 12, y, "end"))
        parts.append(f'<path d="M{LEFT} {y:.0f}H{WIDTH - RIGHT}" stroke="#eee"/>')
        parts += [mark(engine, place(math.log10(rate / 1e6)), y) for engine, rate in row.items()]
    size = f'width="{WIDTH}" height="{bottom + 32}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 14px sans-serif">',
            f'<rect {size} fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
