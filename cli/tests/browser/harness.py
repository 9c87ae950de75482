"""Chromium, and the `whilst` binary that makes its pages. The browser can reach only loopback."""

import json
import os
import re
import shutil
import subprocess
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, expect, sync_playwright

ROOT = Path(__file__).resolve().parents[3]
WHILST = Path(os.environ.get("WHILST", ROOT / "target/debug/whilst")).resolve()
# In seconds. Nothing waits for this long unless it is going to fail.
PATIENCE = 90
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def chromium() -> Iterator[Browser]:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        raise RuntimeError("put `chromium` on the PATH, or name the browser's program in CHROMIUM")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


def whilst(folder: Path, *arguments: str) -> None:
    done = subprocess.run([WHILST, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


def json_lines(rows: list[Mapping[str, object]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


class Server:
    """`whilst serve` on a free port of loopback, which it keeps through a restart."""

    def __init__(self, folder: Path, config: str) -> None:
        self.folder, self.config, self.port = folder, config, 0
        self.start()

    def start(self) -> None:
        http = f'http = {{ listen = "127.0.0.1:{self.port}", token_file = "token" }}\n'
        (self.folder / "serve.toml").write_text(f'store = "db"\n{http}{self.config}')
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [WHILST, "serve", "serve.toml"],
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        assert self.process.stdout
        found = re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.stdout.readline())
        if not found:
            self.kill()
            raise RuntimeError((self.folder / "log").read_text())
        self.url, self.port = found[0], int(found[1])
        self.token = (self.folder / "token").read_text().strip()

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def send(self, source: str, *rows: Mapping[str, object]) -> None:
        request = urllib.request.Request(
            f"{self.url}ingest/{source}",
            json_lines(list(rows)).encode(),
            {"Authorization": f"Bearer {self.token}", "Content-Type": "application/x-ndjson"},
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(request, timeout=PATIENCE).close()
