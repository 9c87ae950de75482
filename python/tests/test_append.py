import enum
import math
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from http import HTTPMethod, HTTPStatus

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import whilst

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
NANOS = int(NOON.timestamp()) * 10**9
PARIS = NOON.astimezone(timezone(timedelta(hours=1)))


def declare(store, spelled):
    store.declare(f"declare T @role(event) @timestamp(ts) ts : Date  x : {spelled} end")


def stored(store, field="x"):
    """In order of arrival, with times as nanoseconds."""
    column = store.query("$t : T()").table.sort_by("t.@seq")[f"t.{field}"]
    return (column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column).to_pylist()


def rows(column):
    times = [NOON] * len(column)
    if isinstance(column, list):
        return [{"ts": NOON, "x": value} for value in column]
    if isinstance(column, pd.Series):
        return pd.DataFrame({"ts": times, "x": column})
    if isinstance(column, pl.Series):
        return pl.DataFrame({"ts": times, "x": column})
    return pa.table({"ts": times, "x": column})


def objects(*values):
    return pd.Series(values, dtype=object)


class Colour(enum.Enum):
    RED = 1


LONG_TEXT = "longer than the twelve bytes of a view: é"
TEXTS = ["a", None, "", LONG_TEXT]
PRICES = [Decimal("19.99"), Decimal("0.3"), Decimal("-1234567.89")]
SECONDS = Decimal(NANOS + 123_456_789) / 10**9
IN_PARIS = 'Date @zone("Europe/Paris")'
WITH_ZONES = ["2026-03-02T12:00:00Z", "2026-03-02 13:00+01:00", "2026-03-02T07:00:00-05:00", None]
KEPT = [
    ("long", pa.array([1, None, -3], pa.int8()), [1, None, -3]),
    ("long", pa.array([2**63 - 1], pa.uint64()), [2**63 - 1]),
    ("long", pa.chunked_array([[1, 2], [], [None, 4, 5]]).slice(1, 3), [2, None, 4]),
    ("long", pa.array([Decimal("7.00")]), [7]),
    ("long", pa.RunEndEncodedArray.from_arrays([2, 3], [5, None]), [5, 5, None]),
    ("long", pa.nulls(2), [None, None]),
    ("long", pd.Series([1, np.nan]), [1, None]),
    ("long", pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
    ("long", objects(2**60 + 1, np.nan, None, pd.NA, 2.0), [2**60 + 1, None, None, None, 2]),
    ("long", pd.Series([5, None, 5], dtype="category"), [5, None, 5]),
    ("long", [np.int32(4), None], [4, None]),
    ("long", pd.Series(pd.to_timedelta(["2s", None])), [2_000, None]),
    ("long @unit(s)", pa.array([120_000], pa.duration("ms")), [120]),
    ("long @unit(s)", [timedelta(minutes=2), np.timedelta64(1, "h")], [120, 3_600]),
    ("long @unit(s)", pa.array([NOON]), [NANOS // 10**9]),
    ("double @unit(s)", pa.array([1_500], pa.duration("ms")), [1.5]),
    ("double", pa.array([1.5, None, math.inf], pa.float32()), [1.5, None, math.inf]),
    ("double", pd.Series([0.25, np.nan]), [0.25, None]),
    ("double", pl.Series([3, None]), [3.0, None]),
    ("double", [1, Decimal("0.5"), np.float32(0.25)], [1.0, 0.5, 0.25]),
    ("double", pa.array(PRICES, pa.decimal128(38, 9)), [19.99, 0.3, -1234567.89]),
    ("double", pl.Series(PRICES, dtype=pl.Decimal(38, 20)), [19.99, 0.3, -1234567.89]),
    ("double", PRICES, [19.99, 0.3, -1234567.89]),
    ("long", [Decimal(2**62 + 1)], [2**62 + 1]),
    ("long", objects(np.float32("nan"), Decimal("NaN"), 1), [None, None, 1]),
    ("Date @unit(s)", [SECONDS], [NANOS + 123_456_789]),
    ("Date @unit(s)", pa.array([SECONDS, None]), [NANOS + 123_456_789, None]),
    (IN_PARIS, WITH_ZONES, [NANOS] * 3 + [None]),
    (IN_PARIS, pl.Series(WITH_ZONES), [NANOS] * 3 + [None]),
    ("boolean", pa.array([True] * 9 + [None, False, True]).slice(9), [None, False, True]),
    ("boolean", objects(True, None, np.nan), [True, None, None]),
    ("boolean", [np.True_, False], [True, False]),
    *(("String", pa.array(TEXTS, kind), TEXTS) for kind in ["string", "large_string"]),
    ("String", pa.array(["cut", *TEXTS], pa.string_view()).slice(1), TEXTS),
    *(("String", pd.Series(TEXTS, dtype=kind), TEXTS) for kind in [object, "str", "category"]),
    ("String", pd.Series(TEXTS, dtype="string[python]"), TEXTS),
    ("String", pd.Series([np.nan, np.nan]), [None, None]),
    *(("String", pl.Series(TEXTS, dtype=kind), TEXTS) for kind in [pl.String, pl.Categorical]),
    ("String", pl.Series(["b", None], dtype=pl.Enum(["a", "b"])), ["b", None]),
    ("String", pl.Series([None, None]), [None, None]),
    ("String", pa.DictionaryArray.from_arrays([1, 0], ["a", None]), [None, "a"]),
    ("String", pa.chunked_array([pa.array([c]).dictionary_encode() for c in "ab"]), ["a", "b"]),
    ("String", [Colour.RED, HTTPMethod.GET, enum.StrEnum("S", ["UP"]).UP], ["RED", "GET", "up"]),
    ("long", [HTTPStatus.OK], [200]),
    ("String", objects("a", None).astype("category"), ["a", None]),
    ("Date", objects(date(1970, 1, 2), NOON).astype("category"), [86_400 * 10**9, NANOS]),
    *(
        ("Date", pd.Series([NOON, pd.NaT]).dt.as_unit(unit), [NANOS, None])
        for unit in ["s", "ms", "us", "ns"]
    ),
    ("Date", pd.Series([NOON]).dt.tz_convert("Asia/Tokyo"), [NANOS]),
    ("Date", pd.Series([NOON]).dt.tz_localize(None), [NANOS]),
    ("Date", pl.Series([NOON]).dt.convert_time_zone("America/Lima"), [NANOS]),
    ("Date", objects(pd.Timestamp(NANOS + 1), PARIS, pd.NaT), [NANOS + 1, NANOS, None]),
    ("Date", objects(date(1970, 1, 2), NOON), [86_400 * 10**9, NANOS]),
    ("Date", pa.array([date(1970, 1, 2)]), [86_400 * 10**9]),
    ("Date", pa.array(["2026-03-02T13:00:00+01:00", None]), [NANOS, None]),
    ("Date", pa.array([NANOS // 10**6]), [NANOS]),
    ("Date", [np.datetime64(NANOS + 1, "ns"), np.datetime64("NaT")], [NANOS + 1, None]),
    ("List<long>", pa.array([[9], [1, None], None, []]).slice(1), [[1, None], None, []]),
    ("List<long>", pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), [[1, 2], None]),
    ("List<long>", pa.array([[], []], pa.list_(pa.int8())), [[], []]),
    ("List<String>", pl.Series([["a", LONG_TEXT], None]), [["a", LONG_TEXT], None]),
    ("List<double>", objects(np.array([1, 2]), (0.5,), None), [[1.0, 2.0], [0.5], None]),
]


@pytest.mark.parametrize(("spelled", "column", "expected"), KEPT)
def test_values_are_stored_as_they_were_given(store, spelled, column, expected):
    declare(store, spelled)
    assert store.append("T", rows(column)) == range(1, 1 + len(expected))
    assert stored(store) == expected


def test_a_nan_that_is_not_pandas_stays_a_nan(store):
    declare(store, "double")
    store.append("T", rows(pl.Series([math.nan])))
    store.append("T", rows([math.nan]))
    assert [math.isnan(value) for value in stored(store)] == [True, True]


NOT_UTF8 = pa.array([b"\xff"]).view(pa.string())
ENDLESS = []
ENDLESS.append(ENDLESS)
REFUSED = [
    ("long", pa.array([1, 2, 2**63], pa.uint64()), 2),
    ("long", pa.chunked_array([[1.0, 2.0], [3.5, 4.0]]), 2),
    ("long", pd.Series([None, 2**60 + 1]), 1),
    ("long", pa.array([math.nan]), 0),
    ("long", [1, 2**63], 1),
    ("long", [1, 1.5], 1),
    ("long", [1, "2"], 1),
    ("long", objects(1, True), 1),
    ("long", pa.array([1_000, 1_001], pa.duration("us")), 1),
    ("long", pa.array(["1"]), None),
    ("long", pa.array([True]), None),
    ("long", pa.array([NOON]), None),
    ("long", pd.Series(pd.period_range("2026-01", periods=1, freq="M")), None),
    ("double", pa.array([1, 2**53 + 1]), 1),
    ("double", [2**53 + 1], 0),
    ("double", [Decimal(2**53 + 1)], 0),
    ("double", pa.array([Decimal(1), Decimal(2**53 + 1)]), 1),
    ("String", pa.array([1]), None),
    ("String", pa.array([b"a"]), None),
    ("String", NOT_UTF8, None),
    ("String", objects("a", 1), 1),
    ("String", ["\ud800"], 0),
    ("String", [{"a": 1}], 0),
    ("Date", pa.array([0, 2**40], pa.timestamp("s")), 1),
    ("Date", [NOON, datetime(1, 1, 1)], 1),
    ("Date", [np.datetime64("9999-01-01")], 0),
    ("Date", [timedelta(seconds=1)], 0),
    ("Date", pa.array(["2026-01-01", "soon"]), 1),
    (IN_PARIS, pa.array([datetime(2026, 1, 1)]), 0),
    (IN_PARIS, [WITH_ZONES[0], "2026-03-02T13:00:00"], 1),
    (IN_PARIS, pa.array([WITH_ZONES[0], None, "2026-03-02"]), 2),
    ("Date", [Decimal("0.0000001")], 0),
    ("Date", pa.array([Decimal(1), Decimal("0.0000001")]), 1),
    ("long", [Decimal("1.00000000000000000001")], 0),
    ("long", [Decimal("1e999999")], 0),
    ("long", [np.float32(2**24 + 1)], 0),
    ("long", [np.timedelta64(1, "M")], 0),
    ("double", [Decimal(2**53) + Decimal("1.5")], 0),
    ("String", pa.DictionaryArray.from_arrays([0, 5], ["a"], safe=False), None),
    ("List<long>", [[1], ENDLESS], 1),
    ("List<long>", pa.array([[1.0], [2.0, 2.5]]), 1),
    ("List<long>", pa.array([[[1]]]), None),
]


@pytest.mark.parametrize(("spelled", "column", "row"), REFUSED)
def test_what_would_be_changed_is_refused(store, spelled, column, row):
    declare(store, spelled)
    with pytest.raises(whilst.InvalidEventError, match="field `x`") as raised:
        store.append("T", rows(column))
    assert (raised.value.row, raised.value.field) == (row, "x")
    assert stored(store) == []


def test_columns_must_be_fields_once(store):
    declare(store, "long")
    for table in [pa.table({"ts": [NOON], "y": [1]}), pa.table([[NOON], [1], [2]], ["ts", *"xx"])]:
        with pytest.raises(whilst.InvalidEventError, match="no such field|two columns"):
            store.append("T", table)
    for wrong in [{"ts": NOON}, "T.csv", pl.Series([1]), [(NOON, 1)], pd.DataFrame([[1]])]:
        with pytest.raises(whilst.Error, match="must be|cannot be read as a table"):
            store.append("T", wrong)
    assert not store.append("T", []) and not store.append("T", rows(pa.array([1])).slice(0, 0))


def test_an_index_is_stored_unless_it_only_numbers_the_rows(store):
    declare(store, "long")
    frame = pd.DataFrame({"ts": [NOON] * 3, "x": [1, 2, 3]})
    store.append("T", frame[frame.x > 2])
    store.append("T", frame.set_index("ts"))
    store.append("T", frame.set_index(["x", "ts"]))
    store.append("T", frame.set_index("ts", drop=False))
    store.append("T", frame.set_index("ts").rename_axis(None))
    assert (stored(store), set(stored(store, "ts"))) == ([3] + [1, 2, 3] * 4, {NANOS})
    with pytest.raises(whilst.InvalidEventError, match="index has no name"):
        store.append("T", frame.set_axis(["a", "b", "c"]))


def test_a_time_that_is_declared_as_a_number_takes_datetimes(store):
    store.declare("declare T @role(event) @timestamp(ts) ts : long end")
    store.append("T", pd.DataFrame({"ts": [NOON]}))
    store.append("T", [{"ts": NOON}])
    assert stored(store, "ts") == [NANOS // 10**6] * 2


@pytest.mark.parametrize("kind", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_type_is_inferred(store, kind):
    row = {"on": NOON, "n": 1, "x": 0.5, "s": "a", "b": True, "l": ["a"], "d": timedelta(1)}
    store.append("T", kind([row]))
    expected = ["Date", "long", "double", "String", "boolean", "List<String>", "double"]
    assert store.types() == {"T": dict(zip(row, expected, strict=True))}
    assert stored(store, "d") == [86_400_000]
    assert len(store.query("T( d == (on + d) - on )")) == 1
    assert "@timestamp(on)" in whilst.infer("T", kind([row]))


def test_rows_that_are_refused_leave_no_inferred_type(store):
    for wrong, reason in [
        ([{"x": 1}], "no column holds times"),
        ([{"a": NOON, "b": NOON}], "pass timestamp="),
        ([{"ts": NOON}, {"ts": None}], "row 1"),
        ([{"ts": NOON, "x": None}], "shows its type"),
        ([{"ts": NOON, "x": 1}, {"ts": NOON, "x": "a"}], "several types"),
        ([{"ts": NOON, "x : long end declare U y": 1}], "rename it"),
        ([{"ts": NOON, "this": 1}], "`this`: rename it"),
    ]:
        with pytest.raises(whilst.Error, match=reason):
            store.append("T", wrong)
    assert store.types() == {}
    store.append("T", [{"start": NOON, "end": NOON + timedelta(1)}], timestamp="end")
    assert store.query("T()").table["at"].to_pylist() == [NOON + timedelta(1)]
