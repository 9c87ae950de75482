"""What every measure shares: settings, taking turns, and Markdown tables."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = HERE.parent / "target"
LONG_SECONDS = 20


class BenchmarkError(Exception):
    """An engine failed, is missing, or gave other matches than the rest."""


@dataclass(frozen=True)
class Settings:
    whilst: Path
    data: Path
    """Generated inputs, which are kept from run to run."""
    scratch: Path
    """Stores and database files, which are not."""
    peers: Sequence[str]
    workloads: Sequence[str]
    """Empty for each measure's own choice."""
    events: int
    slow_events: int
    """The most that Drools, Esper and SQLite take."""
    rounds: int
    chart: Path | None = None
    """Where to draw the replay rates."""
    baseline: Path | None = None
    """Another `whilst` to compare with, such as the last release's."""

    def choose(self, known: Iterable[str], usual: Iterable[str] | None = None) -> list[str]:
        """The workloads asked for among those that a measure knows, else its usual ones."""
        if self.workloads:
            return [name for name in known if name in self.workloads]
        return list(known if usual is None else usual)


@dataclass(frozen=True)
class Answer:
    """A digest of a set of matches."""

    count: int
    checksum: int
    """The sum of every timestamp that the matches bind, modulo 2^64."""


@dataclass(frozen=True)
class Contender:
    events: int
    run: Callable[[], float]
    """Does the work once, checks its result, and returns the seconds that it took."""


def take_turns(contenders: Mapping[str, Contender], rounds: int) -> dict[str, float]:
    """Median events per second of each contender.

    They alternate, so that a slow spell of the machine falls on all of them. One that takes very
    long has outlasted such spells, and runs once.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if not seconds[name] or seconds[name][0] < LONG_SECONDS:
                seconds[name].append(contender.run())
    return {name: contenders[name].events / statistics.median(s) for name, s in seconds.items()}


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise BenchmarkError(f"{what}: got {got}, expected {wanted}")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def millions(rate: float) -> str:
    return figure(rate / 1e6)


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def print_table(caption: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    print(f"{caption}\n")
    print(f"| {' | '.join(header)} |")
    print("|---" + "|--:" * (len(header) - 1) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print(flush=True)
