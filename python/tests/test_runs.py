import errno
import os
import pickle
import signal
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import whilst

TIME, TEXT = pa.timestamp("ns", "UTC"), pa.large_string()


def second(count):
    return datetime.fromtimestamp(count, UTC)


def test_a_replay_is_a_table_with_what_is_pending(shop, unpaid):
    result = shop.replay(unpaid)
    first = {"rule": "Unpaid", "at": second(30), "o.@seq": 1, "o.ts": second(0), "o.id": 0, "id": 0}
    assert result.table.slice(0, 1).to_pylist() == [first]
    assert result.table["id"].to_pylist() == list(range(0, 1_980, 7))
    assert result.pending["id"].to_pylist() == [1_981, 1_988, 1_995]
    assert (result.summary.matched, result.summary.pending) == (len(result), 3)
    assert pl.DataFrame(result)["id"].to_list() == result.to_pandas()["id"].tolist()
    assert duckdb.sql("select count(*) from result").fetchall() == [(len(result),)]


def test_pandas_gets_every_value_as_it_is(store):
    large = 2**60 + 1
    store.append("T", [{"ts": second(1), "n": large, "l": [large, None]}, {"ts": second(1)}])
    first = store.query("$t : T( n != null ) $all : List() from collect( T() )").to_pandas().iloc[0]
    assert (first["t.n"], list(first["t.l"])) == (large, [large, None])
    assert [(row["ts"], row["n"]) for row in first["all"]] == [
        (second(1), large),
        (second(1), None),
    ]


def test_options(shop, unpaid):
    def ids(**options):
        return shop.replay(unpaid, **options).table["id"].to_pylist()

    assert ids(start=second(37), end="1970-01-01T00:00:51Z") == [7, 14]
    assert ids(limit=2, threads=2) == [0, 7]
    with pytest.warns(whilst.RunWarning, match="Paid was found absent until") as caught:
        assert ids(drain=True)[-1] == 1_995
    assert caught[0].filename == __file__
    shop.advance(second(2_012))
    query = "query Some(long $least, Date $by) Order( $id : id >= $least, ts < $by ) end"
    found = shop.query(query, name="Some", params={"least": 5, "by": second(7)})
    assert found.table["id"].to_pylist() == [5, 6]
    with pytest.raises(TypeError, match="no option 'until'"):
        ids(until=second(1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("start", 5),
        *(("limit", value) for value in [-1, 1.5, "3", True, 2**63]),
        ("threads", 0),
        ("max_memory", "1GB"),
        ("params", [1]),
        ("params", {1: 1}),
        ("slices", 2),
        ("executor", 2),
    ],
)
def test_a_wrong_option_is_named(store, unpaid, name, value):
    with pytest.raises(whilst.InvalidArgumentError, match=name):
        store.replay(unpaid, **{name: value})


def test_the_wrong_call_for_some_rules_says_which_is_right(shop, unpaid, tmp_path):
    (tmp_path / "latin.drl").write_bytes(b"// \xe9")
    for call, rules, advice in [
        (shop.query, unpaid, "pass name="),
        (shop.replay, "query Q Order() end", "no enabled rule"),
        (shop.replay, "my rules.drl", "pass Path"),
        (shop.replay, tmp_path / "latin.drl", "not UTF-8"),
        (shop.replay, None, "`rules` must be text"),
        (shop.query, "Order( id == '\ud800' )", "`rules`.*surrogates"),
    ]:
        with pytest.raises(whilst.InvalidArgumentError, match=advice):
            call(rules)
    with pytest.raises(whilst.InvalidArgumentError, match="`no`"):
        shop.replay(unpaid, params={"no": 1})


