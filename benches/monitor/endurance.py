#!/usr/bin/env python3
"""How a monitor's restart time, memory and disk use change as its log grows.

It drives the `whilst` binary, needs only Python and Linux, and prints Markdown.
The exit status is 1 if the monitor's matches are wrong; no figure affects it.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TARGET = Path(__file__).resolve().parents[2] / "target"
MILLION = 1_000_000
# A chunk is 100 seconds with one event each millisecond, and no job id is ever used again.
CHUNK = 100_000
FIRST_CHUNK = 17_000_000
STUCK_PER_CHUNK = 10

RULE = """
declare Job @role(event) @timestamp(ts)  ts : long  id : long  step : String  end
rule Stuck {annotation} when
    $begun : Job( step == "begin", $id : id )
    not Job( step == "end", id == $id, this after[0s,1s] $begun )
then end
"""
RULES = {
    "bounded": RULE.format(annotation=""),
    "checkpoints": RULE.format(annotation="@cooldown(10m, $id)"),
}


def template() -> bytes:
    """One chunk, with `#` in place of its number."""

    def step(row: int) -> str:
        if row % 2 == 0:
            return "begin"
        return "hang" if row % (CHUNK // STUCK_PER_CHUNK) == 1 else "end"

    return "".join(f"#{row:05},#{row // 2:05},{step(row)}\n" for row in range(CHUNK)).encode()


TEMPLATE = template()


class Subject:
    """A store with one monitor, which is fed through a pipe."""

    def __init__(self, binary: Path, folder: Path, rule: str) -> None:
        folder.mkdir()
        self.binary, self.store, self.rules = binary, folder / "db", folder / "jobs.drl"
        self.rules.write_text(RULES[rule])
        self.chunks = 0
        self.process: subprocess.Popen[bytes] | None = None
        self.restart()

    def run(self, command: str, *arguments: str | Path) -> str:
        line = [self.binary, command, self.store, *arguments]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"whilst {command} exited with {done.returncode}: {done.stderr}")
        return done.stdout

    def restart(self) -> float:
        """The seconds that it takes to recover, find nothing to do, and end."""
        began = time.perf_counter()
        self.run("monitor", self.rules)
        return time.perf_counter() - began

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.run("status", "--format", "json")))

    def feed(self, chunks: int) -> None:
        """Returns once the monitor has stored the matches of these chunks too."""
        header = b""
        if self.process is None:
            line: list[str | Path] = [self.binary, "monitor", self.store, self.rules, "Job=-"]
            quiet = subprocess.DEVNULL
            self.process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
            header = b"ts,id,step\n"
        pipe = self.process.stdin
        assert pipe is not None
        pipe.write(header)
        for chunk in range(self.chunks, self.chunks + chunks):
            pipe.write(TEMPLATE.replace(b"#", str(FIRST_CHUNK + chunk).encode()))
        pipe.flush()
        self.chunks += chunks
        while True:
            status = self.status()
            monitor = status["monitors"][0]
            if status["last_seq"] == self.chunks * CHUNK and monitor["lag_seconds"] == 0:
                break
            if self.process.poll() is not None:
                sys.exit(f"the monitor exited with {self.process.returncode}")
            time.sleep(0.05)
        if monitor["matches"] != self.chunks * STUCK_PER_CHUNK:
            sys.exit(f"{monitor['matches']} matches in {self.chunks} chunks")

    def peak_memory(self) -> int:
        """The most bytes that have been resident, mapped files included."""
        assert self.process is not None
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None


def print_table(title: str, heading: list[str], rows: list[list[str]]) -> None:
    print(f"{title}\n")
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def restart(binary: Path, scratch: Path, events: int, rounds: int) -> None:
    sizes = [events // 10, events]
    rows = []
    for rule in RULES:
        subjects = [Subject(binary, scratch / f"{rule}-{size}", rule) for size in sizes]
        timings: list[list[float]] = [[] for _ in sizes]
        for subject, size in zip(subjects, sizes, strict=True):
            subject.feed(size // CHUNK)
            subject.kill()
        for _ in range(rounds):
            for subject, seconds in zip(subjects, timings, strict=True):
                subject.feed(1)
                subject.kill()
                seconds.append(subject.restart())
        small, large = (statistics.median(seconds) for seconds in timings)
        rows.append([rule, f"{small * 1e3:.0f}", f"{large * 1e3:.0f}", f"{large / small:.2f}×"])
    heading = ["Recovery", *(f"{size:,} events" for size in sizes), "Ratio"]
    print_table(f"Restart after SIGKILL, in milliseconds (median of {rounds}):", heading, rows)


def edit(binary: Path, scratch: Path, events: int, rounds: int) -> None:
    rows = []
    for rule, text in RULES.items():
        subject = Subject(binary, scratch / f"edit-{rule}", rule)
        subject.feed(events // CHUNK)
        subject.kill()
        subject.restart()
        plain, edited = [], []
        for number in range(rounds):
            plain.append(subject.restart())
            subject.rules.write_text(f"// Edit {number}.{text}")
            edited.append(subject.restart())
        same, new = statistics.median(plain), statistics.median(edited)
        rows.append([rule, f"{same * 1e3:.0f}", f"{new * 1e3:.0f}", f"{new / same:.2f}×"])
    heading = ["Recovery", "The same file", "A new comment", "Ratio"]
    title = f"Restart at {events:,} events, in milliseconds (median of {rounds}):"
    print_table(title, heading, rows)


def soak(binary: Path, scratch: Path, events: int) -> None:
    rows = []
    for rule in RULES:
        subject = Subject(binary, scratch / f"soak-{rule}", rule)
        subject.run("retain", "Job=needed")
        for _ in range(5):
            subject.feed(events // 5 // CHUNK)
            status = subject.status()
            sizes = [
                status["disk_bytes"],
                subject.peak_memory(),
                status["monitors"][0]["state_bytes"],
            ]
            counts = [f"{status['last_seq']:,}", f"{status['rows']:,}"]
            rows.append([rule, *counts, *(f"{size / 2**20:.1f}" for size in sizes)])
        subject.kill()
    heading = ["Recovery", "Appended", "Kept", "Disk, MiB", "Peak memory, MiB", "State, MiB"]
    print_table("Ever new keys under `needed` retention:", heading, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measure", choices=["restart", "edit", "soak"])
    add("--millions", type=int, help="events (default: 20, or 50 for soak)")
    add("--rounds", type=int, default=7, help="timings behind each median (default: 7)")
    add("--whilst", type=Path, default=TARGET / "release" / "whilst", help="the binary to measure")
    arguments = parser.parse_args()
    if not arguments.whilst.is_file():
        parser.error(f"{arguments.whilst} is missing: run `cargo build --release`")
    TARGET.mkdir(exist_ok=True)
    # Not in the system's temporary folder, which may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=TARGET, prefix="endurance-") as scratch:
        if arguments.measure == "soak":
            soak(arguments.whilst, Path(scratch), (arguments.millions or 50) * MILLION)
        else:
            measure = restart if arguments.measure == "restart" else edit
            events = (arguments.millions or 20) * MILLION
            measure(arguments.whilst, Path(scratch), events, arguments.rounds)


if __name__ == "__main__":
    main()
