"""Versions, their ranges, and quantities with units."""

import re
from decimal import Decimal
from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gpupolicy.model import units
from gpupolicy.model.version import Range, Version, upstream, version_key

numbers = st.lists(st.integers(0, 1200), min_size=1, max_size=4)


def text(segments, width=1):
    return ".".join(str(number).zfill(width) for number in segments)


def padded(segments):
    return [*segments, 0, 0, 0, 0][:5]


@pytest.mark.parametrize(
    ("wanted", "version", "fits"),
    [
        (">=535.54.03", "535.104.05", True),
        ("550.120", "550.12", False),
        ("7.0.2", "7.0.20", False),
        ("580", "580.178.04", False),
        ("1.20", "1.20.0", True),
        ("6.8.*", "6.80.0-1-generic", False),
        ("6.8.*", "6.8.0-85-generic", True),
        ("6.8.*-generic", "6.8.0-1015-aws", False),
        ("6.8.*-generic", "6.8.0-85-generic-64k", False),
        (">=6.8.0-85-generic", "6.8.0-100-generic", True),
        (">=6.8.0-85-generic", "6.8.0-1015-nvidia", False),
        (">=5.14.0-427.13", "5.14.0-427.40.1.el9_4.x86_64", True),
        ("5.14.*-el9*", "5.14.0-427.40.1.el9_4.x86_64", True),
        (">=6.12", "6.12.48+deb13-amd64", True),
        ("6.1.*", "6.1.100+", True),
        (">=1.19.1", "1.19.1~rc.2", False),
        ("1.19.1", "1.19.1-rc.2", False),
        (">=1.17.0-rc.3", "1.17.0-rc.1", False),
        (">=1.17.0-rc.3", "1.17.0~rc3", True),
        (">=1.17.0-rc.3", "1.17.0-rc.10", True),
        (">=1.17.0-rc.3", "1.17.0", True),
        (">=1.17.0-rc.1", "1.17.0-beta.9", False),
        (">1.17.0-rc.1, <1.17.0-rc.3", "1.17.0-RC.2", True),
        ("1.17.0-rc.3", "1.17.0~rc3", True),
        ("1.17.0-rc.3", "1.17.0-rc.30", False),
        ("!=1.17.0-rc.3", "1.17.0-rc3", False),
        ("1.17.0-rc*", "1.17.0-rc.2", True),
        ("1.17.0-rc1*", "1.17.0-rc12", True),
        ("1.17.0-rc.*, >=1.17.0-rc.2", "1.17.0-rc.1", False),
        ("<=1.17.0-rc*", "1.17.0-rc.2", True),
        ("6.8.*-rc*", "6.8.0-rc3", True),
        ("6.8.0-rc3-generic", "6.8.0-rc3-aws", False),
        (">=6.8.0-rc4", "6.8.0-rc3-generic", False),
        (">=1.7", "1.7.24~ds1", True),
        (">= 580.65, < 581, != 580.82.*", "580.82.07", False),
    ],
)
def test_ranges(wanted, version, fits):
    assert Range.parse(wanted).accepts(version) is fits


@pytest.mark.parametrize(
    ("wanted", "says"),
    [
        ("", "is not a version or a bound"),
        ("latest", "'latest' is not a version"),
        (">=", "is not a version"),
        (">=1 <2", "join bounds with commas"),
        (">=6.*", "mixes a bound with"),
        ("580.x", "write a prefix as '580.*'"),
        ("1.2,", "is not a version or a bound"),
        (">=581, <580", "no version can meet"),
        ("1.2, 1.3", "no version can meet"),
        (">1, <=1", "no version can meet"),
    ],
)
def test_bad_ranges(wanted, says):
    with pytest.raises(ValueError, match=re.escape(says)):
        Range.parse(wanted)


@pytest.mark.parametrize(
    ("package", "version"), [("5:28.2.2-1~ubuntu", "28.2.2"), ("2.30.2.0", "2.30.2.0"), ("1-2-3", "1-2")]
)
def test_upstream(package, version):
    assert upstream(package) == version


