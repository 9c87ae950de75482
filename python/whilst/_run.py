"""What a replay or a query is asked, and what it answers."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypedDict

import pyarrow as pa

from whilst import _native
from whilst._errors import Diagnostic, RunWarning, diagnostics
from whilst._rules import Source
from whilst._values import Plain, Time, at_least, parameters, time_nanos


class RunOptions(TypedDict, total=False):
    """The keyword arguments that every replay and query takes."""

    start: Time | None
    """A replay gives the firings from here on. A query keeps the events that reach this far."""
    end: Time | None
    """It is not included."""
    params: Mapping[str, object] | None
    """The values of globals and of a query's parameters."""
    drain: bool
    """Takes the log as complete, so that no match is left pending."""
    limit: int | None
    """Stops after this many matches."""
    threads: int
    """The most that the run, or each of its slices, may use."""
    max_memory: int | None
    """The bytes that the rules' state may take on each thread."""


@dataclass(frozen=True)
class Request:
    source: Source
    query: str | None
    start: int | None
    end: int | None
    drain: bool
    params: dict[str, Plain]
    limit: int | None
    threads: int
    max_memory: int | None

    @staticmethod
    def of(source: Source, query: str | None, options: RunOptions) -> Request:
        for unknown in options.keys() - RunOptions.__optional_keys__:
            known = ", ".join(RunOptions.__annotations__)
            raise TypeError(f"there is no option {unknown!r}; there are {known}")
        start, end = options.get("start"), options.get("end")
        return Request(
            source,
            query,
            None if start is None else time_nanos("start", start),
            None if end is None else time_nanos("end", end),
            bool(options.get("drain")),
            parameters(options.get("params")),
            at_least(0, "limit", options.get("limit")),
            at_least(1, "threads", options.get("threads")) or 1,
            at_least(0, "max_memory", options.get("max_memory")),
        )

    def answer(
        self, store: _native.Store, part: str | None = None, place: Place | None = None
    ) -> Result:
        table, pending, summary, findings = store.run(self, part)
        return Result(table, pending, summary, diagnostics(findings, self.source.text), place)


@dataclass(frozen=True)
class Summary:
    """How a run or a monitor has gone."""

    read: int
    """The events and facts that were read for the rules."""
    matched: int
    pending: int
    """The matches that wait for a deadline."""
    late: int
    """The events that came too late for a monitor."""
    peak_state_bytes: int
    warnings: list[str]
    """Reasons to doubt the result."""


def read_summary(text: str) -> Summary:
    given = json.loads(text)
    return Summary(*(given[known.name] for known in fields(Summary)))


@dataclass(frozen=True)
class Place:
    """Which slice of which run."""

    run: str
    index: int
    count: int


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The matches of a replay or a query. Polars, DuckDB and pyarrow read it as a table."""

    table: pa.Table
    """A row for each match. The columns depend on the rules, and not on what matched."""
    pending: pa.Table
    """The matches that wait for a deadline past the end of the log, with that as their `at`."""
    _summary: str
    _diagnostics: list[Diagnostic]
    _place: Place | None = None

    @property
    def summary(self) -> Summary:
        """The counts and warnings."""
        return read_summary(self._summary)

    def to_pandas(self, **options: Any) -> Any:
        """As `pyarrow.Table.to_pandas`, but integers beside a null stay integers."""
        import pandas

        options.setdefault("types_mapper", {pa.int64(): pandas.Int64Dtype()}.get)
        return self.table.to_pandas(**options)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.table.__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"{len(self):,} matches, {len(self.pending):,} pending, in a {self.table!r}"


def announce(result: Result, *more: str | None) -> Result:
    """Raises the warnings, at the line that called the caller of this."""
    for warning in (*more, *result._diagnostics, *result.summary.warnings):
        if warning is not None:
            warnings.warn(str(warning), RunWarning, stacklevel=3)
    return result
