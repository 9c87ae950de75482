"""Logs in JSON Lines: their size in a store, against their gzip."""

from __future__ import annotations

import gzip
import json
import random
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

from datasets import cached
from generate import START_TS
from harness import Settings, expect, figure, print_table, progress, times
from product import instant, timed

T = TypeVar("T")
Rows = Iterator[dict[str, object]]

WORDS = ["shop", "news", "help", "blog", "garden", "kitchen", "tools", "offers", "books", "sport"]
SYSTEMS = ["Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "Macintosh; Intel Mac OS X 10_15_7"]


def popular(rng: random.Random, choices: Sequence[T]) -> Callable[[], T]:
    """The n-th is drawn 1/n as often as the first."""
    weights = list(accumulate(1 / rank for rank in range(1, len(choices) + 1)))
    return lambda: rng.choices(choices, cum_weights=weights)[0]


def web(rng: random.Random, count: int) -> Rows:
    """Visits of a few requests each. No request has a random id, which nothing could compress."""
    agents = [
        f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{n}.0 Safari/537.36"
        for n in range(150, 90, -1)
        for system in SYSTEMS
    ]
    agent = popular(rng, agents)
    addresses = [".".join(str(rng.randrange(1, 255)) for _ in range(4)) for _ in range(100_000)]
    visitor = popular(rng, [(address, agent()) for address in addresses])
    paths = [f"/{'/'.join(rng.sample(WORDS, 2))}/{rng.randrange(10**5)}" for _ in range(20_000)]
    page = popular(rng, [(path, int(rng.lognormvariate(9, 1.2))) for path in paths])
    visits: list[tuple[tuple[str, str], str | None]] = [(visitor(), None) for _ in range(50)]
    offset = 0
    for _ in range(count):
        offset += int(rng.expovariate(1 / 50))
        place, (path, size) = rng.randrange(len(visits)), page()
        (address, browser), before = visits[place]
        visits[place] = (visitor(), None) if rng.random() < 0.2 else ((address, browser), path)
        status = rng.choices([200, 304, 404, 500], [88, 8, 3, 1])[0]
        yield {
            "time": instant(offset),
            "client": address,
            "method": "GET" if rng.random() < 0.95 else "POST",
            "path": path,
            "status": status,
            "bytes": size if status == 200 else 0,
            "seconds": round(rng.lognormvariate(-3.5, 1), 3),
            "referrer": before and f"https://www.example.com{before}",
            "agent": browser,
        }


def sparse(rng: random.Random, count: int) -> Rows:
    """Each row has one of 200 keys."""
    for row in range(count):
        yield {"ts": START_TS + row, f"gauge{rng.randrange(200)}": rng.random()}


def write(rows: Rows, folder: Path) -> None:
    plain = folder / "log.jsonl"
    with plain.open("w") as out:
        out.writelines(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    with plain.open("rb") as text, gzip.open(folder / "log.gz", "wb", compresslevel=6) as packed:
        shutil.copyfileobj(text, packed)


def size(settings: Settings) -> None:
    table: list[list[str]] = []
    for name, rows in {"web": web, "sparse": sparse}.items():
        count, store = settings.events, settings.scratch / f"log-{name}"
        progress(f"{name}: size of {count:,} rows")
        fill = partial(write, rows(random.Random(1), count))
        folder = cached(settings.data / f"log-{name}-{count}", fill)
        timed(settings.whilst, "ingest", store, f"Row={folder / 'log.jsonl'}")
        stored = int(timed(settings.whilst, "events", store, "--count").stdout)
        expect(f"{name}: rows stored", stored, count)
        ours = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
        plain, packed = ((folder / file).stat().st_size for file in ("log.jsonl", "log.gz"))
        each = [figure(total / count) for total in (plain, packed, ours)]
        table.append([name, *each, times(ours / packed)])
        shutil.rmtree(store)

    caption = f"Bytes on disk for each of {settings.events:,} rows, with an inferred type:"
    print_table(caption, ["Log", "JSON Lines", "gzip", "whilst", "whilst ÷ gzip"], table)
