"""Opening a store, and the calls that start everything else."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self, Unpack

from whilst import _append, _native, _slices
from whilst._errors import Diagnostic, InvalidArgumentError, diagnostics
from whilst._frames import Rows
from whilst._monitor import Monitor, Options
from whilst._rules import Rules, Source
from whilst._run import Request, Result, RunOptions, announce
from whilst._slices import Executor, Slice, StrPath
from whilst._values import Duration, Time, at_least, duration_nanos, parameters, time_nanos

MODES = ("create", "write", "read")


class Store:
    """A durable log of events and facts in a directory. Threads and processes can share one."""

    def __init__(
        self,
        path: StrPath | None = None,
        mode: Literal["create", "write", "read"] = "create",
        *,
        busy_timeout: Duration | None = None,
    ) -> None:
        """Opens a store, or without a path makes one that is removed when it is closed.

        Only the mode "create" makes a store that is not there. `busy_timeout` is how long a
        write waits for another process before it raises `BusyError`; the default is for ever.
        """
        if mode not in MODES or (path is None and mode != "create"):
            raise InvalidArgumentError(f"`mode` must be one of {MODES}; the last two need a path")
        where = None if path is None else Path(path).absolute()
        self._native = _native.Store(where, mode, duration_nanos("busy_timeout", busy_timeout))
        self._path = self._native.path()

    @property
    def path(self) -> Path:
        """Its directory."""
        return self._path

    def types(self) -> dict[str, dict[str, str]]:
        """The stored types, each with the types of its fields."""
        stored = self._native.types(None)
        return {name: {field[0]: field[1] for field in fields} for name, _, fields in stored}

    def declare(self, rules: Rules) -> None:
        """Stores the types that the text declares, or adds to the stored ones."""
        self._native.declare(Source.of(rules))

    def append(
        self, type: str, rows: Rows, *, stream: str = "DEFAULT", timestamp: str | None = None
    ) -> range:
        """Appends rows of one type, all or none, durably, and gives their sequence numbers.

        A type that is not stored yet is inferred from the rows, as an event type. `timestamp`
        then names its column of times, if it has several.
        """
        return _append.append(self._native, type, stream, rows, timestamp)

    def advance(self, to: Time, *, force: bool = False) -> None:
        """Records that every event before `to` has been appended. It cannot be taken back.

        Only `force` lets it pass the machine clock.
        """
        self._native.advance(time_nanos("to", to), force)

    def check(self, rules: Rules) -> list[Diagnostic]:
        """Gives the warnings about the rules, or raises `InvalidRuleError`."""
        source = Source.of(rules)
        return diagnostics(self._native.check(source)[0], source.text)

    def explain(self, rules: Rules) -> str:
        """What each rule keeps and for how long, its lookback, and its plan."""
        return self._native.check(Source.of(rules))[1]

    def replay(
        self,
        rules: Rules,
        *,
        executor: Executor | None = None,
        slices: int | None = None,
        worker_path: StrPath | None = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Runs the rules over the stored events as time passed, and gives their firings in order.

        With an `executor` the run is cut into at most `slices` slices, by default a few for each
        worker, and the result is the same. The workers open the store at `worker_path`, by
        default its own.
        """
        request = Request.of(Source.of(rules), None, options)
        return announce(*self._run(request, executor, slices, worker_path))

    def query(
        self,
        rules: Rules,
        name: str | None = None,
        *,
        executor: Executor | None = None,
        slices: int | None = None,
        worker_path: StrPath | None = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Gives every match of the query or rule of this name, with no flow of time.

        Without a name, `rules` is bare conditions, such as `$o : Order( amount > 5 )`. The other
        arguments are as for `replay`.
        """
        return announce(*self._run(_query(rules, name, options), executor, slices, worker_path))

    def replay_slices(
        self, rules: Rules, *, slices: int, **options: Unpack[RunOptions]
    ) -> list[Slice]:
        """A replay in at most so many slices, with about as many events in each. See `join`."""
        return _slices.cut(self._native, Request.of(Source.of(rules), None, options), slices)

    def query_slices(
        self, rules: Rules, name: str | None = None, *, slices: int, **options: Unpack[RunOptions]
    ) -> list[Slice]:
        """As `replay_slices`, for a query."""
        return _slices.cut(self._native, _query(rules, name, options), slices)

    def monitor(
        self,
        name: str,
        rules: Rules,
        *,
        start: Time | None = None,
        lateness: Duration | None = None,
        clock: str | None = None,
        idle: Duration | Literal[False] | None = None,
        max_ahead: Duration | None = None,
        params: Mapping[str, object] | None = None,
        max_memory: int | None = None,
        accept_gap: bool = False,
    ) -> Monitor:
        """Creates or resumes a monitor. Options that are left out keep their stored values.

        They are those of the command line. `start` may be "now", and `idle=False` turns that off.
        """
        options = Options(
            name,
            None if start is None or start == "now" else time_nanos("start", start),
            start == "now",
            duration_nanos("lateness", lateness),
            clock,
            None if idle is False else duration_nanos("idle", idle),
            idle is False,
            duration_nanos("max_ahead", max_ahead),
            parameters(params),
            at_least(0, "max_memory", max_memory),
            accept_gap,
        )
        return Monitor(self._native.monitor(Source.of(rules), options))

    def matches(self, monitor: str, *, after: int = 0) -> list[_native.Match]:
        """A monitor's stored matches with an id above `after`. It may be running anywhere."""
        return self._native.matches(monitor, at_least(0, "after", after) or 0)

    def backup(self, path: StrPath) -> None:
        """Copies the store, as it is at one instant, into a directory that is missing or empty."""
        self._native.backup(Path(path))

    def close(self) -> None:
        """Closes its files, once its monitors and the calls under way have ended."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"whilst.Store({str(self._path)!r})"

    def _run(
        self, request: Request, executor: Executor | None, count: int | None, path: StrPath | None
    ) -> tuple[Result, str | None]:
        """The result, and why it was not shared out."""
        if executor is None:
            if count is not None or path is not None:
                raise InvalidArgumentError("`slices` and `worker_path` need an `executor`")
            return request.answer(self._native), None
        slices = _slices.cut(self._native, request, count, _slices.workers_of(executor))
        reason = slices[0].unsplit_because
        return _slices.scatter(slices, executor, path), reason and f"the run is not split: {reason}"


def _query(rules: Rules, name: str | None, options: RunOptions) -> Request:
    source = Source.of(rules, bare_conditions=name is None)
    return Request.of(source, "query" if name is None else name, options)
