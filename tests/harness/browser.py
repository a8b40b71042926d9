"""A report's page in headless Chromium."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def opened(file: Path) -> Iterator[Page]:
    """Fails if the page asks for anything, logs an error or opens a dialog."""
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert chromium, "install chromium-headless-shell"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        heard: list[str] = []
        page.on("request", lambda request: heard.append(request.url))
        page.on("console", lambda message: heard.append(message.text))
        page.on("pageerror", lambda error: heard.append(error.message))
        page.on("dialog", lambda dialog: heard.append(dialog.message))
        page.goto(file.as_uri())
        yield page
        assert heard == [file.as_uri()]
