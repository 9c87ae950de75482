"""Single Python objects as values, times and durations."""

from __future__ import annotations

import enum
import numbers
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

from whilst import _native
from whilst._errors import InvalidArgumentError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LONGS = range(-(2**63), 2**63)
EXACT = 2**53
"""Below this, every whole number is a double of its own."""
UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

Time = datetime | date | str
"""Without a zone it is UTC. Text is RFC 3339, or a date alone."""
Duration = timedelta | str
"""Text is written as in rules: `1h30m`."""


@dataclass(frozen=True)
class Instant:
    nanos: int


Plain: TypeAlias = "bool | int | float | str | Instant | list[Plain] | None"
"""What the native module takes."""


class Field(NamedTuple):
    name: str
    type: str
    """As a `declare` spells it."""
    unit: int = UNITS["ms"]
    """The nanoseconds that a 1 in it stands for, where it is a time or a duration."""
    is_time: bool = False
    """Whether it is known to be one of those, although it may be a number."""
    zone: str | None = None

    def item(self) -> Field:
        """Of a list."""
        return self._replace(type=self.type.removeprefix("List<").removesuffix(">"))

    def refuse_naive(self) -> None:
        if self.zone is not None:
            raise ValueError(f"it has @zone({self.zone!r}), so its times must come with a zone")


ANY = Field("", "")


def plain(value: Any, field: Field = ANY) -> Plain:
    """Raises `ValueError` if that would change the value. The store checks the type."""
    if value is None or is_missing(value):
        return None
    if isinstance(value, enum.Enum):
        return plain(value.value, field) if isinstance(value, str | int) else value.name
    if isinstance(value, str):
        value.encode()  # It may hold half of a surrogate pair.
        return value
    if isinstance(value, bool):
        return value
    if isinstance(value, date):
        return _time(value, field)
    if isinstance(value, timedelta):
        return _count(_nanos(value), field)
    if isinstance(value, list | tuple):
        return [plain(item, field.item()) for item in value]
    if type(value).__module__ == "numpy":
        return _from_numpy(value, field)
    if isinstance(value, numbers.Integral):
        return _whole(int(value), field)
    if isinstance(value, float | Decimal):
        return _fraction(value, field)
    raise ValueError(f"no field can hold a {type(value).__name__}")


def is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def _from_numpy(value: Any, field: Field) -> Plain:
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if getattr(value, "ndim", 0) > 0:
        return plain(list(value), field)
    if kind in ("M", "m"):
        nanos = value.astype(f"{kind}8[ns]")
        if value != value:
            return None
        if nanos.astype(value.dtype) != value:
            raise ValueError(f"{value} does not fit in 64 bits of nanoseconds")
        if kind == "m":
            return _count(int(nanos.astype("i8")), field)
        field.refuse_naive()
        return _instant(int(nanos.astype("i8")), field)
    if kind in ("b", "i", "u", "f"):
        return plain(float(value) if kind == "f" else value.item(), field)
    raise ValueError(f"no field can hold a {type(value).__name__}")


def _whole(number: int, field: Field) -> int:
    if number not in LONGS:
        raise ValueError(f"{number} does not fit in a long")
    return _exact(number) if field.type == "double" else number


def _exact(number: int) -> int:
    if abs(number) > EXACT:
        raise ValueError(f"{number} is too large for a double to hold exactly")
    return number


def _fraction(number: float | Decimal, field: Field) -> int | float:
    if not Decimal(number).is_finite() or number != int(number):
        return float(number)
    if field.type != "long":
        return number if isinstance(number, float) else float(_exact(int(number)))
    if isinstance(number, float) and abs(number) >= EXACT:
        raise ValueError(f"{number} is a float so large that it may have been rounded")
    return _whole(int(number), field)


def _time(value: date, field: Field) -> Plain:
    at = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if at.utcoffset() is None:
        field.refuse_naive()
        at = at.replace(tzinfo=UTC)
    return _instant(_nanos(at - EPOCH), field)


def _instant(nanos: int, field: Field) -> Plain:
    if nanos not in LONGS:
        raise ValueError("the time is outside the years 1678 to 2261")
    return _count(nanos, field) if field.is_time and field.type != "Date" else Instant(nanos)


def _nanos(length: timedelta) -> int:
    micros = (length.days * 86_400 + length.seconds) * 10**6 + length.microseconds
    return micros * 1_000 + int(getattr(length, "nanoseconds", 0))  # pandas has those.


def _count(nanos: int, field: Field) -> int | float:
    if field.type == "double":
        return nanos / field.unit
    if field.type not in ("long", ""):
        raise ValueError(f"a duration is not a valid {field.type}")
    if nanos % field.unit:
        raise ValueError(f"{nanos} ns is not a whole number of its unit, {field.unit} ns")
    return _whole(nanos // field.unit, field)


def moment(nanos: int) -> datetime:
    """Called by the native module too. It rounds down to a microsecond."""
    return EPOCH + timedelta(microseconds=nanos // 1_000)


def argument(name: str, value: object) -> Plain:
    try:
        return plain(value)
    except ValueError as error:
        raise InvalidArgumentError(f"`{name}`: {error}") from None


def parameters(given: Mapping[str, object] | None) -> dict[str, Plain]:
    return {name: argument(name, value) for name, value in (given or {}).items()}


def time_nanos(name: str, value: Time) -> int:
    given = argument(name, value)
    if isinstance(given, str):
        return _native.parse_time(given)
    if isinstance(given, Instant):
        return given.nanos
    raise InvalidArgumentError(f"`{name}` must be a datetime, a date or text, not {value!r}")


def duration_nanos(name: str, value: Duration | None) -> int | None:
    if value is None:
        return None
    if isinstance(value, str):
        return _native.parse_duration(value)
    if isinstance(value, timedelta) and 0 <= _nanos(value) < LONGS.stop:
        return _nanos(value)
    raise InvalidArgumentError(f'`{name}` must be a timedelta or text such as "5s", not {value!r}')


def at_least(least: int, name: str, value: int | None) -> int | None:
    if value is not None and not least <= value < LONGS.stop:
        raise InvalidArgumentError(f"`{name}` must be from {least} to 2^63, not {value}")
    return value
