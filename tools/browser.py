"""Debian's Chromium, for the tests, the benchmark and the README's picture."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright


@contextmanager
def chromium(path: str | None = None) -> Iterator[Browser]:
    """Start a browser without a window."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path or shutil.which("chromium"), args=["--disable-quic"])
