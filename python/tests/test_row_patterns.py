import pytest

import whilst

# The payments pass over each seventh order.
GAP = """
    SELECT * FROM Paid MATCH_RECOGNIZE (
        ORDER BY ts MEASURES B.id - 1 AS missing
        PATTERN (A B) WITHIN INTERVAL '5' SECOND
        DEFINE B AS id = PREV(id) + 2
    )
"""


def test_sql_is_given_as_text_or_as_a_file(shop, tmp_path):
    missing = list(range(7, 2_000, 7))
    assert shop.replay(GAP).table["missing"].to_pylist() == missing
    assert shop.query(GAP).table["missing"].to_pylist() == missing
    (tmp_path / "gap.sql").write_text(GAP)
    assert shop.replay(tmp_path / "gap.sql").table["rule"].to_pylist() == ["gap"] * len(missing)


def test_a_mistake_in_sql_has_its_place(shop):
    text = GAP.replace("PREV(id)", "PREV(idd)")
    with pytest.raises(whilst.InvalidRuleError) as raised:
        shop.check(text)
    (found,) = raised.value.diagnostics
    assert text[slice(*found.span)] == "idd"
