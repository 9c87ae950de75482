import json
import time
from concurrent.futures import ThreadPoolExecutor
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
        assert monitor.poll(timeout=5) == found[-2:] == shop.matches("m", after=found[-3].id)
        assert monitor.poll(timeout="10ms") == []
    with pytest.raises(whilst.InvalidArgumentError, match="closed"):
        monitor.poll(timeout=0)


def test_a_match_and_the_options(store):
    rules = """
        global long least
        declare T @role(event) @timestamp(ts) ts : Date  x : long end
        declare Seen x : long end
        rule Big when $t : T( x >= least )
        then channels["c"].send($t.x); insert(new Seen($t.x)); end
    """
    noon = datetime(2026, 3, 2, 12, tzinfo=UTC)
    with store.monitor("m", rules, lateness="5s", idle="never", params={"least": 2}) as monitor:
        store.append("T", [{"ts": noon, "x": 2}, {"ts": noon + timedelta(seconds=9), "x": 1}])
        (match,) = monitor.poll()
        assert (match.id, match.rule, match.at, match.late) == (1, "Big", noon, False)
        assert match.bindings == {"t": {"@type": "T", "@seq": 1, "ts": noon, "x": 2}}
        assert (match.outputs, match.inserted[0]["x"]) == ([("c", 2)], 2)
        assert json.loads(str(match))["at"] == "2026-03-02T12:00:00Z"
        assert monitor.clock == noon + timedelta(seconds=4)
        store.append("T", [{"ts": noon, "x": 3}])
        assert [(it.late, it.bindings["t"]["x"]) for it in everything(monitor)] == [(True, 3)]
    for wrong in [{"lateness": 5}, {"lateness": timedelta(-1)}, {"clock": "sun"}]:
        with pytest.raises(whilst.InvalidArgumentError):
            store.monitor("n", rules, **wrong)


def test_a_monitor_warns_of_its_rules(shop):
    hoard = "rule R when Order( $id : id ) Paid( id == $id ) then end"
    with pytest.warns(whilst.RunWarning, match="without a bound") as caught:
        shop.monitor("m", hoard).close()
    assert caught[0].filename == __file__


def test_a_poll_lets_other_threads_take_their_turns(store, fill):
    fill(store, 0, 10)
    monitor = store.monitor("m", "rule R when Order( id < 0 ) then end")
    with ThreadPoolExecutor(1) as thread:
        polling, began = thread.submit(monitor.poll, timeout=timedelta(minutes=1)), time.monotonic()
        for _ in range(10):
            time.sleep(0.01)
            assert monitor.pending() == []
        monitor.close()
        # A turn comes every tenth of a second.
        assert time.monotonic() - began < 30
        with pytest.raises(whilst.InvalidArgumentError, match="closed"):
            polling.result()


def test_an_edit_is_previewed_reloaded_and_counted(shop, unpaid):
    edited = unpaid + "global long least rule Big when Order( $id : id >= least ) then end"
    with shop.monitor("m", unpaid) as monitor:
        told = len(everything(monitor))
        with pytest.raises(whilst.InvalidRuleError):
            monitor.reload(unpaid + "rule Broken when")
        edits = shop.preview("m", edited, params={"least": 5})
        assert [(it.name, it.outcome) for it in edits] == [("Unpaid", "keeps"), ("Big", "warms_up")]
        assert edits[1].start == monitor.clock
        assert monitor.reload(edited, params={"least": 5}) == edits
        shop.append("Order", [{"ts": monitor.clock, "id": n} for n in (4, 5)])
        assert [match.bindings["id"] for match in everything(monitor)] == [5]
    assert [(it.name, it.matches, it.lookback) for it in shop.rule_status("m")] == [
        ("Unpaid", told, timedelta(seconds=30)),
        ("Big", 1, timedelta(0)),
    ]


def test_a_late_event_is_corrected_for(shop, unpaid):
    with shop.monitor("m", unpaid, final_after="10m") as monitor:
        told = everything(monitor)
        paid = [{"ts": match.at, "id": match.bindings["id"]} for match in (told[0], told[-1])]
        shop.append("Paid", paid)
        (retraction,) = monitor.poll_changes(timeout=0)
        assert isinstance(retraction, whilst.Retraction)
        assert (retraction.id, retraction.was) == (len(told) + 1, told[-1])
        assert json.loads(str(retraction))["retracts"] == retraction.retracts == told[-1].id
        assert (monitor.summary.retracted, monitor.summary.uncorrected) == (1, 1)
        monitor.ack(retraction)
        shop.append("Order", [{"ts": told[-9].at, "id": -1}])
        (missed,) = monitor.catch_up()
        assert (missed.late, missed.replaces, missed.bindings["id"]) == (True, None, -1)
    assert shop.matches("m") == [*told[:-1], missed]
    assert shop.changes("m", after=len(told)) == [retraction, missed]
    with shop.monitor("m", unpaid) as monitor:
        assert monitor.catch_up_changes() == [missed]
