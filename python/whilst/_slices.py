"""A run in slices, and handing them to an executor."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from whilst import _native
from whilst._errors import InvalidArgumentError
from whilst._run import Place, Request, Result, read_summary
from whilst._values import at_least

StrPath = str | os.PathLike[str]


class Executor(Protocol):
    """A `concurrent.futures` executor, or a Dask client."""

    def submit(self, *args: Any, **kwargs: Any) -> Any: ...


@dataclass(frozen=True)
class Slice:
    """One stretch of time of a run, over the store as it was when it was cut. It can be pickled."""

    path: Path
    """Where it looks for the store."""
    unsplit_because: str | None
    """Why the run is this one slice and cannot be more."""
    _request: Request = field(repr=False)
    _part: str = field(repr=False)
    _place: Place = field(repr=False)

    def run(self, path: StrPath | None = None) -> Result:
        """Opens the store, or a later backup of it at `path`, only for reading, and runs."""
        store = _native.Store(Path(self.path if path is None else path), "read", None)
        try:
            return self._request.answer(store, self._part, self._place)
        finally:
            store.close()


def cut(store: _native.Store, request: Request, count: int | None, workers: int = 1) -> list[Slice]:
    parts, reason = store.cut(request, at_least(1, "slices", count), workers)
    path, run = store.path(), uuid.uuid4().hex
    return [
        Slice(path, reason, request, part, Place(run, index, len(parts)))
        for index, part in enumerate(parts)
    ]


def join(results: Iterable[Result]) -> Result:
    """The result of a whole run, from those of all its slices in any order."""
    parts = sorted(results, key=lambda result: result._place.index if result._place else 0)
    first = parts[0]._place if parts else None
    wanted = [replace(first, index=index) for index in range(first.count)] if first else None
    if [part._place for part in parts] != wanted:
        raise InvalidArgumentError("join needs one result from each slice of one run")
    return _concatenate(parts)


def _concatenate(parts: Sequence[Result]) -> Result:
    summary = _native.join_summaries([part._summary for part in parts])
    counts = read_summary(summary)
    table = pa.concat_tables([part.table for part in parts]).slice(0, counts.matched)
    return Result(table, parts[-1].pending.slice(0, counts.pending), summary, parts[0]._diagnostics)


def _is_dask(executor: object) -> bool:
    return hasattr(executor, "nthreads")


def workers_of(executor: Any) -> int:
    if _is_dask(executor):
        # A cluster that scales on demand may have no worker yet.
        return max(int(sum(executor.nthreads().values())), 2)
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1


def scatter(slices: Sequence[Slice], executor: Executor, path: StrPath | None) -> Result:
    """Runs the slices, but waits for none that the limit has no use for."""
    # Dask would otherwise share a task with an equal one of another run, which may cancel it.
    options = {"pure": False} if _is_dask(executor) else {}
    limit, futures, results, matched = slices[0]._request.limit, [], [], 0
    try:
        for part in slices:
            futures.append(executor.submit(Slice.run, part, path, **options))
        for future in futures:
            results.append(future.result())
            matched += len(results[-1])
            if limit is not None and matched >= limit:
                break
    finally:
        for future in futures:
            if not future.done():
                future.cancel()
    return _concatenate(results)
