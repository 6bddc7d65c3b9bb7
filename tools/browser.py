"""Debian's Chromium and Firefox, for the tests, the benchmark and the README's picture."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from playwright.sync_api import Browser, sync_playwright

if TYPE_CHECKING:
    from selenium.webdriver.remote.webdriver import WebDriver


@contextmanager
def chromium(path: str | None = None) -> Iterator[Browser]:
    """Start a browser without a window."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path or shutil.which("chromium"), args=["--disable-quic"])


def chromium_webdriver(path: str, driver_path: str) -> WebDriver:
    """Start Chromium without a window, for Selenium. With both paths given, Selenium downloads nothing."""
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = path
    options.enable_bidi = True
    for flag in ("--headless", "--disable-quic", "--disable-component-update", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    return webdriver.Chrome(options, webdriver.ChromeService(driver_path))


def firefox_webdriver(path: str, driver_path: str) -> WebDriver:
    """Start Firefox without a window, for Selenium."""
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = path
    options.enable_bidi = True
    options.add_argument("-headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver_path))
