"""Host names in the pages stay whole."""

import pytest

from gpupolicy.report.html.name_lists import first_names, unbroken


def test_a_list_can_break_only_at_its_commas():
    pieces = '<span class="name">gpu[01-03,</span><span class="name">07,</span><span class="name">09],</span>'
    assert unbroken("gpu[01-03,07,09], head, dgx-1") == f'{pieces} head, <span class="name">dgx-1</span>'


def test_a_sentence_keeps_its_other_words():
    expected = '<span class="name">dgx-1:</span> non-compliant since 2026-12-01'
    assert unbroken("dgx-1: non-compliant since 2026-12-01", among={"dgx-1"}) == expected


def test_a_name_stays_text():
    assert unbroken("<b>\x1b") == '<span class="name">&lt;b&gt;\\x1b</span>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a, b", "a, b"),
        ("gpu[01,03,05,07]", "gpu[01,03, ..."),
        ("a-very-long-name, b", "a-very-long-name, ..."),
        ("a-very-long-name", "a-very-long-name"),
    ],
)
def test_a_long_list_is_cut_between_names(text, expected):
    assert first_names(text, 10) == expected
