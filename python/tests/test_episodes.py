from datetime import UTC, datetime, timedelta

RULES = """
    declare Fault @role(event) @timestamp(ts) ts : Date  host : String end
    rule Sick @once( $host ) @resolve when Fault( $host : host ) over window:time( 10s ) then end
"""
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
LATER = NOON + timedelta(seconds=15)


def test_an_end_pairs_with_its_start_and_the_rest_are_open(store):
    with store.monitor("m", RULES) as monitor:
        store.append("Fault", [{"ts": NOON, "host": "oak"}, {"ts": LATER, "host": "elm"}])
        found = [match.episode for step in iter(monitor.catch_up, []) for match in step]
        assert [(it.has_ended, it.key, it.began) for it in found] == [
            (False, ("oak",), NOON),
            (True, ("oak",), NOON),
            (False, ("elm",), LATER),
        ]
        assert [match.episode for match in monitor.open_episodes()] == found[2:]
        assert store.open_episodes("m") == monitor.open_episodes()
    table = store.replay(RULES).table
    assert table["episode.state"].to_pylist() == ["open", "ended", "open"]
    assert table["episode.key"].to_pylist() == ['["oak"]', '["oak"]', '["elm"]']
    assert table["episode.began"].to_pylist() == [NOON, NOON, LATER]
