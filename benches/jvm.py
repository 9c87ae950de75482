"""Drools and Esper, each in a JVM of its own that holds one workload's events as objects."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from datasets import Dataset, cached, is_timestamp, source
from generate import START_TS
from harness import HERE, TARGET, Answer, BenchmarkError, Contender, Settings, expect
from product import timed

# The throughput collector, and a heap that holds 10 M events with room to spare.
JVM_OPTIONS = ["-XX:+UseParallelGC", "-Xms4g", "-Xmx8g", "-Dslf4j.internal.verbosity=ERROR"]


@dataclass(frozen=True)
class DroolsTuning:
    """The fastest settings found for one workload that still give the right matches."""

    expires: dict[str, str] = field(default_factory=dict)
    """Where Drools infers no expiry, or one that changes the matches."""
    executable_model: bool = True
    events_per_firing: int = 1
    slowness: int = 1
    """It takes this many times fewer events than on the other workloads."""

    def properties(self) -> list[str]:
        return [
            f"-DexecutableModel={self.executable_model}",
            f"-DeventsPerFiring={self.events_per_firing}",
        ]


DROOLS_TUNING = {
    "filter": DroolsTuning(events_per_firing=1_000),
    "correlate": DroolsTuning(executable_model=False),
    "timeout": DroolsTuning({"Ack": "30s"}),
    # The executable model finds almost none of this rule's matches.
    "window": DroolsTuning({"Tick": "60s"}, executable_model=False, slowness=5),
    "sequence": DroolsTuning({"B": "20s"}),
    "overlap": DroolsTuning({"Call": "60s", "Outage": "60s"}, events_per_firing=1_000),
    "manyrules": DroolsTuning(executable_model=False, events_per_firing=1_000),
}


def build(into: Path) -> None:
    java = HERE / "java"
    jars = into / "jars"
    fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
    timed("mvn", "--batch-mode", "--quiet", "--file", java / "pom.xml", *fetch)
    timed("javac", "-cp", jars / "*", "-d", into, *java.glob("*.java"))


def class_path() -> str:
    sources = b"".join(path.read_bytes() for path in sorted((HERE / "java").glob("*.*")))
    folder = cached(TARGET / "bench-java" / hashlib.sha256(sources).hexdigest()[:12], build)
    return os.pathsep.join([str(folder), str(folder / "jars" / "*")])


def drools_rules(dataset: Dataset, tuning: DroolsTuning) -> str:
    """The workload's own rules, with expiries added and each empty action made to count."""

    def count(rule: re.Match[str]) -> str:
        stamps = [f"${name}" for name in re.findall(r"\$(\w+) :", rule[0]) if is_timestamp(name)]
        return f"{rule[0]}    tally.update( {' + '.join(stamps)} );\n"

    text = re.sub(r"^when\n.*?^then\n", count, dataset.rules.read_text(), flags=re.S | re.M)
    for kind, life in tuning.expires.items():
        text = text.replace(f"declare {kind}\n", f"declare {kind}\n    @expires( {life} )\n")
    return f"package workload;\nglobal peers.Tally tally;\n{text}"


def esper_statements(dataset: Dataset) -> str:
    if dataset.name != "manyrules":
        return source(dataset.name, "epl").read_text()
    filters = re.findall(r'symbol == "(\w+)", price > ([\d.]+)', dataset.rules.read_text())
    return "".join(
        f"select ts as timestamps from Tick(symbol = '{symbol}', price > {threshold});\n"
        for symbol, threshold in filters
    )


class JavaPeer:
    """A warmed-up engine that waits for its turns. It takes the first `events` events."""

    def __init__(
        self, settings: Settings, engine: str, dataset: Dataset, most: int | None = None
    ) -> None:
        self.label = f"{dataset.name}: {engine}"
        if engine == "drools":
            tuning = DROOLS_TUNING[dataset.name]
            text, properties = drools_rules(dataset, tuning), tuning.properties()
            self.events = min(dataset.events, settings.slow_events // tuning.slowness)
        else:
            text, properties = esper_statements(dataset), []
            self.events = min(dataset.events, most or settings.slow_events)
        properties.append(f"-DmillisPerEvent={dataset.millis_per_event}")
        rules = settings.scratch / f"{dataset.name}.{engine}"
        rules.write_text(text)
        self.process = subprocess.Popen(
            ["java", *JVM_OPTIONS, *properties, "-cp", class_path(), "peers.Peer"]
            + [engine, str(rules), str(START_TS), str(self.events), *dataset.arguments()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        expect(self.label, self.reply(), ["ready"])

    def reply(self) -> list[str]:
        assert self.process.stdout
        if words := self.process.stdout.readline().split():
            return words
        raise BenchmarkError(f"{self.label} exited with {self.process.wait()}")

    def run(self) -> tuple[float, Answer]:
        assert self.process.stdin
        print("run", file=self.process.stdin, flush=True)
        seconds, count, checksum = self.reply()
        return float(seconds), Answer(int(count), int(checksum))

    def matching(self, answer: Answer) -> Contender:
        def run() -> float:
            seconds, theirs = self.run()
            expect(f"{self.label} against whilst", theirs, answer)
            return seconds

        return Contender(self.events, run)

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
