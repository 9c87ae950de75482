"""Durable ingest by `whilst serve` over HTTP, against `whilst ingest` of the same files."""

from __future__ import annotations

import http.client
import itertools
import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
from harness import (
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
from product import Store, timed

WAYS = [(10_000, 1), (10_000, 4), (100_000, 1), (100_000, 4)]
"""The rows in a body, and how many senders there are."""


class Server:
    """A server on a free port of loopback, which is stopped when its `with` block ends."""

    def __init__(self, binary: Path, folder: Path, lines: str) -> None:
        folder.mkdir(exist_ok=True)
        file = folder / "serve.toml"
        file.write_text(f'http.listen = "127.0.0.1:0"\n{lines}')
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [binary, "serve", file], stdout=subprocess.PIPE, stderr=log, text=True
            )
        said = self.process.stdout.readline() if self.process.stdout else ""
        if not said.startswith("listening on"):
            raise BenchmarkError(f"whilst serve did not start:\n{(folder / 'log').read_text()}")
        self.address = said.split("/")[2]
        self.headers = {"Authorization": f"Bearer {(folder / 'token').read_text()}"}

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address)

    def ask(self, connection: http.client.HTTPConnection, path: str, body: bytes | None) -> str:
        connection.request("GET" if body is None else "POST", path, body, self.headers)
        response = connection.getresponse()
        text = response.read().decode()
        if response.status != 200:
            raise BenchmarkError(f"{path}: {response.status} {text}")
        return text


def bodies(path: Path, rows: int) -> list[bytes]:
    """A file of CSV in pieces, each under the header."""
    with path.open("rb") as lines:
        header = next(lines)
        pieces = iter(lambda: b"".join(itertools.islice(lines, rows)), b"")
        return [header + piece for piece in pieces]


def posting(settings: Settings, store: Store, rows: int, connections: int) -> Contender:
    """Each connection is a sender that numbers its bodies, and waits for each answer."""
    dataset = store.dataset
    by_type = {kind: bodies(path, rows) for kind, path in dataset.inputs.items()}
    placed = [
        (place / len(pieces), kind, body)
        for kind, pieces in by_type.items()
        for place, body in enumerate(pieces)
    ]
    requests = [(kind, body) for _, kind, body in sorted(placed, key=lambda one: one[0])]
    lines = f"store = {json.dumps(str(store.path))}\n"
    lines += "".join(f'source.{kind} = {{ kind = "http", type = "{kind}" }}\n' for kind in by_type)
    folder = settings.scratch / "server"

    def send(server: Server, sender: int) -> None:
        connection = server.connect()
        for seq, (kind, body) in enumerate(requests[sender::connections]):
            server.ask(connection, f"/ingest/{kind}?sender={sender}&seq={seq}", body)
        connection.close()

    def run() -> float:
        # As in `ingest`, no monitor runs, so a store with the types is made first.
        store.remove()
        kind = next(iter(by_type))
        timed(settings.whilst, "ingest", store.path, "--rules", dataset.rules, f"{kind}=-")
        with Server(settings.whilst, folder, lines) as server:
            began = time.perf_counter()
            with ThreadPoolExecutor(connections) as pool:
                list(pool.map(send, [server] * connections, range(connections)))
            seconds = time.perf_counter() - began
        shutil.rmtree(folder)
        expect(f"{dataset.name}: events posted", store.stored_events(), dataset.events)
        return seconds

    return Contender(dataset.events, run)


def measure(settings: Settings) -> None:
    rows: list[list[str]] = []
    for name in settings.choose(datasets.NAMES, ["filter", "correlate", "overlap"]):
        dataset = datasets.load(settings, name, settings.events)
        progress(f"{name}: {dataset.events:,} events over HTTP")
        with Store(settings, dataset) as store:
            contenders = {"files": Contender(dataset.events, store.ingest)}
            contenders |= {str(way): posting(settings, store, *way) for way in WAYS}
            rates = take_turns(contenders, settings.rounds)
        for size, senders in WAYS:
            posted, read = rates[str((size, senders))], rates["files"]
            figures = [millions(posted), millions(read), times(posted / read)]
            rows.append([name, f"{size:,}", str(senders), *figures])

    header = ["Workload", "Rows in a body", "Senders", "HTTP", "Files", "HTTP ÷ files"]
    caption = f"Durable ingest of {settings.events:,} events from CSV, in million events a second:"
    print_table(caption, header, rows)
