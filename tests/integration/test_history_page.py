"""The page of a history in real Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from gpupolicy.model.history import Event, Selection
from gpupolicy.report.html import history as history_page
from gpupolicy.report.screen import escape_controls
from tests.support.history_views import (
    GPU,
    LONG_NAME,
    SERIAL,
    at,
    finding,
    fleet,
    history,
    host_state,
    hostile,
    render,
    trend,
)
from tests.support.reports import EVIL

PHONE = {"width": 390, "height": 800}
A4_TEXT = {"width": 688, "height": 1000}  # 182 mm
UNFOLD = """() => {
  for (const element of document.querySelectorAll("details")) element.open = true;
  fitTables(document);
}"""
# The number of lines on which each mention of a name lies.
LINES_OF_A_NAME = """name => {
  const counts = [];
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const start = walker.currentNode.data.indexOf(name);
    if (start < 0) continue;
    const range = new Range();
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + name.length);
    counts.push(range.getClientRects().length);
  }
  return counts;
}"""
OFF_THE_PAGE = """() => [...document.querySelectorAll("body *")]
  .filter(element => element.getBoundingClientRect().right > innerWidth + 1)
  .map(element => element.outerHTML.slice(0, 80))"""
# The left and right edges of the days that can be seen below each chart.
DAY_LABELS = """() => [...document.querySelectorAll(".plot")].map(plot => [...plot.querySelectorAll("g text")]
  .filter(label => getComputedStyle(label.parentNode).display !== "none")
  .flatMap(label => [label.getBoundingClientRect().left, label.getBoundingClientRect().right]))"""


def text_of(page, selector):
    return " ".join(page.inner_text(selector).split())


def test_each_section_says_what_the_history_knows(open_page):
    page = open_page(render(fleet(), "html"))
    page.evaluate(UNFOLD)
    expected = {
        "header": "better than on 2026-12-01",
        "#trend": "non-compliant: 2 incomplete: 1",
        "#open": f"gpu0007 {GPU} serial {SERIAL} since 2026-11-03 (58 days)",
        "#unconfirmed": "Why it is unconfirmed: the policy was changed",
        "#gaps": "gpu0100 not audited since 2026-11-21",
        "#timelines": "driver 570.86.15 -> 580.95.05",
        "#offenders": f"3 incidents from 2026-03-06 to 2026-12-31 {LONG_NAME}, gpu0007",
        "#rising": "1,200 a day since 2026-12-28",
        "#time-to-fix": "all rules 60 404 3 days 9 days 120 days",
        "#fixes": "gpu0060 gpu.temperature: it was broken fixed 2026-08-15 after 3 days",
    }
    for selector, text in expected.items():
        assert text in text_of(page, selector)
    rules = page.locator("#open summary b").all_inner_texts()
    assert rules == ["gpu.ecc", "pcie.link", "boot.auto_updates", "driver.lifecycle", "power.cap"]
    assert "gpu0011" not in text_of(page, "#open")
    links = page.eval_on_selector_all("nav a", "links => links.map(link => link.hash)")
    assert links == list(expected)[1:]


@pytest.mark.parametrize(
    ("viewport", "media"), [(PHONE, "screen"), ({"width": 1000, "height": 800}, "screen"), (A4_TEXT, "print")]
)
def test_nothing_is_off_the_page_and_no_host_name_breaks(open_page, viewport, media):
    page = open_page(render(fleet(), "html"), viewport=viewport)
    page.emulate_media(media=media)
    page.evaluate(UNFOLD)
    assert page.evaluate(OFF_THE_PAGE) == []
    assert page.evaluate(LINES_OF_A_NAME, LONG_NAME) == [1, 1, 1, 1]


@pytest.mark.parametrize("days", [1, 4, 1096])
def test_the_charts_can_be_read_on_a_phone(open_page, days):
    figures = [(1000 - number % 40, number % 40, 3, 40000) for number in range(days)]
    page = open_page(render(history([host_state("a1")], trend=trend(*figures)), "html"), viewport=PHONE)
    for edges in page.evaluate(DAY_LABELS):
        assert edges
        assert edges == sorted(edges)
    lines = page.eval_on_selector_all(
        ".trend:first-child .plot path",
        "paths => paths.map(path => [path.getBoundingClientRect().width, getComputedStyle(path).strokeDasharray])",
    )
    assert all(width > 300 for width, _ in lines)
    assert len({dashes for _, dashes in lines}) == 2  # so colour is not the only difference
    assert page.eval_on_selector_all(".plot text", "all => all.every(text => text.getBoundingClientRect().left >= 0)")


def test_an_empty_selection_does_not_look_healthy(open_page):
    page = open_page(render(history(selection=Selection(until="2020-01-01")), "html"))
    assert "NO EVIDENCE the history has no audit up to 2020-01-01" in text_of(page, ".verdict.unknown")
    assert page.locator("section").count() == 0


def test_text_from_a_node_stays_text(open_page):
    page = open_page(render(hostile(), "html"))
    assert page.locator("img, a[href^=http]").count() == 0
    for section in ("open", "unconfirmed", "gaps", "timelines", "offenders", "rising", "time-to-fix", "fixes"):
        assert escape_controls(EVIL) in page.text_content(f"#{section}")


def test_boards_that_fail_now_come_first(open_page):
    (failing,) = fleet().repeat_offenders
    mended = [replace(failing, serial=f"old{number}", incidents=9, is_open=False) for number in range(30)]
    value = replace(fleet(), repeat_offenders=(*mended, failing))
    page = open_page(render(value, "html"))
    assert SERIAL in page.locator("#offenders tbody th").first.inner_text()
    assert "Left out: 11 more boards." in text_of(page, "#offenders")
    assert f"by serial number\nOPEN     {SERIAL}" in render(value, "terminal")


def test_the_address_goes_to_a_timeline_or_says_how_to_make_it(open_page):
    events = tuple(Event(f"n{number}", at(1), "version", f"step {number}") for number in range(5))
    page = open_page(render(replace(fleet(), timeline=events), "html"), viewport=PHONE)
    page.evaluate("location.hash = 'host=gpu0007'")
    expect(page.locator("#address-problem")).to_contain_text("gpupolicy history FILE --host gpu0007 makes it")
    expect(page.locator("#address-problem")).to_be_in_viewport()
    page.evaluate("location.hash = 'host=N4.example.org'")
    expect(page.get_by_text("step 4")).to_be_in_viewport()
    expect(page.locator("#address-problem")).to_be_hidden()
    page.reload()
    expect(page.get_by_text("step 4")).to_be_in_viewport()


def test_the_page_counts_what_it_leaves_out():
    rows = history_page.ROWS_SHOWN
    findings = [finding("a1", "host.disk", 1, f"{number}% is used") for number in range(history_page.GROUPS_SHOWN + 5)]
    findings += [finding(f"b{number}", "gpu.ecc", number + 2) for number in range(rows + 3)]
    events = [Event("a1", at(1), "version", f"step {number}") for number in range(history_page.EVENTS_SHOWN + 4)]
    events += [Event(f"b{number}", at(1), "version", "step") for number in range(history_page.TIMELINES_SHOWN)]
    value = history(
        [host_state(f"c{number}", audited_days_ago=10 + number) for number in range(rows + 2)],
        findings,
        timeline=tuple(events),
        repeat_offenders=fleet().repeat_offenders * (history_page.BOARDS_SHOWN + 7),
        rising_counters=fleet().rising_counters * (rows + 8),
    )
    html = render(value, "html")
    cuts = [
        "6 more findings, of host.disk",
        "3 newer findings",
        "2 more rows",
        "4 earlier events",
        "the timelines of 1 more host",
        "7 more boards, 7 of them open",
        "8 more counters",
    ]
    for cut in cuts:
        assert f"Left out: {cut}." in html
    assert "Left out: 40 earlier fixed findings." in render(replace(value, findings=fleet().findings), "html")
