"""A run in slices, and handing them to an executor."""

import os
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, final

import pyarrow as pa

from whilst import _arguments, _native
from whilst._arguments import StrPath
from whilst._errors import InvalidArgumentError
from whilst._requests import RunRequest
from whilst._result import Place, Result, read_summary, warn, warnings_of
from whilst._run import answer
from whilst._sealed import Sealed, make


class Executor(Protocol):
    """A `concurrent.futures` executor, or a Dask client."""

    def submit(self, *args: Any, **kwargs: Any) -> Any: ...


@final
class Slice(metaclass=Sealed):
    """One stretch of time of a run, over the store as it was when it was cut.

    See `Store.replay_slices`. It can be pickled, for the same version of the package to run.
    """

    def __init__(
        self, path: Path, request: RunRequest, part: str, place: Place, reason: str | None
    ) -> None:
        self._path, self._request, self._part = path, request, part
        self._place, self._reason = place, reason

    @property
    def unsplit_because(self) -> str | None:
        """Why the run is this one slice and cannot be more, such as a lookback with no bound."""
        return self._reason

    def run(self, *, path: StrPath | None = None) -> Result:
        """Opens the store, or a later backup of it at `path`, only for reading, and runs.

        It raises `ConflictError` on any other store, and if retention has since removed rows
        that it needs. It leaves the warnings to `join_slices`.
        """
        store = _native.Store(self._path if path is None else _arguments.path(path), "read", None)
        try:
            return answer(store, self._request, self._part, self._place)
        finally:
            store.close()

    def __repr__(self) -> str:
        return f"<whilst.Slice {self._place.number + 1} of {self._place.of} in {self._path}>"


def cut(
    store: _native.Store, request: RunRequest, count: int | None, workers: int = 1
) -> list[Slice]:
    parts, reason = store.cut(request, _arguments.count("slices", count, least=1), workers)
    path, run = store.path(), uuid.uuid4().hex
    return [
        make(Slice, path, request, part, Place(run, number, len(parts)), reason)
        for number, part in enumerate(parts)
    ]


def join_slices(results: Iterable[Result]) -> Result:
    """The result of a whole run, from those of all its slices in any order.

    It raises `InvalidArgumentError` if one is missing, repeated or of another run.
    """
    parts = sorted(results, key=lambda result: result._place.number if result._place else 0)
    first = parts[0]._place if parts else None
    wanted = [first._replace(number=number) for number in range(first.of)] if first else None
    if [part._place for part in parts] != wanted:
        raise InvalidArgumentError("join_slices needs one result from each slice of one run")
    whole = _concatenate(parts)
    warn(warnings_of(whole))
    return whole


def _concatenate(parts: Sequence[Result]) -> Result:
    summary = _native.join_summaries([part._summary for part in parts])
    counts = read_summary(summary)
    table = pa.concat_tables([part.table for part in parts]).slice(0, counts.matched)
    pending = parts[-1].pending.slice(0, counts.pending)
    return make(Result, table, pending, summary, parts[0]._diagnostics)


def _is_dask(executor: object) -> bool:
    return hasattr(executor, "nthreads")


def workers_of(executor: Any) -> int:
    if not hasattr(executor, "submit"):
        wanted = "a Dask client or a concurrent.futures executor"
        raise _arguments.wrong("executor", wanted, executor)
    if _is_dask(executor):
        # A cluster that scales on demand may have no worker yet.
        return max(int(sum(executor.nthreads().values())), 2)
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1


def scatter(slices: Sequence[Slice], executor: Executor, path: StrPath | None) -> Result:
    """Runs the slices, but waits for none that the limit has no use for."""
    # Dask would otherwise hash each slice, to look for an equal task that cannot exist.
    options = {"pure": False} if _is_dask(executor) else {}
    limit, futures, results, matched = slices[0]._request.limit, [], [], 0
    try:
        for part in slices:
            futures.append(executor.submit(run_slice, part, path, **options))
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


def run_slice(part: Slice, path: StrPath | None) -> Result:
    return part.run(path=path)
