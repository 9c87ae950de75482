"""`whilst serve` on a real Kafka broker: against a bare consumer, and two workers against one."""

from __future__ import annotations

import csv
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import datasets
from generate import ACK_DEADLINE_MS, START_TS
from harness import (
    HERE,
    BenchmarkError,
    Contender,
    Settings,
    expect,
    millions,
    print_table,
    progress,
    take_turns,
    times,
)
from product import timed
from serving import Server

SCRIPT = HERE.parent / "cli" / "tests" / "kafka" / "broker"
PARTITIONS = 4
PATIENCE_SECONDS = 300
BUILD = "cargo build --release -p whilst-cli --features kafka --bins --examples"


def free_ports() -> int:
    """The first of two on loopback."""
    for port in range(20_000, 30_000, 2):
        with socket.socket() as one, socket.socket() as other:
            try:
                one.bind(("127.0.0.1", port))
                other.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
        return port
    raise BenchmarkError("no port is free")


@contextmanager
def broker(folder: Path) -> Iterator[str]:
    folder.mkdir()
    # Workers that start together then get their partitions together, and hand none over.
    (folder / "extra.properties").write_text("group.initial.rebalance.delay.ms=1000\n")
    try:
        yield timed(SCRIPT, "start", folder, str(free_ports())).stdout.strip()
    finally:
        timed(SCRIPT, "stop", folder)


def records(path: Path, events: int) -> Iterator[str]:
    """By id, and then a pair in each partition that takes it past the last deadline."""
    with path.open() as lines:
        for ts, key, amount in itertools.islice(csv.reader(lines), 1, None):
            yield f'{int(key) % PARTITIONS} {{"ts":{ts},"id":{key},"amount":{amount}}}\n'
    for partition in range(PARTITIONS):
        row = {"ts": START_TS + events + 2 * ACK_DEADLINE_MS, "id": -1 - partition, "amount": 0}
        yield f"{partition} {json.dumps(row)}\n"


class Bench:
    def __init__(self, settings: Settings, peer: Path, address: str) -> None:
        self.settings, self.peer, self.address = settings, peer, address
        self.dataset = datasets.load(settings, "timeout", settings.events)
        inputs = self.dataset.arguments()
        replay = timed(settings.whilst, "run", self.dataset.rules, *inputs, "--count")
        self.matches = int(replay.stdout)
        self.folder = settings.scratch / "server"
        self.groups = (f"group-{number}" for number in itertools.count())
        for kind, path in self.dataset.inputs.items():
            self.fill(kind, records(path, settings.events))

    def fill(self, topic: str, lines: Iterable[str]) -> None:
        command = [str(self.peer), self.address, "fill", str(PARTITIONS), topic]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
            if process.stdin:
                process.stdin.writelines(lines)
        expect(f"the status of filling {topic}", process.returncode, 0)

    def drain(self, count: int, *topics: str) -> float:
        return timed(self.peer, self.address, "drain", str(PARTITIONS), str(count), *topics).seconds

    def file(self) -> str:
        kafka = f'kind = "kafka", brokers = "{self.address}"'
        lines = f'store = "db"\nmonitor.m.rules = {json.dumps(str(self.dataset.rules))}\n'
        return lines + "".join(
            f'source.{kind} = {{ {kafka}, topic = "{kind}", type = "{kind}" }}\n'
            for kind in self.dataset.inputs
        )

    def bare(self) -> float:
        return self.drain(self.dataset.events, *self.dataset.inputs)

    def stored(self) -> float:
        """From the start of the process until its last match is stored."""
        began, count = time.perf_counter(), 0
        with Server(self.settings.whilst, self.folder, self.file()) as server:
            connection = server.connect()
            while count < self.matches and time.perf_counter() - began < PATIENCE_SECONDS:
                time.sleep(0.05)
                metrics = server.ask(connection, "/metrics", None)
                count = sum(map(int, re.findall(r"monitor_matches_total\S* (\d+)", metrics)))
            seconds = time.perf_counter() - began
        lines = timed(self.settings.whilst, "matches", self.folder / "db", "m", "--changes")
        expect("lines stored", lines.stdout.count("\n"), self.matches)
        shutil.rmtree(self.folder)
        return seconds

    def sent(self, workers: int) -> float:
        """From when the group has formed until its last match is in the output topic."""
        group = next(self.groups)
        self.fill(group, [])
        sink = f'kind = "kafka", brokers = "{self.address}", topic = "{group}", monitor = "m"'
        self.folder.mkdir()
        file, log = self.folder / "serve.toml", self.folder / "log"
        file.write_text(f'group = "{group}"\nkey = "id"\nsink.out = {{ {sink} }}\n{self.file()}')
        with ExitStack() as stack:
            messages = stack.enter_context(log.open("a"))
            # One worker would use every core, so each gets one, as if it were a machine.
            for core in sorted(os.sched_getaffinity(0))[:workers]:
                command = [
                    "taskset",
                    "-c",
                    str(core),
                    str(self.settings.whilst),
                    "serve",
                    str(file),
                ]
                worker = stack.enter_context(
                    subprocess.Popen(command, stdout=messages, stderr=messages)
                )
                stack.callback(worker.terminate)
            while "partitions:" not in log.read_text():
                if worker.poll() is not None:
                    raise BenchmarkError(f"a worker has failed:\n{log.read_text()}")
                time.sleep(0.005)
            seconds = self.drain(self.matches, group)
        stores = self.folder.glob("db/*/partition-*")
        counts = [timed(self.settings.whilst, "matches", it, "m", "--count") for it in stores]
        expect("matches of all partitions", sum(int(it.stdout) for it in counts), self.matches)
        shutil.rmtree(self.folder)
        return seconds


def measure(settings: Settings) -> None:
    peer = settings.whilst.parent / "examples" / "kafka_peer"
    if not peer.is_file():
        progress(f"kafka: skipped, since {peer} is missing: run `{BUILD}`")
        return
    progress(f"timeout: {settings.events:,} events through Kafka")
    with broker(settings.scratch / "broker") as address:
        bench = Bench(settings, peer, address)
        runs = {
            "Bare consumer": bench.bare,
            "To stored matches": bench.stored,
            "One worker": lambda: bench.sent(1),
            "Two workers": lambda: bench.sent(2),
        }
        contenders = {name: Contender(settings.events, run) for name, run in runs.items()}
        rates = take_turns(contenders, settings.rounds)
    bare, stored, one, two = rates.values()
    print_table(
        f"The timeout over {settings.events:,} events of JSON in two topics of {PARTITIONS} "
        "partitions, in million events a second:",
        [*runs, "Stored ÷ bare", "Two ÷ one"],
        [[*map(millions, rates.values()), times(stored / bare), times(two / one)]],
    )
