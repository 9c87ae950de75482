"""Casting an Arrow column to what its field holds. A cast that would change a value fails."""

import pyarrow as pa
import pyarrow.compute as pc

from whilst._errors import bad_field
from whilst._values import EXACT, EXACT_BY_BITS, UNITS, ZONED, Field

TEXT = (pa.string(), pa.large_string(), pa.string_view())
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
SCALARS = {
    "boolean": pa.bool_(),
    "long": pa.int64(),
    "double": pa.float64(),
    "Date": pa.timestamp("ns"),
    "String": pa.large_string(),
}
BAD_VALUE = (ValueError, pa.ArrowIndexError)


class Mismatch(Exception):
    """The column's type is wrong, whatever its values are."""


def conform(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray:
    try:
        return _cast(column, field)
    except (Mismatch, pa.ArrowNotImplementedError) as error:
        reason = f"a column of {column.type} cannot be stored as {field.type}"
        raise bad_field(field.name, reason) from error
    except BAD_VALUE as error:
        row, reason = _first_bad(column, field, str(error))
        raise bad_field(field.name, reason, row) from None


def _first_bad(column: pa.ChunkedArray, field: Field, reason: str) -> tuple[int, str]:
    """A cast does not say which row it failed on, so halves are tried."""
    start, length = 0, len(column)
    while length > 1:
        half = length // 2
        try:
            _cast(column.slice(start, half), field)
            start, length = start + half, length - half
        except BAD_VALUE as error:
            length, reason = half, str(error)
    return start, reason


def _cast(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray:
    given, types = column.type, pa.types
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), _arrow_type(field))])
    if types.is_dictionary(given):
        return _cast(pa.chunked_array([_decoded(chunk) for chunk in column.chunks]), field)
    if types.is_run_end_encoded(given):
        return _cast(pc.run_end_decode(column), field)
    if isinstance(given, LISTS) and field.type.startswith("List<"):
        return _lists(column, field.item())
    if types.is_timestamp(given) or types.is_date(given):
        return _times(column, field)
    if types.is_duration(given):
        return _counts(column.cast(pa.int64()), UNITS[given.unit], field)
    if types.is_decimal(given):
        return _decimals(column, field)
    if types.is_integer(given) or types.is_floating(given):
        return _numbers(column, field)
    if given in TEXT and field.type in ("String", "Date"):
        return _texts(column, field)
    if types.is_boolean(given) and field.type == "boolean":
        return column
    raise Mismatch


def _arrow_type(field: Field) -> pa.DataType:
    return SCALARS.get(field.type) or pa.large_list(SCALARS[field.item().type])


def _decoded(chunk: pa.DictionaryArray) -> pa.Array:
    values = chunk.dictionary
    return (values.cast(pa.large_string()) if values.type in TEXT else values).take(chunk.indices)


def _lists(column: pa.ChunkedArray, item: Field) -> pa.ChunkedArray:
    lengths = pc.list_value_length(column).cast(pa.int64()).fill_null(0)
    offsets = pa.concat_arrays([pa.array([0], pa.int64()), *pc.cumulative_sum(lengths).chunks])
    items = _cast(pa.chunked_array([chunk.flatten() for chunk in column.chunks]), item)
    nulls = column.is_null().combine_chunks()
    lists = pa.LargeListArray.from_arrays(offsets, items.combine_chunks(), mask=nulls)
    return pa.chunked_array([lists])


def _texts(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray:
    if field.needs_zone():
        is_zoned = pc.match_substring_regex(column.cast(pa.large_string()), ZONED)
        if not pc.all(is_zoned).as_py():
            field.refuse_naive()
    return column


def _times(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray:
    if field.type != "Date" and not field.is_time:
        raise Mismatch
    zone = getattr(column.type, "tz", None)
    if zone is None:
        field.refuse_naive()
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if field.type == "Date":
        return column.cast(pa.timestamp("ns", zone))
    return _counts(column.cast(pa.int64()), UNITS[column.type.unit], field)


def _counts(ticks: pa.ChunkedArray, tick: int, field: Field) -> pa.ChunkedArray:
    """From a number of `tick` nanoseconds to a number of the field's unit."""
    if field.type not in ("long", "double"):
        raise Mismatch
    if field.type == "double":
        ticks = ticks.cast(pa.float64(), safe=False)
    if tick >= field.unit:
        return pc.multiply_checked(ticks, tick // field.unit)
    counts = pc.divide(ticks, field.unit // tick)
    if field.type == "long" and not pc.multiply(counts, field.unit // tick).equals(ticks):
        raise ValueError(f"it is not a whole number of its unit, {field.unit} ns")
    return counts


def _numbers(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray:
    is_whole = pa.types.is_integer(column.type)
    if field.type == "double" or (field.type == "Date" and not is_whole):
        return column.cast(pa.float64())
    if field.type not in ("long", "Date"):
        raise Mismatch
    if pa.types.is_floating(column.type):
        # pandas turns integers into floats as soon as one is missing.
        exact = EXACT_BY_BITS[column.type.bit_width]
        column = column.cast(pa.float64())
        if _reaches(column, exact):
            raise ValueError("it is a float so large that it may have been rounded: use Int64")
    return column.cast(pa.int64())


def _decimals(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray:
    if field.type == "long":
        return column.cast(pa.int64())
    if field.type == "Date":
        wide = column.cast(pa.decimal256(column.type.precision, column.type.scale))
        nanos = pc.multiply(wide, pa.scalar(field.unit, pa.decimal256(15)))
        return nanos.cast(pa.int64()).cast(pa.timestamp("ns"))
    if field.type != "double":
        raise Mismatch
    # Arrow's own cast can miss the nearest double: 19.99 would not equal a rule's 19.99.
    doubles = column.cast(pa.large_string()).cast(pa.float64())
    if _reaches(doubles, EXACT):
        raise ValueError("it is too large for a double to hold exactly")
    return doubles


def _reaches(doubles: pa.ChunkedArray, size: int) -> bool:
    return bool(pc.any(pc.greater_equal(pc.abs(doubles), float(size))).as_py())
