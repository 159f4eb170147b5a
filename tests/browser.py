"""A real browser that reaches only this machine."""

import shutil
from contextlib import contextmanager

import pytest

from occtext.core.servers.processes import LOOPBACK


@contextmanager
def browser_page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        offline = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=chromium, args=offline).new_page()
        page.set_viewport_size({"width": 2300, "height": 1000})
        page.set_default_timeout(120_000)  # milliseconds; other tests share the cores
        yield page
