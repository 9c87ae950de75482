"""The seven workloads' files: inputs, rules, and each peer's spelling of the rules."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import generate
from harness import HERE, Settings, progress

NAMES = list(generate.WORKLOADS)
TEMPORAL = ["correlate", "timeout", "window", "sequence", "overlap"]
SEED = 1

KNOWN_SIZE = 2_000_000
KNOWN_COUNTS = {
    "filter": 10_135,
    "correlate": 19_885,
    "timeout": 9_976,
    "window": 14_515,
    "sequence": 35_931,
    "overlap": 20_368,
    "manyrules": 19_850,
}


@dataclass(frozen=True)
class Dataset:
    name: str
    events: int
    rules: Path
    inputs: dict[str, Path]
    """The file of each event type."""
    millis_per_event: int = 1

    def arguments(self) -> list[str]:
        return [f"{kind}={path}" for kind, path in self.inputs.items()]


def is_timestamp(name: str) -> bool:
    """Whether a rule's variable, or the SQL column of that name, goes into the checksum."""
    return re.fullmatch(r"ts|\w+Ts", name) is not None


def source(name: str, extension: str) -> Path:
    return HERE / "workloads" / f"{name}.{extension}"


def cached(folder: Path, write: Callable[[Path], None]) -> Path:
    """Fill `folder` unless it is there. An interrupted run leaves nothing that looks whole."""
    if not folder.exists():
        progress(f"generating {folder}")
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write(partial)
        partial.rename(folder)
    return folder


def load(settings: Settings, name: str, events: int) -> Dataset:
    workload = generate.WORKLOADS[name]
    # Workloads that differ only in their rule share one copy of the events.
    owner = next(other for other in NAMES if generate.WORKLOADS[other] == workload)
    folder = cached(
        settings.data / f"{owner}-{events}",
        lambda into: generate.generate(owner, events, into, SEED),
    )
    rules = folder / f"{name}.drl" if workload.rules else source(name, "drl")
    return Dataset(name, events, rules, {kind: folder / f"{kind}.csv" for kind in workload.headers})
