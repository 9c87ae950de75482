"""Rules that run on events as they are appended."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from whilst import _native
from whilst._errors import InvalidArgumentError
from whilst._native import Match
from whilst._run import Summary, read_summary
from whilst._values import LONGS, Plain, moment


@dataclass(frozen=True)
class Options:
    name: str
    start: int | None
    starts_now: bool
    lateness: int | None
    clock: str | None
    idle: int | None
    never_idle: bool
    max_ahead: int | None
    params: dict[str, Plain]
    max_memory: int | None
    accept_gap: bool


class Monitor:
    """A monitor that is open here. See `Store.monitor`.

    It works only inside `poll` and `catch_up`. Each match is stored once, and is given again
    after a restart until it has been acknowledged.
    """

    def __init__(self, native: _native.Monitor) -> None:
        self._native = native

    def poll(self, timeout: float | None = None) -> list[Match]:
        """The next matches, once they are durable. It waits up to `timeout` seconds for some."""
        if timeout is not None and not timeout >= 0:
            raise InvalidArgumentError(f"`timeout` must be a number of seconds, not {timeout}")
        return self._native.poll(None if timeout is None else int(min(timeout * 1e9, LONGS.stop)))

    def catch_up(self) -> list[Match]:
        """The next matches in what is stored, or none once it is all read.

        It never waits, and the machine clock does not move the monitor's meanwhile.
        """
        return self._native.catch_up()

    def ack(self, match: Match) -> None:
        """Says that this match and all before it have been delivered."""
        self._native.ack(match)

    @property
    def clock(self) -> datetime | None:
        """An event that enters before this is late."""
        nanos = self._native.clock()
        return None if nanos is None else moment(nanos)

    @property
    def summary(self) -> Summary:
        """Its counts since it was opened."""
        return read_summary(self._native.summary())

    def pending(self) -> list[Match]:
        """The matches that wait for a deadline, each with that as its `at`."""
        return self._native.pending()

    def notices(self) -> list[str]:
        """Takes what an operator should hear of, such as late events."""
        return self._native.notices()

    def close(self) -> None:
        """Stores the acknowledgements, and lets another process open the monitor."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
