import pyarrow as pa
import pyarrow.compute as pc
import pytest

import whilst


@pytest.fixture
def store():
    with whilst.Store.temporary() as opened:
        yield opened


@pytest.fixture
def unpaid():
    return """
        rule Unpaid when
            $o : Order( $id : id )
            not Paid( id == $id, this after[0s,30s] $o )
        then end
    """


@pytest.fixture
def fill():
    """Appends an order each second, and ten seconds later the payment of all but each seventh."""

    def append(store, start, stop):
        ids = pa.arange(start, stop)
        paid = ids.filter(pc.not_equal(pc.multiply(pc.divide(ids, 7), 7), ids))
        for name, chosen, delay in [("Order", ids, 0), ("Paid", paid, 10)]:
            times = pc.add(chosen, delay).cast(pa.timestamp("s", "UTC"))
            store.append(name, pa.table({"ts": times, "id": chosen}))

    return append


@pytest.fixture
def shop(tmp_path, fill):
    with whilst.Store(tmp_path / "shop") as opened:
        fill(opened, 0, 2_000)
        yield opened
