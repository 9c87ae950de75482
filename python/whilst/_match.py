"""One match of a monitor."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, final

from whilst import _native
from whilst._sealed import Sealed, make


@final
class Match(metaclass=Sealed):
    """One firing of a monitor's rule. See `Monitor.poll` and `Store.matches`.

    Its times are datetimes in UTC, rounded down to the microsecond. An event or a fact is a dict
    of `@type`, `@seq` and its fields.
    """

    def __init__(self, native: _native.Match) -> None:
        self._native = native

    @property
    def id(self) -> int | None:
        """A monitor numbers its matches from 1, without gaps. A pending match has none."""
        return self._native.id()

    @property
    def rule(self) -> str:
        """The name of the rule."""
        return self._native.rule()

    @property
    def at(self) -> datetime:
        """When it fired, in event time. For a pending match this is its deadline."""
        return self._native.at()

    @property
    def late(self) -> bool:
        """Whether a plain filter fired for an event that came too late for the other rules."""
        return self._native.late()

    @property
    def metadata(self) -> dict[str, Any]:
        """The rule's annotations that mean nothing to whilst, such as `@severity( "high" )`."""
        return self._native.metadata()

    @property
    def bindings(self) -> dict[str, Any]:
        """The variables, without their `$`."""
        return self._native.bindings()

    @property
    def outputs(self) -> list[tuple[str | None, Any]]:
        """What the action sent, each with its channel, or printed, with None."""
        return self._native.outputs()

    @property
    def inserted(self) -> list[dict[str, Any]]:
        """The events and facts that the action inserted."""
        return self._native.inserted()

    def __eq__(self, other: object) -> bool:
        """Matches are equal if all their attributes are. They cannot be hashed."""
        return self._native == other._native if isinstance(other, Match) else NotImplemented

    def __str__(self) -> str:
        """The line of JSON that the command line prints, with times to the nanosecond."""
        return self._native.json()

    def __repr__(self) -> str:
        return f"<whilst.Match {self}>"


def wrapped(matches: Iterable[_native.Match]) -> list[Match]:
    return [make(Match, native) for native in matches]
