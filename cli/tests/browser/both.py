"""What must hold for both pages."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from playwright.sync_api import Locator, Page, expect

RULES = """
declare Order @role(event) @timestamp(ts)
    ts : Date  id : long  customer : String  amount : double end
declare Ack @role(event) @timestamp(ts)  ts : Date  id : long end
rule "An order that nobody has acknowledged in time" when
    $o : Order( amount > 0 ) not Ack( id == $o.id, this after[0s,30s] $o )
then end
rule "<b>Refund</b>" when $o : Order( amount < 0 ) then end
"""
TIMEOUT, REFUND = "An order that nobody has acknowledged in time", "<b>Refund</b>"
HARD_VALUES = [
    '</script><img src=x onerror="console.log(1)"><!--',
    'C:\\Users\\ann  said   "no" ',
    "word " * 600 + "needle",
    "x" * 400,
    "שלום עולם",
    "evil\u202egnp.exe",
]
# Each search, and the ids of the orders of `hard_orders` that it finds.
SEARCHES = {
    "NEEDLE": [3],
    "\\users\\ann  said": [2],
    "src=x": [1],
    "שלום": [5],
    "id=4": [4],
    "$o.id == 4": [4],
    'Order.Customer="שלום עולם"': [5],
    "customer=שלום": [],
    "amount=-2": [2],
    "id=9007199254740993": [9007199254740993],
    "id=9007199254740992": [],
}


def at(seconds: float) -> str:
    return (datetime(2026, 3, 2, 9, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()


def order(seconds: int, id: int, customer: str = "ann", amount: float = 1) -> Mapping[str, object]:
    return {"@type": "Order", "ts": at(seconds), "id": id, "customer": customer, "amount": amount}


def hard_orders() -> list[Mapping[str, object]]:
    """Refunds, which match at once."""
    orders = [order(n, n, value, -n) for n, value in enumerate(HARD_VALUES, 1)]
    return [*orders, order(7, 2**53 + 1, "", -7)]


def rows(page: Page) -> Locator:
    return page.locator("#list a")


def chosen(page: Page) -> Locator:
    return page.locator('#list a[aria-current="true"]')


def field(within: Locator, name: str) -> Locator:
    return within.locator(f'.field:has(> .name:text-is("{name}")) > .value')


def in_timeline(page: Page, name: str) -> Locator:
    return field(page.locator("#detail .timeline"), name)


def search(page: Page, text: str) -> None:
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def check_hard_values(page: Page) -> None:
    for id, value in enumerate(HARD_VALUES, 1):
        search(page, f"id={id}")
        expect(field(rows(page), "id")).to_have_text([str(id)])
        rows(page).click()
        expect(in_timeline(page, "id")).to_have_text(str(id))
        assert in_timeline(page, "customer").inner_text() == value.replace("\u202e", "U+202E")
        # Whatever a value's direction, the fields stand in their order, each after its name.
        for place in (rows(page), page.locator("#detail .timeline .fields")):
            assert len(value) > 20 or place.evaluate(RUNS_RIGHTWARD)
        assert page.evaluate(LAYOUT_FAULTS) == []
    assert page.locator("main img, main script, #detail b").count() == 0
    expect(page.locator("#detail h2")).to_have_text(REFUND)
    for text, ids in SEARCHES.items():
        search(page, text)
        expect(page.locator("#count")).to_have_text(re.compile(f"^{len(ids)}( of|$)"))
        expect(field(rows(page), "id")).to_have_text([str(id) for id in ids])


RUNS_RIGHTWARD = """(element) => {
  const pieces = [...element.querySelectorAll(".name, .equals, .value")];
  const [first, ...rest] = pieces.map((it) => it.getBoundingClientRect());
  const follows = (box, before) => box.left >= before.right - 1 || box.top > before.top + 8;
  return rest.every((box, index) => follows(box, rest[index - 1] ?? first));
}"""

LAYOUT_FAULTS = """async () => {
  for (const _ of [1, 2, 3, 4]) await new Promise(requestAnimationFrame);
  const [faults, width] = [[], document.documentElement.clientWidth];
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  const labels = "h1, h2, b, code, .label, .when, .figure, #detail .field, .axis span";
  for (const it of document.querySelectorAll(labels)) {
    const isCut = it.clientWidth > 0 && it.scrollWidth > it.clientWidth + 1;
    if (isCut || it.getBoundingClientRect().right > width) faults.push(`cut: ${it.textContent}`);
  }
  for (const axis of document.querySelectorAll(".axis")) {
    const boxes = [...axis.querySelectorAll("span")].map((it) => it.getBoundingClientRect());
    if (!boxes.length) faults.push("an axis has no label");
    if (boxes.some((box, index) => box.left < boxes[index - 1]?.right)) faults.push("overprint");
  }
  return faults;
}"""