def test_where_a_store_is(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with whilst.Store("~/db", busy_timeout=0.5) as store:
        assert store.path == tmp_path / "db"
    with whilst.Store.temporary() as store:
        assert store.path.is_dir()
    assert not store.path.exists()
    with pytest.raises(TypeError):
        whilst.Store(None)
    Path("file").touch()
    with pytest.raises(whilst.IoError) as raised:
        whilst.Store("file/db")
    assert pickle.loads(pickle.dumps(raised.value)).errno == errno.ENOTDIR


SEVERAL = """
    declare Note text : String end
    rule A when $e : Order( $x : id == 1, $at : ts, $late : ts )
    then System.out.println("hi " + $x); end
    rule B when $e : Paid( id == 1, $x : "n" + id ) then insert(new Note("b")); end
    rule C when
        $o : Order( id == 2 )
        $all : List() from collect( Paid( id == 3, this after[0s,12s] $o ) )
    then end
"""


def test_several_rules_share_one_schema_that_no_match_changes(shop):
    table = shop.replay(SEVERAL).table
    paid = pa.struct({"@seq": pa.int64(), "ts": TIME, "id": pa.int64()})
    assert dict(zip(table.column_names, table.schema.types, strict=True)) == {
        **{"rule": TEXT, "at": TIME, "e.@type": TEXT, "x:long": pa.int64(), "x:String": TEXT},
        **{f"{name}.{field.name}": field.type for name in "eo" for field in paid},
        **{"$at": TIME, "$late": TIME, "all": pa.large_list(paid)},
        **dict.fromkeys(["outputs", "inserted"], pa.large_list(TEXT)),
    }
    a, b, c = table.to_pylist()
    assert (a["e.@type"], a["x:long"], a["x:String"], a["outputs"]) == (
        "Order",
        1,
        None,
        ['"hi 1"'],
    )
    assert (b["x:String"], b["inserted"]) == ("n1", ['{"@type":"Note","text":"b"}'])
    assert (c["e.id"], c["all"]) == (None, [{"@seq": 2_003, "ts": second(13), "id": 3}])
    empty = shop.replay(SEVERAL, start=second(100))
    assert len(empty) == 0 and empty.table.schema == empty.pending.schema == table.schema


def test_the_branches_of_an_or_may_bind_different_types(shop):
    table = shop.query("$e : Order( id == 1 ) or $e : Paid( id == 1 )").table
    assert table.select(["e.@type", "e.id"]).to_pydict() == {
        "e.@type": ["Order", "Paid"],
        "e.id": [1, 1],
    }


def test_a_result_of_several_batches(store, fill):
    fill(store, 0, 2**16 + 5)
    assert store.query("Order( $id : id )").table["id"].equals(pa.chunked_array([range(2**16 + 5)]))


def test_a_rule_error_keeps_its_diagnostics(shop, tmp_path):
    text = "// é\nrule R when Order( idd == 1 ) then end"
    (tmp_path / "r.drl").write_text(text, "utf-8")
    with pytest.raises(whilst.InvalidRuleError, match="r.drl:2:20") as raised:
        shop.replay(tmp_path / "r.drl")
    (found,) = pickle.loads(pickle.dumps(raised.value)).diagnostics
    assert (found.line, found.column, text[slice(*found.span)]) == (2, 20, "idd")
    hoard = "rule R when Order( $id : id ) Paid( id == $id ) then end"
    assert shop.check(hoard) and "unbounded" in shop.explain(hoard)
    with pytest.warns(whilst.RunWarning):
        shop.replay(hoard)


def test_errors_have_their_types(shop, tmp_path):
    with pytest.raises(whilst.NotFoundError):
        whilst.Store(tmp_path / "none", mode="write")
    with whilst.Store(shop.path, mode="read") as reader, pytest.raises(whilst.UnsupportedError):
        reader.append("Order", [{"ts": second(1)}])
    with pytest.raises(whilst.InvalidArgumentError, match="closed"):
        reader.types()
    with pytest.raises(whilst.InvalidArgumentError, match="not empty"):
        shop.backup(shop.path)
    with pytest.raises(whilst.InvalidRuleError):
        shop.declare("declare Order @role(event) @timestamp(ts) ts : Date id : String end")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_must_open_the_store_again(shop):
    child = os.fork()
    if child == 0:
        try:
            shop.types()
        except whilst.InvalidArgumentError:
            os._exit(7)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def interrupted(work):
    # A process that a shell starts in the background is born deaf to the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer is a Python thread, so it fires only if the GIL is free.
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        work()
    return time.monotonic() - began < 10


def is_idle():
    used = time.process_time()
    time.sleep(0.2)
    return time.process_time() - used < 0.01


def test_ctrl_c_stops_a_long_run_that_finds_nothing(store, fill):
    fill(store, 0, 1_000_000)
    never = "$a : Order() Order( this after[0s,100s] $a, id * 2 == $a.id - id - 1 )"
    assert interrupted(lambda: store.query(never))
    assert any(is_idle() for _ in range(100))


def test_ctrl_c_stops_a_poll(shop):
    with shop.monitor("m", "rule R when Order( id < 0 ) then end") as monitor:
        assert interrupted(lambda: monitor.poll(timeout=60))
        assert monitor.poll(timeout=0) == []
