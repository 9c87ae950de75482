"""The live page, against a real server."""

import re
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from both import (
    LAYOUT_FAULTS,
    REFUND,
    RULES,
    TIMEOUT,
    at,
    check_hard_values,
    chosen,
    field,
    hard_orders,
    in_timeline,
    order,
    rows,
    search,
)
from playwright.sync_api import Page, expect

from harness import Server

CONFIG = """
monitor.shop = { rules = "shop.drl", clock = "event", idle = "never" }
source.orders = { kind = "http" }
"""


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    (tmp_path / "shop.drl").write_text(RULES)
    server = Server(tmp_path, CONFIG)
    yield server
    server.kill()


def visit(page: Page, server: Server) -> None:
    page.goto(f"{server.url}#token={server.token}")
    expect(page.locator("#connection")).to_have_text("live")


def refunds(server: Server, ids: range) -> None:
    """The clock then passes the last of them."""
    orders = [order(id, id, "Zoë" if id == 3 else "ann", -1) for id in ids]
    server.send("orders", *orders, order(ids[-1] + 1, 0, amount=0))


def test_a_match_is_pending_then_fires_then_is_retracted(page: Page, server: Server) -> None:
    visit(page, server)
    expect(page.locator("#end")).to_contain_text("No matches yet")
    server.send("orders", order(0, 7), order(1, 0, amount=0))
    expect(rows(page).locator(".badge")).to_have_text(["pending"])
    rows(page).click()
    expect(page.locator("#detail .legend")).to_contain_text("deadline")

    server.send("orders", order(60, 0, amount=0))
    expect(page.locator("#detail")).to_contain_text("Match 1 fired at 2026-03-02 09:00:30")
    expect(chosen(page)).to_contain_text(f"#1 {TIMEOUT}")
    expect(page.locator("#monitors")).to_contain_text("clock 2026-03-02 09:01:00")
    expect(page.locator("#sources")).to_contain_text("3 rows")

    server.send("orders", {"@type": "Ack", "ts": at(10), "id": 7})
    expect(rows(page).locator(".badge")).to_have_text(["retracted"])
    expect(page.locator("#detail .note")).to_contain_text("since this came late:Ack @seq 4")
    expect(page.locator("#monitors")).to_contain_text("1 retracted")
    page.get_by_label("State").select_option("fired")
    expect(page.locator("#end")).to_contain_text("No match passes")
    page.get_by_label("State").select_option("retracted")
    expect(rows(page)).to_have_count(1)


def test_a_pending_match_is_called_off(page: Page, server: Server) -> None:
    server.send("orders", *(order(id, id) for id in range(1, 6)), order(6, 0, amount=0))
    visit(page, server)
    expect(field(rows(page), "id")).to_have_text(["1", "2", "3"])
    page.get_by_role("link", name="Show more").click()
    expect(rows(page)).to_have_count(5)
    rows(page).last.click()
    expect(in_timeline(page, "id")).to_have_text("5")
    server.send("orders", {"@type": "Ack", "ts": at(7), "id": 5}, order(8, 0, amount=0))
    expect(page.locator("#detail")).to_contain_text("no longer pending")
    expect(page.locator("#count")).to_have_text("4 pending")
    expect(page.locator("#monitors")).to_contain_text("4 pending")


def test_matches_too_large_for_one_reply_are_all_listed(page: Page, server: Server) -> None:
    large = [order(id, id, "x" * 800_000, -1) for id in range(1, 6)]
    server.send("orders", *large, order(6, 0, amount=0))
    visit(page, server)
    expect(field(rows(page), "id")).to_have_text(["5", "4", "3", "2", "1"])


def test_a_filter_reaches_every_stored_match_and_back_undoes_it(page: Page, server: Server) -> None:
    refunds(server, range(1, 1001))
    visit(page, server)
    expect(field(rows(page), "id").first).to_have_text("1000")
    page.get_by_role("button", name="Show older").click()
    expect(field(rows(page), "id").nth(199)).to_have_text("801")
    search(page, "customer=zoë")
    expect(field(rows(page), "id")).to_have_text(["3"])
    page.get_by_label("Rule").select_option(TIMEOUT)
    expect(page.locator("#end")).to_contain_text("No match has that")
    page.go_back()
    expect(field(rows(page), "id")).to_have_text(["3"])
    expect(page.get_by_label("Rule")).to_have_value("")
    page.go_back()
    expect(rows(page)).to_have_count(100)
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_the_keyboard_keeps_its_place_as_matches_come(page: Page, server: Server) -> None:
    refunds(server, range(1, 6))
    visit(page, server)
    expect(rows(page)).to_have_count(5)
    for key in ("/", "Tab", "Tab", "Tab", "Enter", "ArrowDown"):
        page.keyboard.press(key)
    expect(in_timeline(page, "id")).to_have_text("4")
    refunds(server, range(6, 9))
    expect(rows(page)).to_have_count(8)
    expect(chosen(page)).to_be_focused()
    # More than a list holds would sweep the reader's place away, so they wait.
    refunds(server, range(9, 1500))
    resume = page.get_by_role("button", name=re.compile("Resume"))
    expect(resume).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(in_timeline(page, "id")).to_have_text("3")
    resume.press("Enter")
    expect(field(rows(page), "id").first).to_have_text("1499")


