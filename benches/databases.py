"""DuckDB, as a query engine and as a file, and SQLite as a file."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

import duckdb

from datasets import Dataset, cached, is_timestamp, source
from harness import Answer, Contender, expect
from product import timed

Connection = duckdb.DuckDBPyConnection


def connect(path: Path | None = None, threads: int | None = None) -> Connection:
    connection = duckdb.connect(path or ":memory:", config={"threads": threads} if threads else {})
    connection.execute("SET enable_progress_bar = false")
    return connection


def scalar(connection: Connection, query: str) -> int:
    return int(connection.execute(query).fetchall()[0][0] or 0)


def columns(csv: Path) -> dict[str, str]:
    """The SQL type of each column, so that no peer spends time guessing."""
    types = {"symbol": "VARCHAR", "price": "DOUBLE", "amount": "DOUBLE"}
    with csv.open() as lines:
        return {name: types.get(name, "BIGINT") for name in next(lines).strip().split(",")}


def create_tables(connection: Connection, dataset: Dataset) -> None:
    for kind, csv in dataset.inputs.items():
        connection.execute(
            f'CREATE TABLE "{kind}" AS FROM read_csv('
            f"?, header = true, auto_detect = false, columns = {columns(csv)})",
            [str(csv)],
        )


def as_parquet(dataset: Dataset) -> Dataset:
    """The same events, as DuckDB writes them by default."""

    def write(folder: Path) -> None:
        with connect() as connection:
            create_tables(connection, dataset)
            for kind in dataset.inputs:
                connection.table(f'"{kind}"').write_parquet(str(folder / f"{kind}.parquet"))

    home = next(iter(dataset.inputs.values())).parent
    folder = cached(home.with_name(f"{home.name}-parquet"), write)
    return replace(dataset, inputs={kind: folder / f"{kind}.parquet" for kind in dataset.inputs})


class DuckQuery:
    """A workload's tuned SQL on one thread, over tables that are already in memory."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.query = source(dataset.name, "sql").read_text().strip().rstrip(";")
        self.connection = connect()
        create_tables(self.connection, dataset)
        if "Tick" in dataset.inputs:
            # An enum is DuckDB's dictionary code, and two or three times faster than text here.
            self.connection.execute(
                "CREATE TYPE ticker AS ENUM (SELECT DISTINCT symbol FROM Tick ORDER BY symbol);"
                "CREATE OR REPLACE TABLE Tick AS SELECT * REPLACE (symbol::ticker AS symbol)"
                " FROM Tick"
            )
        self.connection.execute("SET threads = 1")

    def close(self) -> None:
        self.connection.close()

    def answer(self) -> Answer:
        result = self.connection.execute(self.query)
        stamps = [i for i, column in enumerate(result.description) if is_timestamp(column[0])]
        rows = result.fetchall()
        return Answer(len(rows), sum(row[i] for row in rows for i in stamps) % 2**64)

    def counting(self, matches: int) -> Contender:
        def run() -> float:
            began = time.perf_counter()
            count = scalar(self.connection, f"SELECT count(*) FROM ({self.query})")
            seconds = time.perf_counter() - began
            expect(f"{self.dataset.name}: DuckDB", count, matches)
            return seconds

        return Contender(self.dataset.events, run)


def count_rows(dataset: Dataset) -> str:
    return "SELECT " + " + ".join(f'(SELECT count(*) FROM "{kind}")' for kind in dataset.inputs)


def duckdb_ingest(dataset: Dataset, file: Path) -> float:
    """Load a new database file on all cores, and checkpoint it."""
    file.unlink(missing_ok=True)
    began = time.perf_counter()
    with connect(file) as connection:
        create_tables(connection, dataset)
        connection.execute("CHECKPOINT")
    seconds = time.perf_counter() - began
    with connect(file) as connection:
        expect("rows in DuckDB", scalar(connection, count_rows(dataset)), dataset.events)
    return seconds


def sqlite_ingest(dataset: Dataset, file: Path) -> float:
    """Load a new database file in one transaction, then index each event's start and end."""
    file.unlink(missing_ok=True)
    script = ["PRAGMA synchronous = FULL;", "PRAGMA cache_size = -1000000;", "BEGIN;"]
    for kind, csv in dataset.inputs.items():
        fields = columns(csv)
        declared = ", ".join(f'"{name}" {sql_type}' for name, sql_type in fields.items())
        end = "ts + length" if "length" in fields else "ts"
        script += [
            f'CREATE TABLE "{kind}" ({declared});',
            f'.import --csv --skip 1 "{csv.as_posix()}" {kind}',
            f'CREATE INDEX {kind}_start ON "{kind}" (ts);',
            f'CREATE INDEX {kind}_end ON "{kind}" ({end});',
        ]
    seconds = timed("sqlite3", "-bail", file, stdin="\n".join([*script, "COMMIT;"])).seconds
    rows = int(timed("sqlite3", file, count_rows(dataset)).stdout)
    expect("rows in SQLite", rows, dataset.events)
    return seconds
