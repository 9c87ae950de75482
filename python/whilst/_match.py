"""One match of a monitor, and its retraction."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, final

from whilst import _native
from whilst._sealed import Sealed, make


@final
@dataclass(frozen=True, kw_only=True)
class Episode(metaclass=Sealed):
    """A stretch of time in which an `@once` rule holds for one key. See `Match.episode`.

    Attributes:
        has_ended: Whether the match is its end.
        key: The values of the key of `@once`.
        began: The `at` of its start. A rule without `@resolve` does not remember that.
    """

    has_ended: bool
    key: tuple[Any, ...]
    began: datetime | None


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
        """A monitor numbers its matches and retractions from 1. A pending match has none."""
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
        """Whether it was found only when a late event came, after the clock had passed it."""
        return self._native.late()

    @property
    def replaces(self) -> int | None:
        """The id of the retracted match that had the same rule, instant, and events or group."""
        return self._native.replaces()

    @property
    def episode(self) -> Episode | None:
        """The episode that it begins or ends, if its rule has `@resolve`."""
        if (episode := self._native.episode()) is None:
            return None
        has_ended, key, began = episode
        return make(Episode, has_ended=has_ended, key=tuple(key), began=began)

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


@final
class Retraction(metaclass=Sealed):
    """Takes back a match that a late event has undone. See `Monitor.poll_changes`."""

    def __init__(self, native: _native.Retraction) -> None:
        self._native = native

    @property
    def id(self) -> int:
        """Its own id, in one run with those of the matches."""
        return self._native.id()

    @property
    def retracts(self) -> int:
        """The id of the match that it takes back. No match is retracted twice."""
        return self._native.retracts()

    @property
    def was(self) -> Match:
        """That match."""
        return make(Match, self._native.was())

    def __eq__(self, other: object) -> bool:
        """Retractions are equal if all their attributes are. They cannot be hashed."""
        return self._native == other._native if isinstance(other, Retraction) else NotImplemented

    def __str__(self) -> str:
        """The line of JSON that the command line prints."""
        return self._native.json()

    def __repr__(self) -> str:
        return f"<whilst.Retraction {self}>"


def wrapped(lines: Iterable[_native.Match | _native.Retraction]) -> list[Match]:
    return [make(Match, native) for native in lines if isinstance(native, _native.Match)]


def changes(lines: Iterable[_native.Match | _native.Retraction]) -> list[Match | Retraction]:
    return [
        make(Match, native) if isinstance(native, _native.Match) else make(Retraction, native)
        for native in lines
    ]
