#!/usr/bin/env python3
"""Whether a monitor that follows two files in real time tells anything false.

Orders and their acknowledgements are written as they happen, and in each scene
one of the files is held up. It drives the `whilst` binary, and prints Markdown.
The exit status is 1 if there is a false alert, even a retracted one, or a true
one is missing.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / "target"
RULES = """
declare Order @role(event) @timestamp(ts)  ts : long  id : long  end
declare Ack   @role(event) @timestamp(ts)  ts : long  id : long  end
rule Timeout when $o : Order( $id : id ) not Ack( id == $id, this after[0s,3s] $o ) then end
"""
ORDER_EVERY_MS = 20
DEADLINE_MS = 3_000

Scene = Callable[[str, int, random.Random], float]
"""When a row of a type and a time is written, in milliseconds from the start."""

SCENES: dict[str, Scene] = {
    "One file is flushed every 0.5 s": lambda kind, at, _: at + (-at % 500 if kind == "Ack" else 0),
    "Each row is delayed by up to 200 ms": lambda _, at, draw: at + 200 * draw.random(),
    "One file stalls for 6 s": lambda kind, at, _: (
        10_000 if kind == "Ack" and 4_000 <= at < 10_000 else at
    ),
}


def play(whilst: Path, scene: Scene, seconds: int) -> tuple[int, int, int]:
    """How many alerts were true and how many false, and how many true ones did not come."""
    draw, end = random.Random(1), seconds * 1000
    events, unanswered = [], set()
    for at in range(0, end, ORDER_EVERY_MS):
        events.append(("Order", at, at))
        if draw.random() < 0.05:
            unanswered.add(at)
        else:
            events.append(("Ack", at + int(DEADLINE_MS * draw.random()), at))
    rows = sorted(
        (scene(kind, at, draw), kind, at, order) for kind, at, order in events if at < end
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rules.drl").write_text(RULES)
        for kind in ("Order", "Ack"):
            (folder / kind).write_text("ts,id\n")
        command = [str(whilst), "monitor", "db", "rules.drl", "Order=Order", "Ack=Ack", "--follow"]
        monitor = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        start = time.time() + 1
        for due, kind, at, order in rows:
            time.sleep(max(0, start + due / 1000 - time.time()))
            with (folder / kind).open("a") as file:
                file.write(f"{int(start * 1000) + at},{order}\n")
        time.sleep(2)
        monitor.terminate()
        lines = [json.loads(line) for line in monitor.communicate()[0].splitlines()]
    told = [line["bindings"]["id"] for line in lines if "retracts" not in line]
    true = unanswered.intersection(told)
    decided = {order for order in unanswered if order + DEADLINE_MS < end - 500}
    return len(true), len(told) - len(true), len(decided - true)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whilst", default=TARGET / "release" / "whilst", type=Path)
    parser.add_argument("--seconds", default=30, type=int, help="at least 11 (default: 30)")
    given = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(play, given.whilst.resolve(), it, given.seconds) for it in SCENES.values()
        ]
    print("| Scene | True alerts | False | Missed |\n|---|--:|--:|--:|")
    for title, run in zip(SCENES, runs, strict=True):
        print(f"| {title} | {' | '.join(map(str, run.result()))} |")
    return int(any(run.result()[1:] != (0, 0) for run in runs))


if __name__ == "__main__":
    sys.exit(main())
