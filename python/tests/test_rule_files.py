import pytest

import whilst

FIRST = 'rule First @severity("high") @tags(1, 2) when Order( $id : id == 1 ) then end'


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "rules"
    (folder / "more").mkdir(parents=True)
    (folder / "a.drl").write_text(FIRST, encoding="utf-8-sig")
    (folder / "a.drl~").write_text("not a rule")
    (folder / "more" / "b.drl").write_text("rule Second when Order( $id : id == 1 ) then end")
    return folder


def test_a_folder_or_a_list_of_paths_stands_for_a_file(shop, folder):
    assert shop.replay(folder).table["rule"].to_pylist() == ["First", "Second"]
    listed = shop.replay([folder / "more", folder / "a.drl", folder])
    assert listed.table["rule"].to_pylist() == ["Second", "First"]
    (folder / "none").mkdir()
    for wrong in [folder / "none", [], [FIRST]]:
        with pytest.raises(whilst.InvalidArgumentError):
            shop.check(wrong)


def test_a_diagnostic_is_placed_in_its_own_file(shop, folder):
    text = "// größer\nrule Third when Order( idd > 1 ) then end"
    (folder / "c.drl").write_bytes(text.encode())
    with pytest.raises(whilst.InvalidRuleError) as raised:
        shop.check(folder)
    (found,) = raised.value.diagnostics
    assert (found.file, found.line, found.column) == (str(folder / "c.drl"), 2, 24)
    assert text[slice(*found.span)] == "idd"


def test_metadata_is_in_tables_and_in_matches(shop, folder):
    table = shop.replay(folder).table
    assert table["metadata.severity"].to_pylist() == ["high", None]
    assert table["metadata.tags"].to_pylist() == [[1, 2], None]
    with shop.monitor("all", folder) as monitor:
        found = monitor.catch_up()
    assert [match.metadata for match in found] == [{"severity": "high", "tags": [1, 2]}, {}]
    assert shop.matches("all") == found
