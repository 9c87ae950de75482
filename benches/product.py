"""Drives the `whilst` binary. Every timing is the wall time of one whole process."""

from __future__ import annotations

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from datasets import Dataset, is_timestamp
from generate import START_TS
from harness import HERE, Answer, BenchmarkError, Contender, Settings, expect


@dataclass(frozen=True)
class Finished:
    seconds: float
    stdout: str
    stderr: str


def timed(*command: str | Path, stdin: str = "") -> Finished:
    began = time.perf_counter()
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - began
    if done.returncode != 0:
        spelled = " ".join(map(str, command))
        raise BenchmarkError(f"`{spelled}` exited with {done.returncode}:\n{done.stderr}")
    return Finished(seconds, done.stdout, done.stderr)


def cargo_bench(name: str, *arguments: str | Path) -> str:
    """What one of the library's own benchmarks prints. It is built if need be."""
    manifest = ["--manifest-path", str(HERE.parent / "Cargo.toml")]
    return timed("cargo", "bench", "--quiet", *manifest, "--bench", name, "--", *arguments).stdout


def instant(offset: int) -> str:
    """The time of the event at `offset`: every workload has one event per millisecond."""
    moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=START_TS + offset)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def digest(json_lines: str) -> Answer:
    matches = [json.loads(line)["bindings"] for line in json_lines.splitlines()]
    total = sum(value for bound in matches for name, value in bound.items() if is_timestamp(name))
    return Answer(len(matches), total % 2**64)


class Store:
    """A store of one dataset, which is removed when its `with` block ends."""

    def __init__(self, settings: Settings, dataset: Dataset, label: str = "store") -> None:
        self.binary = settings.whilst
        self.dataset = dataset
        self.path = settings.scratch / f"{dataset.name}-{dataset.events}-{label}"

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def bytes(self) -> int:
        return sum(path.stat().st_size for path in self.path.rglob("*") if path.is_file())

    def ingest(self) -> float:
        """Fill the store from nothing."""
        self.remove()
        rules, inputs = self.dataset.rules, self.dataset.arguments()
        return timed(self.binary, "ingest", self.path, "--rules", rules, *inputs).seconds

    def stored_events(self) -> int:
        return int(timed(self.binary, "events", self.path, "--count").stdout)

    def run(self, command: str, *options: str) -> Finished:
        return timed(self.binary, command, self.path, self.dataset.rules, *options)

    def answer(self, events: int) -> Answer:
        """What a replay gives for the first `events` events."""
        end = ["--drain"] if events >= self.dataset.events else ["--to", instant(events)]
        return digest(self.run("replay", *end).stdout)

    def counting(self, matches: int, command: str, *options: str) -> Contender:
        def run() -> float:
            done = self.run(command, "--count", *options)
            expect(f"{self.dataset.name}: whilst {command}", int(done.stdout), matches)
            return done.seconds

        return Contender(self.dataset.events, run)

    def replaying(self, matches: int, threads: int = 1) -> Contender:
        return self.counting(matches, "replay", "--drain", "--threads", str(threads))

    def replaying_twice(self, matches: int) -> Contender:
        """Two processes at once, which share nothing: the most that a second thread can give."""
        alone = self.replaying(matches)

        def run() -> float:
            began = time.perf_counter()
            with ThreadPoolExecutor(2) as pool:
                for running in [pool.submit(alone.run), pool.submit(alone.run)]:
                    running.result()
            return time.perf_counter() - began

        return Contender(2 * self.dataset.events, run)

    def monitoring(self, answer: Answer) -> Contender:
        """From the input files to stored and printed matches, in a new store each time."""

        def run() -> float:
            self.remove()
            done = self.run("monitor", *self.dataset.arguments())
            expect(f"{self.dataset.name}: whilst monitor", digest(done.stdout), answer)
            return done.seconds

        return Contender(self.dataset.events, run)

    def peak_state_bytes(self) -> int:
        done = self.run("replay", "--drain", "--count", "--threads", "1", "--stats")
        return int(json.loads(done.stderr.splitlines()[-1])["peak_state_bytes"])
