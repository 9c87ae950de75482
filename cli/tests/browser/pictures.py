"""Makes docs/report.png and docs/live-page.png. The second takes a minute of made-up orders."""

import io
import os
import random
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from harness import ROOT, Server, chromium, whilst

MORE_RULES = """
rule "Card testing" @severity( "critical" )
when
    $o : Order( amount > 500 )
    accumulate( Order( customer == $o.customer, amount < 2, this before[0s,20s] $o );
        $tries : count(); $tries >= 3 )
    not Ack( id == $o.id, this after[0s,10s] $o )
then
end
"""
CONFIG = """
monitor.shop = { rules = "shop.drl" }
source.orders = { kind = "http", type = "Order" }
source.acks = { kind = "http", type = "Ack" }
sink.pager = { kind = "webhook", monitor = "shop", url_env = "PAGER_URL" }
sink.chat = { kind = "webhook", monitor = "shop", url_env = "PAGER_URL", settle = "30s" }
"""
CUSTOMERS = ["Amara", "Bruno", "Chen", "Dagny", "Emeka", "Farah"]
# By the second in which they come: one customer's amounts, and the orders that get no Ack.
TRIES = {18: 0.5, 22: 1.0, 27: 0.75, 32: 899.0}
UNANSWERED = {1, 4, 6, 9, 14, 38, 43}


class Pager(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def save(page: Page, name: str) -> None:
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    fewer = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    fewer.save(ROOT / "docs" / name, optimize=True)


def trade(page: Page, server: Server) -> None:
    chance, ids, lost = random.Random(1), iter(range(4100, 10**6)), {}
    began, start = time.monotonic(), datetime.now(UTC).replace(microsecond=0)
    for second in range(47):
        ts = (start + timedelta(seconds=second)).isoformat()
        count = chance.randint(20, 45) + 30 * (24 < second < 34)
        bought = [(chance.choice(CUSTOMERS), chance.randint(20, 800) / 2) for _ in range(count)]
        bought += [("Mallory", TRIES[second])] if second in TRIES else []
        orders = [{"ts": ts, "id": next(ids), "customer": it, "amount": n} for it, n in bought]
        acks = [{"ts": ts, "id": order["id"]} for order in orders]
        if second in UNANSWERED or second == max(TRIES):
            lost[second] = acks.pop()
        server.send("orders", *orders)
        server.send("acks", *acks, *([lost[6]] if second == 39 else []))
        page.wait_for_timeout(max(0, began + second + 1 - time.monotonic()) * 1000)


def live(page: Page, folder: Path) -> None:
    pager = HTTPServer(("127.0.0.1", 0), Pager)
    threading.Thread(target=pager.serve_forever, daemon=True).start()
    os.environ["PAGER_URL"] = f"http://127.0.0.1:{pager.server_port}/"
    rules = (ROOT / "examples/orders/timeout.drl").read_text()
    (folder / "shop.drl").write_text(rules + MORE_RULES)
    server = Server(folder, CONFIG)
    try:
        page.goto(f"{server.url}#token={server.token}")
        trade(page, server)
        page.locator("#list a", has_text="Card testing").click()
        expect(page.locator(".timeline")).to_be_visible()
        save(page, "live-page.png")
    finally:
        server.kill()


def report(page: Page, folder: Path) -> None:
    inputs, html = ["takeover.drl", "Login=logins.csv", "Check=checks.csv"], folder / "report.html"
    whilst(ROOT / "examples/logins", "report", *inputs, "-o", str(html))
    page.goto(html.as_uri())
    page.get_by_role("searchbox").fill("user=ann")
    page.locator("#list:has(mark) a", has_text="Possible takeover").first.click()
    expect(page.locator("#detail .axis span").first).to_be_visible()
    save(page, "report.png")


if __name__ == "__main__":
    with chromium() as browser, tempfile.TemporaryDirectory() as scratch:
        for picture in (report, live):
            picture(
                browser.new_context(viewport={"width": 1280, "height": 860}).new_page(),
                Path(scratch),
            )
