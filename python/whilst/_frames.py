"""Whatever can be appended, as named columns."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from whilst._errors import InvalidArgumentError, InvalidEventError, bad_field, bad_rows


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Rows = ArrowStream | Iterable[Mapping[str, Any]]
"""A pandas or Polars frame, anything else that gives an Arrow stream, or dicts."""

UNIFORM = {"string", "boolean", "empty"}
"""The columns of objects that pyarrow converts with no guess that could change a value."""


@dataclass
class Frame:
    rows: int
    columns: dict[str, pa.ChunkedArray | list[Any]] = field(default_factory=dict)
    deleted: list[bool] = field(default_factory=list)
    """For each row whether it is a deletion, or else empty."""

    def add(self, name: object, column: pa.ChunkedArray | list[Any]) -> None:
        if not isinstance(name, str):
            raise InvalidEventError(f"the name of a column must be text, not {name!r}")
        if name in self.columns:
            raise bad_field(name, "it has two columns")
        if name == "@deleted":
            marks = column if isinstance(column, list) else column.to_pylist()
            self.deleted = [mark is True for mark in marks]
        if name.startswith("@"):
            return
        # Its values would be taken for what they are stored as, such as a period for a number.
        has_values = not isinstance(column, list) and column.null_count < len(column)
        if has_values and isinstance(given := getattr(column, "type", None), pa.BaseExtensionType):
            raise bad_field(name, f"no field can hold a column of {given}")
        self.columns[name] = column


def read(rows: Rows, timestamp: str | None) -> Frame:
    """`timestamp` is the name that a pandas index of times gets if it has none."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(rows, pandas.DataFrame):
        return _from_pandas(pandas, rows, timestamp)
    if hasattr(rows, "__arrow_c_stream__"):
        return _from_arrow(rows)
    if isinstance(rows, Iterable) and not isinstance(rows, str | bytes | Mapping):
        return _from_dicts(list(rows))
    wanted = "a pandas or Polars DataFrame, an Arrow table or a list of dicts"
    raise InvalidArgumentError(f"`rows` must be {wanted}, not a {type(rows).__name__}")


def _from_arrow(stream: object) -> Frame:
    try:
        table = pa.RecordBatchReader.from_stream(stream).read_all()
    except pa.ArrowException as error:
        raise InvalidArgumentError(f"the rows cannot be read as a table: {error}") from error
    frame = Frame(table.num_rows)
    for name, column in zip(table.column_names, table.columns, strict=True):
        frame.add(name, column)
    return frame


def _from_dicts(rows: list[Mapping[str, Any]]) -> Frame:
    for position, row in enumerate(rows):
        if not isinstance(row, Mapping):
            reason = f"row {position}: a row must be a dict, not a {type(row).__name__}"
            raise bad_rows(reason, position, None)
    frame = Frame(len(rows))
    for name in dict.fromkeys(name for row in rows for name in row):
        frame.add(name, [row.get(name) for row in rows])
    return frame


def _from_pandas(pandas: Any, table: Any, timestamp: str | None) -> Frame:
    frame = Frame(len(table))
    for position, name in enumerate(table.index.names):
        level = table.index.get_level_values(position)
        if name is None and level.dtype.kind == "M":
            name = timestamp
        elif name is None and (level.dtype.kind in "iu" or len(level) == 0):
            continue  # It only numbers the rows.
        if name is None:
            mend = "name it with rename_axis(), or leave it out with reset_index(drop=True)"
            raise InvalidEventError(f"the frame's index has no name: {mend}")
        if name not in table.columns or not pandas.Index(table[name]).equals(level):
            frame.add(name, _from_series(pandas, name, level))
    for name, series in table.items():
        frame.add(name, _from_series(pandas, name, series))
    return frame


def _from_series(pandas: Any, name: str, series: Any) -> pa.ChunkedArray | list[Any]:
    values = getattr(series.dtype, "categories", series)
    if values.dtype == object and pandas.api.types.infer_dtype(values) not in UNIFORM:
        return [None if gap else item for item, gap in zip(series, series.isna(), strict=True)]
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise bad_field(name, error) from error
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
