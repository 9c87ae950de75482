"""The page of `whilst report`, opened as a file."""

from collections.abc import Mapping
from pathlib import Path

import pytest
from both import (
    LAYOUT_FAULTS,
    REFUND,
    RULES,
    TIMEOUT,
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

from harness import json_lines, whilst


def report(folder: Path, orders: list[Mapping[str, object]], *options: str) -> str:
    (folder / "shop.drl").write_text(RULES)
    (folder / "orders.jsonl").write_text(json_lines(orders))
    whilst(folder, "report", "shop.drl", "Order=orders.jsonl", "-o", "page.html", *options)
    return (folder / "page.html").as_uri()


def many_orders(count: int) -> list[Mapping[str, object]]:
    """Every tenth is a refund, one customer is rare, and the last is still pending."""
    return [
        order(n * 100, n, "Zoë" if n % 300 == 7 else f"c{n % 50}", -1 if n % 10 == 0 else 1)
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def busy(tmp_path_factory: pytest.TempPathFactory) -> str:
    return report(tmp_path_factory.mktemp("busy"), many_orders(2400))


def test_a_search_finds_each_match_of_a_customer_with_its_timeline(page: Page, busy: str) -> None:
    page.goto(busy)
    expect(page.locator("#summary")).to_contain_text("2,399 matches from")
    expect(page.locator("#warnings .warning", has_text="listed")).to_have_count(0)
    assert rows(page).count() == 100
    page.get_by_role("button", name="Show later").click()
    expect(rows(page)).to_have_count(200)
    page.get_by_role("searchbox").press_sequentially("zoë")
    expect(field(rows(page), "id")).to_have_text([str(n) for n in range(7, 2400, 300)])
    rows(page).last.click()
    expect(in_timeline(page, "id")).to_have_text("2107")
    expect(page.locator(".lane .absence")).to_have_count(1)


def test_pending_matches_are_marked_and_drawn(page: Page, busy: str) -> None:
    page.goto(busy)
    page.get_by_role("link", name="1 pending").click()
    expect(rows(page).locator(".badge")).to_have_text(["pending"])
    expect(in_timeline(page, "id")).to_have_text("2399")
    expect(page.locator("#detail .legend")).to_contain_text("deadline")


def test_back_restores_the_filter_with_its_list_and_a_link_its_match(page: Page, busy: str) -> None:
    page.goto(busy)
    page.get_by_label("Rule").select_option(REFUND)
    search(page, "customer=c20")
    rows(page).nth(2).click()
    expect(in_timeline(page, "id")).to_have_text("120")
    link = page.get_by_role("link", name="Link to this match").get_attribute("href")
    page.goto("about:blank")
    for id, rule, text, count in [
        (120, REFUND, "customer=c20", "48 of 2,400"),
        (20, REFUND, "customer=c20", "48 of 2,400"),
        (0, REFUND, "", "240 of 2,400"),
        (0, "", "", "2,400"),
    ]:
        page.go_back()
        expect(page.locator("#count")).to_have_text(count)
        expect(field(chosen(page), "id")).to_have_text(str(id))
        expect(in_timeline(page, "id")).to_have_text(str(id))
        expect(page.get_by_label("Rule")).to_have_value(rule)
        expect(page.get_by_role("searchbox")).to_have_value(text)
    page.goto("about:blank")
    page.goto(f"{busy}{link}")
    expect(field(chosen(page), "id")).to_have_text("120")
    page.goto(f"{busy}#match=none&rule=<i>&from=never")
    expect(page.locator("#detail")).to_contain_text("does not have the match")


def test_the_keyboard_reaches_bars_search_and_every_match(page: Page, busy: str) -> None:
    page.goto(busy)
    for _ in range(10):
        page.keyboard.press("Tab")
        if page.locator(".bin:focus").count():
            break
    for key in ("End", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    bar = page.locator(".bin:focus")
    expect(bar).to_have_attribute("aria-pressed", "true")
    expect(rows(page)).to_have_count(int((bar.get_attribute("aria-label") or "").split()[0]))
    page.keyboard.press("Space")
    expect(page.locator("#count")).to_have_text("2,400")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    for key, id in [("Tab", 0)] * 3 + [("ArrowDown", 1), ("End", 2399), ("PageUp", 2389)]:
        page.keyboard.press(key)
        expect(in_timeline(page, "id")).to_have_text(str(id))
    expect(chosen(page)).to_be_focused()
    expect(chosen(page)).to_be_in_viewport()


def test_each_bar_lists_what_it_counts_at_360_pixels(page: Page, busy: str) -> None:
    page.goto(busy)
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate(LAYOUT_FAULTS) == []
    for bar in page.get_by_role("toolbar", name=REFUND).get_by_role("button").all()[::4]:
        bar.click()
        expect(rows(page)).to_have_count(int((bar.get_attribute("title") or "").split()[0]))
    page.get_by_role("link", name="All times").click()
    page.get_by_label("Rule").select_option(TIMEOUT)
    rows(page).nth(1).click()
    expect(page.locator("#detail h2")).to_be_in_viewport()
    assert page.evaluate(LAYOUT_FAULTS) == []


@pytest.mark.parametrize("width", [1200, 360])
def test_values_are_whole_exact_and_text(page: Page, tmp_path: Path, width: int) -> None:
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report(tmp_path, hard_orders()))
    check_hard_values(page)


def test_it_says_what_was_asked_skipped_and_left_out(page: Page, tmp_path: Path) -> None:
    orders = [*many_orders(400), {**order(1, 1), "amount": "<i>lots"}]
    options = "--on-error skip --limit 2 --key customer=c1 --from 2026-03-02T09:30:00Z"
    page.goto(report(tmp_path, orders, *options.split()))
    for asked in ("Order=orders.jsonl", "customer=c1", "2026-03-02T09:30:00Z"):
        expect(page.locator("#asked")).to_contain_text(asked)
    expect(page.locator("#warnings")).to_contain_text("5 matches are counted but not listed")
    page.get_by_text("1 row was skipped").click()
    expect(page.locator("#warnings li")).to_contain_text("orders.jsonl, line 401: amount=<i>lots")
    page.locator("button.bin").last.click()
    expect(page.locator("#detail")).to_contain_text("make the report again with --from 2026-03-02T")


def test_no_matches(page: Page, tmp_path: Path) -> None:
    page.goto(report(tmp_path, [order(0, 1, amount=0)]))
    expect(page.locator("#summary")).to_contain_text("No matches")
    expect(page.locator("#listing")).to_be_hidden()