def test_pre_releases_are_in_order():
    endings = [".dev9", ".dev20260101", "-alpha", "-alpha.1", "-beta.2", "~beta11", "-rc.1", "-rc.1.1", "rc2", ""]
    versions = ["1.16.9"] + [f"1.17{ending}" for ending in endings] + ["1.17.1-dev"]
    for earlier, later in pairwise(versions):
        assert version_key(earlier) < version_key(later)


def test_alternatives_can_leave_out_one_pre_release():
    assert not Range.parse("<=1.17.0-rc.1", ">=1.17.0-rc.3").accepts("1.17.0-rc.2")


def test_an_earlier_pre_release_needs_an_upgrade():
    assert Range.parse(">=1.17.0-rc.3").direction("1.17.0-rc.1") == "upgrade"


@given(numbers, numbers, st.integers(1, 4))
def test_order_is_that_of_the_numbers_whatever_the_leading_zeros(one, other, width):
    assert (version_key(text(one, width)) < version_key(text(other))) == (padded(one) < padded(other))
    assert Version.parse(text(one, width)).text == text(one, width)


@given(numbers, numbers, numbers)
def test_commas_join_and_lists_offer(low, high, version):
    assume(padded(low) < padded(high))
    inside = padded(low) <= padded(version) < padded(high)
    between = Range.parse(f">={text(low)}, <{text(high)}")
    assert between.accepts(text(version)) == inside
    assert Range.parse(f"<{text(low)}", f">={text(high)}").accepts(text(version)) != inside
    if padded(version) < padded(low):
        assert between.direction(text(version)) == "upgrade"
    if padded(version) >= padded(high):
        assert between.direction(text(version)) == "downgrade"


@given(numbers, numbers, st.sampled_from(["", "-generic", ".el9_4.x86_64"]))
def test_a_prefix_takes_whole_segments(prefix, version, flavour):
    assert Range.parse(f"{text(prefix)}.*").accepts(text(prefix + version) + flavour)
    assert Range.parse(f"{text(prefix)}.*").accepts(text(version)) == (padded(version)[: len(prefix)] == prefix)


@given(st.text(alphabet="0123456789.,*<>=!-~ abrc\u0663", max_size=14) | st.text(max_size=8))
def test_any_text_raises_only_our_own_messages(anything):
    for parse in (Range.parse, units.watts, units.seconds, units.page_kib, units.pci_address, units.percent):
        try:
            parse(anything)
        except ValueError as error:
            assert re.match(r"(no version can meet )?'", str(error))


@given(st.integers(10, 10**6), st.sampled_from(["", " ", "\xa0"]), st.sampled_from([str.lower, str.upper, str]))
def test_every_spelling_of_a_power_is_the_same(watts, space, case):
    for spelling in (f"{watts}", f"{watts}{space}W", f"{watts}.00{space}W", f"{Decimal(watts) / 1000}{space}kW"):
        assert units.watts(case(spelling)) == watts


@pytest.mark.parametrize("power", ["4,2 kW", "4.2", "500 mW", "-5 W", "1e3", "nan", "1,000 W"])
def test_doubtful_powers_are_refused(power):
    with pytest.raises(ValueError, match=power):
        units.watts(power)


@given(st.integers(1, 10**4))
def test_durations(minutes):
    assert units.seconds(f"{minutes}m") == 60 * minutes
    assert units.seconds(f"{60 * minutes} S") == 60 * minutes
    assert units.seconds(units.show_seconds(60 * minutes)) == 60 * minutes


def test_page_sizes():
    for power in range(25):
        kib = 2**power
        assert units.page_kib(f"{kib}kB") == kib
        assert units.page_kib(units.page_name(kib)) == kib


@given(st.integers(0, 0x1FFFF), st.integers(0, 255), st.integers(0, 31))
def test_every_spelling_of_an_address_is_the_same(domain, bus, device):
    address = f"{domain:04x}:{bus:02x}:{device:02x}.0"
    assert units.pci_address(f"{domain:08X}:{bus:02X}:{device:02X}.0") == address
    assert units.pci_address(address.removesuffix(".0")) == address
