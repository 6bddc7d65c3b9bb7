import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.helpers import require
from tests.support.site_tables import SETTLED, site
from tools.browser import chromium, chromium_webdriver, firefox_webdriver

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell starts a background job with SIGINT ignored, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the long tests, and some of molecule's steps")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture
def settled_bulletins(tmp_path_factory):
    """Lets a healthy NVIDIA node pass security.advisories without a warning, in this process."""
    with site(tmp_path_factory.mktemp("settled"), advisories=SETTLED):
        yield


@pytest.fixture(scope="module")
def browser():
    with chromium(require("chromium")) as launched:
        yield launched


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    """A tab of each browser in turn, which the tests of a module share."""
    from tests.support.tab import Tab  # Selenium is slow to import

    if request.param == "chromium":
        driver = chromium_webdriver(require("chromium"), require("chromedriver"))
    else:
        driver = firefox_webdriver(require("firefox-esr"), require("geckodriver"))
    with driver:
        yield Tab(driver, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML from a file. The test fails on any console message, error, dialog or further request."""
    troubles, contexts = [], []

    def opened(html, **options):
        path = tmp_path / f"{len(contexts)}.html"
        path.write_text(html)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: troubles.append(str(what)))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert troubles == []
