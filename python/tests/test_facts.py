import pandas as pd
import pytest

import whilst

TYPES = """
    declare Limit @timestamp(ts)  ts : Date  account : long @key  amount : double  end
    declare Note  text : String  end
"""


def test_a_dated_fact_is_gone_from_the_time_of_its_deletion(store):
    store.declare(TYPES)
    store.append("Limit", [{"ts": "2026-03-01", "account": n, "amount": 5.0} for n in (1, 2)])
    keys = pd.DataFrame({"ts": pd.to_datetime(["2026-03-03"]), "account": [1]})
    assert store.delete("Limit", keys) == range(3, 4)

    def accounts(**period):
        return sorted(store.query("Limit( $a : account )", **period).table["a"].to_pylist())

    assert (accounts(end="2026-03-02"), accounts()) == ([1, 2], [2])


def test_an_exported_deletion_is_appended_as_one(store):
    store.declare(TYPES)
    rows = {"ts": ["2026-03-01"] * 3, "account": [1, 2, 1], "@deleted": [None, False, True]}
    store.append("Limit", pd.DataFrame(rows))
    assert store.query("Limit( $a : account )").table["a"].to_pylist() == [2]


def test_a_deletion_needs_a_key(store):
    store.declare(TYPES)
    with pytest.raises(whilst.InvalidEventError, match="every @key field"):
        store.delete("Limit", [{"ts": "2026-03-01"}])
    with pytest.raises(whilst.InvalidArgumentError, match="has no @key"):
        store.delete("Note", [{"text": "a"}])
    with pytest.raises(whilst.InvalidArgumentError, match="no type named"):
        store.delete("Other", [{"text": "a"}])
