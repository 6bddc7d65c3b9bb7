"""Every page keeps axe-core's rules, in the light and in the dark."""

import pytest

from tests.support import accessibility, history_views, pages

PHONE = {"width": 390, "height": 800}
DESKTOP = {"width": 1280, "height": 800}


def history():
    return history_views.render(history_views.fleet(), "html")


@pytest.mark.parametrize(
    ("html", "address", "viewport"),
    [
        (pages.long_names, "text=dgx*&host=gone", DESKTOP),
        (pages.demo_audit, "host=gpu05", PHONE),
        (pages.energy, "text=gpu0[3-4]&host=gpu03", PHONE),
        (history, "", DESKTOP),
        pytest.param(pages.demo_audit, "", PHONE, marks=pytest.mark.long),
        pytest.param(pages.one_host, "", DESKTOP, marks=pytest.mark.long),
        pytest.param(pages.energy, "", DESKTOP, marks=pytest.mark.long),
        pytest.param(history, "", PHONE, marks=pytest.mark.long),
    ],
)
def test_a_page_is_accessible(open_page, html, address, viewport):
    page = open_page(html(), viewport=viewport)
    page.goto(f"{page.url}#{address}")
    page.evaluate("document.querySelectorAll('section details:first-of-type').forEach(one => { one.open = true; })")
    assert accessibility.violations(page) == []


def test_the_check_sees_a_fault_that_only_the_dark_has(open_page):
    style = "<style>@media (prefers-color-scheme: dark) { p { color: #eee } }</style>"
    page = open_page(f'<html lang="en"><title>t</title>{style}<main><h1>Title</h1><p>Pale text</p></main>')
    assert accessibility.violations(page) == ["dark: color-contrast: <p>Pale text</p>"]
