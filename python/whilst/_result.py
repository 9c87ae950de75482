"""What a replay or a query answers."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, final

import pyarrow as pa

from whilst._errors import Diagnostic, RunWarning
from whilst._sealed import Sealed, make


@final
@dataclass(frozen=True, kw_only=True)
class Summary(metaclass=Sealed):
    """How a run or a monitor has gone. See `Result.summary` and `Monitor.summary`.

    Attributes:
        read: The events and facts that were read for the rules. Slices read their overlaps twice.
        matched: The matches that were found.
        pending: The matches that wait for a deadline.
        late: The events that came after a monitor's clock had passed them.
        uncorrected: Those of them for which it could not correct everything.
        retracted: The matches that it took back.
        reread: The rows that it read again for its corrections.
        peak_state_bytes: The most memory that the rules' state was found to take on one thread.
        warnings: Reasons to doubt the result.
    """

    read: int
    matched: int
    pending: int
    late: int
    uncorrected: int
    retracted: int
    reread: int
    peak_state_bytes: int
    warnings: list[str]


def read_summary(serialized: str) -> Summary:
    given = json.loads(serialized)
    return make(Summary, **{known.name: given[known.name] for known in fields(Summary)})


class Place(NamedTuple):
    """Which slice of which run."""

    run: str
    number: int
    of: int


@final
class Result(metaclass=Sealed):
    """The matches of `Store.replay` or `Store.query`. Its `len` is their number.

    Polars, DuckDB and pyarrow read it as a table, as in `polars.DataFrame(result)`.
    """

    def __init__(
        self,
        table: pa.Table,
        pending: pa.Table,
        summary: str,
        diagnostics: Sequence[Diagnostic],
        place: Place | None = None,
    ) -> None:
        self._table, self._pending, self._summary = table, pending, summary
        self._diagnostics, self._place = diagnostics, place

    @property
    def table(self) -> pa.Table:
        """A row for each match. The columns depend on the rules, and not on what matched.

        They are `rule`, `at`, one for each plain variable `$x` named `x`, and for an event or a
        fact `$o` the columns `o.@seq`, `o.ts` and so on. If a replayed rule has an action, there
        are also `outputs` and `inserted`. A rule's `@severity` is `metadata.severity`.
        """
        return self._table

    @property
    def pending(self) -> pa.Table:
        """The matches that wait for a deadline past the end of the log, with that as their `at`."""
        return self._pending

    @property
    def summary(self) -> Summary:
        """The counts and warnings."""
        return read_summary(self._summary)

    def to_pandas(self) -> Any:
        """The table as a pandas frame, with every value exact.

        Integers are `Int64` and lists keep their Arrow type. By pyarrow's own choices, which
        `table.to_pandas()` gives, an integer beside a null would become a float.
        """
        import pandas

        def dtype(given: pa.DataType) -> Any:
            if pa.types.is_large_list(given):
                return pandas.ArrowDtype(given)
            return pandas.Int64Dtype() if given == pa.int64() else None

        return self._table.to_pandas(types_mapper=dtype)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """The table, through the Arrow PyCapsule interface."""
        return self._table.__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        """The number of matches."""
        return len(self._table)

    def __repr__(self) -> str:
        return f"{len(self):,} matches, {len(self._pending):,} pending, in a {self._table!r}"


def warnings_of(result: Result) -> list[object]:
    return [*result._diagnostics, *result.summary.warnings]


def warn(reasons: Sequence[object]) -> None:
    """Warns at the user's line that called the caller of this."""
    for reason in reasons:
        warnings.warn(str(reason), RunWarning, stacklevel=3)
