from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Page

from harness import PATIENCE, chromium


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A test fails if its page throws, breaks its content policy, or asks for another host."""
    context = browser.new_context(viewport={"width": 1200, "height": 800})
    context.set_default_timeout(PATIENCE * 1000)
    faults: list[str] = []
    own = ("file:", "data:", "http://127.0.0.1:")

    def note(message: ConsoleMessage) -> None:
        # The browser itself gives hints, and logs each request that fails, as some do in a restart.
        is_ours = not message.text.startswith("Failed to load resource")
        if is_ours and message.type in ("error", "warning", "log"):
            faults.append(message.text)

    context.on("console", note)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("request", lambda it: None if it.url.startswith(own) else faults.append(it.url))
    yield context.new_page()
    context.close()
    assert not faults
