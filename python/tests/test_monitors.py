import json
from datetime import UTC, datetime, timedelta

import pytest

import whilst


def everything(monitor):
    return [match for found in iter(monitor.catch_up, []) for match in found]


def test_a_monitor_gives_again_what_was_not_acknowledged(shop, unpaid):
    with shop.monitor("m", unpaid) as monitor:
        found = everything(monitor)
        assert [match.bindings["id"] for match in found] == list(range(0, 1_975, 7))
        assert monitor.summary.matched == len(found) and monitor.pending()
        monitor.ack(found[-3])
        with pytest.raises(whilst.BusyError):
            shop.monitor("m", unpaid)
    with shop.monitor("m", unpaid) as monitor:
        assert monitor.poll(5) == found[-2:] == shop.matches("m", after=found[-3].id)
        assert monitor.poll(0.01) == []
    with pytest.raises(whilst.InvalidArgumentError, match="closed"):
        monitor.poll(0)


def test_a_match_and_the_options(store):
    rules = """
        global long least
        declare T @role(event) @timestamp(ts) ts : Date  x : long end
        declare Seen x : long end
        rule Big when $t : T( x >= least )
        then channels["c"].send($t.x); insert(new Seen($t.x)); end
    """
    noon = datetime(2026, 3, 2, 12, tzinfo=UTC)
    with store.monitor("m", rules, lateness="5s", idle=False, params={"least": 2}) as monitor:
        store.append("T", [{"ts": noon, "x": 2}, {"ts": noon + timedelta(seconds=9), "x": 1}])
        (match,) = monitor.poll()
        assert (match.id, match.rule, match.at, match.late) == (1, "Big", noon, False)
        assert match.bindings == {"t": {"@type": "T", "@seq": 1, "ts": noon, "x": 2}}
        assert (match.outputs, match.inserted[0]["x"]) == ([("c", 2)], 2)
        assert json.loads(str(match))["at"] == "2026-03-02T12:00:00Z"
        assert monitor.clock == noon + timedelta(seconds=4)
        store.append("T", [{"ts": noon, "x": 3}])
        assert everything(monitor) == [] and "late" in monitor.notices()[0]
    for wrong in [{"lateness": 5}, {"lateness": timedelta(-1)}, {"clock": "sun"}]:
        with pytest.raises(whilst.InvalidArgumentError):
            store.monitor("n", rules, **wrong)
