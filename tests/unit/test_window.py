"""The grammar of `rollout.window`, and its hours across the changes of summer time."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError
from gpupolicy.model import window
from gpupolicy.model.units import timestamp
from tests.support.helpers import policy

OFFICE = "Mon-Thu 09:00-16:00 Europe/Zurich"


def utc(text):
    return datetime.fromisoformat(text + "+00:00").timestamp()


@pytest.mark.parametrize(
    ("text", "now", "opens"),
    [
        (OFFICE, "2027-01-04 07:59:59", "2027-01-04 08:00"),
        (OFFICE, "2027-01-04 14:59:59", None),
        (OFFICE, "2027-01-04 15:00", "2027-01-05 08:00"),
        (OFFICE, "2027-01-07 15:00", "2027-01-11 08:00"),
        # Summer time starts on 2027-03-28 at 01:00 UTC, and ends on 2027-10-31 at 01:00 UTC.
        (OFFICE, "2027-03-25 15:00", "2027-03-29 07:00"),
        (OFFICE, "2027-10-28 14:00", "2027-11-01 08:00"),
        ("Sun 02:30-04:00 Europe/Zurich", "2027-03-27 12:00", "2027-03-28 01:00"),
        ("Sun 02:00-03:00 Europe/Zurich", "2027-03-21 02:00", "2027-04-04 00:00"),
        ("Sun 02:00-02:30 Europe/Zurich", "2027-10-31 00:30", "2027-10-31 01:00"),
        ("Fri 22:00-06:00 UTC", "2027-01-02 05:59", None),
        ("Fri 22:00-06:00 UTC", "2027-01-01 05:00", "2027-01-01 22:00"),
        ("Sun 22:00-00:00 UTC", "2027-01-04 00:00", "2027-01-10 22:00"),
        ("Fri-Mon 00:00-24:00 UTC", "2027-01-04 23:59", None),
        ("Fri-Mon 00:00-24:00 UTC", "2027-01-05 00:00", "2027-01-08 00:00"),
        ("9:00-10:00 Asia/Kathmandu", "2027-01-02 00:00", "2027-01-02 03:15"),
        ("always", "2027-01-02 00:00", None),
    ],
)
def test_when_a_window_opens(text, now, opens):
    assert window.is_open([text], utc(now)) == (opens is None)
    assert timestamp(window.first_to_open([text], utc(now))[0]) == timestamp(utc(opens or now))


def test_of_several_windows_the_first_to_open_counts():
    texts = [OFFICE, "Sat 10:00-12:00 America/Chicago"]
    assert window.first_to_open(texts, utc("2027-01-01 00:00"))[1] == "Sat 2027-01-02 10:00 CST"


@pytest.mark.parametrize(
    "text",
    [
        "monday - thursday 9:00 - 16:00 europe/zurich",
        "Mon\N{EN DASH}Thu\N{NO-BREAK SPACE} 09:00\N{EN DASH}16:00 Europe/Zurich",
        "Mon, Tues, Wed-Thurs 09:00-16:00 Europe/Zurich",
    ],
)
def test_other_spellings_mean_the_same(text):
    (loaded,) = policy(f"rollout:\n  window: {text}").rollout.window
    assert window.parse(loaded) == window.parse(OFFICE)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Mon-Thu 09:00-16:00", "needs a time zone"),
        ("Mon-Thu 09:00-16:00 Europe/Zurch", "did you mean 'Europe/Zurich'"),
        ("Mon-Thu 09:00-16:00 EST", "time zone of a place"),
        ("Mon-Thu 09:00-16:00 ../../etc/passwd", "time zone of a place"),
        ("Mon-Thu 9am-4pm UTC", "is not days, hours and a time zone"),
        ("Mo-Do 09:00-16:00 UTC", "'Mo' is not a day"),
        ("Mon- 09:00-16:00 UTC", "is not a day"),
        ("Mon 09:00-09:00 UTC", "has no hours"),
        ("Mon 09:00-24:30 UTC", "'24:30' is not a time"),
        ("[Sat,Sun 09:00-16:00 UTC]", "'Sat' is not days, hours"),
        ("[]", "empty list"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(InputError, match=said):
        policy(f"rollout:\n  window: {text}")


@given(st.text("MonSu-, 0124:/UTC", max_size=30), st.sampled_from(["", " 09:00-16:00 UTC"]))
def test_any_text_is_refused_or_is_a_window_that_opens(text, rest):
    try:
        checked = window.checked(text + rest)
    except ValueError:
        return
    opens_at, _ = window.first_to_open([checked], 1.8e9)
    assert window.is_open([checked], opens_at)


@given(st.sets(st.sampled_from(["Mon", "Wed", "Sun"]), min_size=1), st.integers(0, 22), st.integers(0, 2 * 10**9))
def test_a_window_in_utc_agrees_with_plain_arithmetic(days, hour, at):
    day = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"][at // 86400 % 7]
    is_open = day in days and at % 86400 // 3600 == hour
    assert window.is_open([f"{','.join(days)} {hour}:00-{hour + 1}:00 UTC"], at) == is_open