def test_it_goes_on_after_a_restart_even_with_a_new_store(page: Page, server: Server) -> None:
    refunds(server, range(1, 3))
    visit(page, server)
    page.get_by_label("Rule").select_option(REFUND)
    expect(field(rows(page), "id")).to_have_text(["2", "1"])
    server.kill()
    expect(page.locator("#warnings")).to_contain_text("The server does not answer")
    server.start()
    refunds(server, range(4, 5))
    expect(field(rows(page), "id")).to_have_text(["4", "2", "1"])
    expect(page.locator("#warnings")).to_be_hidden()
    server.kill()
    shutil.rmtree(server.folder / "db")
    server.start()
    refunds(server, range(11, 15))
    expect(field(rows(page), "id")).to_have_text(["14", "13", "12", "11"])


def test_values_are_whole_exact_and_text_at_360_pixels(page: Page, server: Server) -> None:
    page.set_viewport_size({"width": 360, "height": 640})
    server.send("orders", *hard_orders(), order(9, 0, amount=0))
    visit(page, server)
    check_hard_values(page)


def test_the_token_is_asked_for_sent_as_a_header_and_in_no_link(page: Page, server: Server) -> None:
    refunds(server, range(1, 2))
    asked: list[str] = []
    page.on("request", lambda it: asked.append(f"{it.method} {it.url}"))
    reply = page.goto(server.url)
    assert reply and "script-src 'self';" in reply.headers["content-security-policy"]
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#refused")).to_contain_text("did not accept")
    visit(page, server)
    rows(page).click()
    page.reload()
    expect(in_timeline(page, "id")).to_have_text("1")
    assert server.token not in page.url + page.content()
    assert all(it.startswith("GET ") and server.token not in it for it in asked)
    other = page.context.new_page()
    other.goto(page.url)
    expect(in_timeline(other, "id")).to_have_text("1")


def test_the_routes_refuse_bad_questions(page: Page, server: Server) -> None:
    visit(page, server)
    ask = "async ([path, headers]) => (await fetch(`api/${path}`, { headers })).status"
    for path, status in {
        "status": 200,
        "nothing": 404,
        "matches": 400,
        "matches?monitor=other": 404,
        "matches?monitor=shop&after=x": 400,
        f"matches?monitor=shop&after={2**64 - 1}&before=0&search=%ff": 200,
        "match?monitor=shop&key=0": 404,
        f"match?monitor=shop&key={2**64 - 1}": 404,
        "match?monitor=shop&key=mé": 404,
    }.items():
        assert page.evaluate(ask, [path, {"Authorization": f"Bearer {server.token}"}]) == status, (
            path
        )
        assert page.evaluate(ask, [path, {}]) == 401, path


def test_a_sink_that_fails_shows_its_backlog_and_not_its_url(
    page: Page, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # A port of our own, on which nothing listens.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PAGER", f"http://127.0.0.1:{closed.getsockname()[1]}/hush")
        (tmp_path / "shop.drl").write_text(RULES)
        more = """monitor.again = { rules = "shop.drl" }
            sink.pager = { kind = "webhook", monitor = "shop", url_env = "PAGER" }"""
        server = Server(tmp_path, CONFIG + more)
        try:
            refunds(server, range(1, 4))
            visit(page, server)
            expect(page.locator("#sinks")).to_contain_text("3 backlog")
            expect(page.locator("#sinks")).to_contain_text("Retrying")
            assert "hush" not in page.content()
            for name in ("shop", "again"):
                page.locator("#monitors a", has_text=name).click()
                expect(page).to_have_title(f"{name} · whilst")
            for width in (1200, 900, 360):
                page.set_viewport_size({"width": width, "height": 640})
                assert page.evaluate(LAYOUT_FAULTS) == []
        finally:
            server.kill()
