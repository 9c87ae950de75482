#!/usr/bin/env python3
"""Time `whilst query` for words in log lines, with the text index and without it.

Each timing is a whole run of the binary, with the store in the page cache. The exit
status is 1 if an answer is wrong; no figure affects it.
"""

from __future__ import annotations

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RULES = """
declare Log @role(event) @timestamp(ts)
    ts : Date @unit(ms)
    host : String
    message : String @text
end
"""
TEMPLATES = [
    "GET /api/v2/orders/{n} returned 200 in {ms} ms for client 10.{a}.{b}.7, request {id}",
    "Accepted publickey for user{a} from 172.16.{a}.{b} port {n} ssh2, session {id}",
    "Connection to db-{b}.internal timed out after {ms} ms, retrying request {id}",
    "Cache miss for key product:{n}:{a}, loaded from the origin in {ms} ms",
    "Worker {b} finished job {id} from the queue billing with status ok after {ms} ms",
]
# Each word is added to this many lines in a million.
WORDS = {"segfault": 10, "deadlock": 100, "throttled": 1_000, "degraded": 10_000}


def write_log(path: Path, lines: int) -> dict[str, list[int]]:
    """Returns the sequence numbers of the lines that have each word."""
    rng = random.Random(1)
    places = {
        word: set(rng.sample(range(lines), max(1, share * lines // 1_000_000)))
        for word, share in WORDS.items()
    }
    with path.open("w") as out:
        out.write("ts,host,message\n")
        for line in range(lines):
            message = rng.choice(TEMPLATES).format(
                n=rng.randrange(65_536),
                ms=rng.randrange(2_000),
                a=rng.randrange(256),
                b=rng.randrange(256),
                id=f"{rng.getrandbits(48):012x}",
            )
            added = "".join(f" {word}" for word in WORDS if line in places[word])
            stamp = 1_767_225_600_000 + line * 10 + rng.randrange(10)
            out.write(f'{stamp},web{rng.randrange(50)},"{message}{added}"\n')
    return {word: sorted(line + 1 for line in found) for word, found in places.items()}


def timed(*command: str | Path) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - began
    if done.returncode != 0:
        sys.exit(done.stderr)
    return seconds, done.stdout


def search(whilst: Path, store: Path, word: str, expected: list[int]) -> float:
    seconds, output = timed(whilst, "query", store, "-e", f'$l : Log( message search "{word}" )')
    found = [json.loads(line)["bindings"]["l"]["@seq"] for line in output.splitlines()]
    if found != expected:
        sys.exit(f"{store.name}: the {len(found)} lines found for {word} are not the right ones")
    return seconds


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.iterdir()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    release = Path(__file__).resolve().parent.parent / "target/release/whilst"
    parser.add_argument("--whilst", type=Path, default=release, help="the binary")
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        indexed, bare, rules, log = (work / name for name in ("indexed", "bare", "r.drl", "l.csv"))
        rules.write_text(RULES)
        places = write_log(log, options.lines)
        seconds, _ = timed(options.whilst, "ingest", indexed, "--rules", rules, f"Log={log}")
        if not (indexed / "text").is_dir():
            sys.exit("no index was made: the binary needs the cargo feature `text`")
        shutil.copytree(indexed, bare, ignore=shutil.ignore_patterns("text"))
        print(
            f"{options.lines:,} lines, ingested and indexed in {seconds:.1f} s: "
            f"{megabytes(indexed / 'segments'):.0f} MB of blocks and "
            f"{megabytes(indexed / 'text'):.0f} MB of index.\n"
        )
        print("| Lines with the word | Without the index, ms | With it, ms | Ratio |")
        print("|--:|--:|--:|--:|")
        for word, expected in places.items():
            rounds = [
                [search(options.whilst, store, word, expected) for store in (bare, indexed)]
                for _ in range(options.rounds)
            ]
            slow, fast = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
            print(f"| {len(expected):,} | {slow:.1f} | {fast:.1f} | {slow / fast:.1f} |")


if __name__ == "__main__":
    main()
