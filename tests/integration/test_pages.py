"""The search, the address, narrow screens and paper, as a reader meets them in Chromium and in Firefox."""

import random
import re
from copy import deepcopy
from dataclasses import replace
from urllib.parse import quote

import pytest
from selenium.webdriver import Keys

from gpupolicy import render
from gpupolicy.model import hostlist
from tests.support import pages
from tests.support.helpers import ROOT
from tests.support.host_ranges import ANSIBLE, SLURM

LISTED = """return [...document.querySelectorAll(".heat tbody tr:not([hidden]) th")].map(cell => cell.textContent)"""


def found(tab, text):
    """Search, and return the hosts of the heat map in the order of their names."""
    tab.set_field("text", text)
    return sorted(tab.run(LISTED))


def rules(tab):
    return tab.texts(".finding > summary code")


def open_host(tab):
    """Return the name in the dialog, or None if it is closed."""
    return next(iter(tab.texts("dialog h2 .name")), None)


def large_hosts(condition):
    return [host.host for host in pages.large_report().hosts if condition(host)]


def failing(rule):
    return large_hosts(lambda host: any(one.rule == rule and one.status == "fail" for one in host.results))


def test_the_search_among_400_hosts(tab):
    tab.open(pages.large())
    first_ten = hostlist.expand("gpu[0001-0010]")
    compliant = large_hosts(lambda host: host.verdict == "compliant")
    expected = {
        "gpu0399": ["gpu0399"],
        " GPU0003 ": ["gpu0003"],  # the text of a finding that 39 hosts share names it
        "gpu[0001-0010]": first_ten,
        "gpu[0001:0010:3]": first_ten[::3],
        "gpu[0399-999999999999999999]": ["gpu0399", "gpu0400"],
        "gpu00*": hostlist.expand("gpu[0001-0099]"),
        "gpu000?": first_ten[:9],
        "gpu000": first_ten[:9],
        "gpu0003,gpu0009": ["gpu0003", "gpu0009"],
        "gpu0003 gpu0009, gpu[0011,0013]": ["gpu0003", "gpu0009", "gpu0011", "gpu0013"],
        "gpu[0001-0010] pcie.link": [name for name in failing("pcie.link") if name in first_ten],
        "pcie.link": failing("pcie.link"),
        "pcie.* fail": failing("pcie.link"),
        "process 1003": ["gpu0003"],
        "pcie.link jupyter": failing("pcie.link"),
        "0000:32:00.0": failing("pcie.link"),
        "00000000:32:00.0": failing("pcie.link"),
        "compliant": compliant,
        "not compliant": large_hosts(lambda host: host.verdict == "noncompliant"),
        "not assessed": ["gpu0150", "gpu0300"],
        "gpu0003 nonsense": [],
    }
    assert 0 < len(compliant) < 398
    assert {text: found(tab, text) for text in expected} == expected

    assert found(tab, "gpu0003 gpu9999") == ["gpu0003"]
    assert "No host matches gpu9999." in tab.texts("#shown")[0]
    assert found(tab, "gpu[9-1]") == []
    assert "[9-1] runs backwards" in tab.texts("#shown")[0]


# For what does not depend on the browser.
in_chromium = pytest.mark.parametrize("tab", ["chromium"], indirect=True)


@in_chromium
def test_a_part_of_a_name_hides_none_of_the_hosts_findings(tab):
    tab.open(pages.demo_audit())
    all_rules = rules(tab)
    found(tab, "gpu")
    assert rules(tab) == all_rules
    assert found(tab, "05") == ["gpu05"]

    tab.open(pages.long_names())
    assert "dgx-h100-fir-prod-east" in found(tab, "fir")
    assert "boot.driver" in rules(tab)


@in_chromium
def test_a_search_shows_the_evidence_and_the_totals_of_its_hosts(tab):
    def evidence():
        return " ".join(tab.texts(".finding dd:not(:first-of-type)"))

    tab.open(pages.large())
    whole = (evidence(), tab.texts(".total td"))
    (host,) = [host for host in pages.large_report().hosts if host.host == "gpu0399"]
    (serial,) = [gpu["serial"] for gpu in host.inventory["gpus"] if gpu["address"] == "0000:33:00.0"]
    assert serial in tab.run(
        "return [...document.querySelectorAll('.of-all .more')].map(one => one.textContent).join()"
    )

    assert found(tab, "399") == ["gpu0399"]
    assert {"pcie.link", "security.jupyter"} <= set(rules(tab))
    assert set(re.findall(r"gpu\d{4}", evidence())) == {"gpu0399"}
    assert set(re.findall(r"process \d+", evidence())) == {"process 1399"}
    assert serial in evidence()
    assert [count for count in tab.texts(".total[data-status=fail] td") if count != "0"] == ["1", "1"]
    tab.run("for (const one of document.querySelectorAll('section:not(#findings)')) one.remove()")  # to print sooner
    on_paper = tab.printout().text
    assert "process 1399" in on_paper
    assert "process 1003" not in on_paper

    tab.open(pages.large(), "#text=399")
    tab.click("[type=reset]")
    assert (evidence(), tab.texts(".total td")) == whole


@in_chromium
def test_searches_that_could_mislead(tab):
    tab.open(pages.large())
    assert found(tab, "gpu0399,gpu0001,pcie.link") == ["gpu0399"]
    assert "No host matches" not in tab.texts("#shown")[0]
    assert found(tab, "gpu0399.example.org") == ["gpu0399"]
    assert "gpu0003" in found(tab, "process 100")  # the number does not select gpu0100
    by_word = found(tab, "unknown")
    tab.set_field("status", "unknown")
    assert by_word == found(tab, "")
    tab.run("location.hash = 'host=gpu0399.example.org'")
    tab.wait_until(lambda: open_host(tab) == "gpu0399")

    tab.open(pages.energy())
    listed = {}
    for text in ("fail", "non-compliant", "compliant"):
        tab.set_field("text", text)
        listed[text] = tab.texts("#found button")
    assert listed["non-compliant"] == listed["fail"] != []
    assert listed["compliant"]
    assert not set(listed["compliant"]) & set(listed["fail"])


@in_chromium
def test_a_hosts_unknown_results_are_folded_under_their_cause(tab):
    tab.open(pages.large(), "#host=gpu0012", width=390)
    assert tab.run("return document.querySelector('dialog .results').offsetHeight") < 4000
    (cause,) = tab.texts("dialog tr:has(> td > .more)")
    assert "driver.consistent" in cause
    assert re.search(r"\d+ unknown as a result.*gpu\.ecc .*0000:33:00\.0", cause)
    assert "fabric.ready" in tab.texts("dialog .results:first-of-type td > code")  # a failure keeps its own row


def test_the_search_finds_a_device(tab):
    hosts = {host.host: host for host in pages.demo_report().hosts}
    inventory = deepcopy(dict(hosts["gpu02"].inventory))
    inventory["gpus"][3].update(serial="1654321099887", uuid="GPU-feedbeef-0001")
    hosts["gpu02"] = replace(hosts["gpu02"], inventory=inventory)
    tab.open(render(replace(pages.demo_report(), hosts=tuple(hosts.values())), "html"))
    assert found(tab, "1654321099887") == ["gpu02"]
    assert found(tab, "gpu-FEEDBEEF-0001") == ["gpu02"]
    assert found(tab, "CHASSIS-gpu02") == ["gpu02"]

    # A NIC on which no host has a finding.
    with_the_nic = found(tab, "0000:14:00.0")
    assert "gpu01" in with_the_nic
    assert "tpu01" not in with_the_nic
    assert found(tab, "14:00.0") == with_the_nic
    assert found(tab, "00000000:A3:00.0") == found(tab, "A3:00.0") == found(tab, "0000:a3:00.0") != []

    assert found(tab, "32:00.0") == ["gpu05"]
    assert rules(tab) == ["pcie.link"]
    assert "with this address and no finding on it" in tab.texts("#shown")[0]


def test_the_results_are_near_the_box_and_enter_opens_a_lone_one(tab):
    tab.open(pages.large(), width=390)
    tab.run("document.getElementById('findings').scrollIntoView()")
    entries = tab.run("return history.length")
    tab.type_search("gpu039", enter=True)
    assert open_host(tab) is None
    assert len(tab.texts("#found button")) == 10
    tab.type_search("9")
    assert tab.texts("#found button") == ["gpu0399"]
    assert tab.is_in_view("#found button")
    assert tab.run("return history.length") == entries
    tab.press(Keys.ENTER)
    assert open_host(tab) == "gpu0399"
    assert tab.address == "#text=gpu0399&host=gpu0399"


def random_pattern(chance):
    pieces = ["n", "N", "r", "a", "1", "0", "-", ".", "*", "*", "?", "[", "]", "é"]
    insides = ["0", "1", "9", "01", "10", "011", "-", "-", ":", ",", "a", "c", "B", "!", " ", "_", "]", "^"]
    parts = []
    for _ in range(chance.randint(1, 4)):
        if chance.random() < 0.5:
            parts.append(chance.choice(pieces))
        else:
            parts.append(f"[{''.join(chance.choices(insides, k=chance.randint(1, 4)))}]")
    return "".join(parts)


def test_a_pattern_means_what_it_means_on_the_command_line(tab):
    chance = random.Random(20)
    examples = SLURM | ANSIBLE
    patterns = [*examples, "n[999999999999999998-999999999999999999]", "[[]a]", "[!]"]
    patterns += [random_pattern(chance) for _ in range(1500)]
    names = [*" ".join(examples.values()).split(), "n999999999999999997", "n999999999999999999", "[a]"]
    names += ["".join(chance.choices("nraB0019-._É", k=chance.randint(1, 3))) for _ in range(40)]
    expected = {}
    for pattern in patterns:
        try:
            expected[pattern] = [name for name in names if hostlist.matches(name, pattern)]
        except ValueError:
            expected[pattern] = None
    assert sum(bool(matching) for matching in expected.values()) > 150

    tab.open("<!DOCTYPE html>")
    source = (ROOT / "gpupolicy/report/html/templates/scripts/hostlist.js").read_text()
    script = """const [patterns, names] = arguments;
        return patterns.map(pattern => {
            try {
                const parts = parsePattern(pattern);
                return names.filter(name => matchesPattern(name, parts));
            } catch (error) {
                if (error instanceof PatternError) return null;
                throw error;
            }
        });"""
    assert dict(zip(patterns, tab.run(source + script, patterns, names), strict=True)) == expected


def test_the_address_follows_the_open_host(tab):
    tab.open(pages.demo_audit())
    tab.click(".heat button")
    name = open_host(tab)
    assert tab.address == f"#host={name}"
    tab.driver.refresh()
    assert open_host(tab) == name
    tab.driver.back()
    tab.wait_until(lambda: open_host(tab) is None)
    assert tab.texts(".product") == ["gpupolicy audit"]
    tab.driver.forward()
    tab.wait_until(lambda: open_host(tab) == name)
    tab.press(Keys.ESCAPE)
    tab.wait_until(lambda: tab.address == "")

    tab.run("location.hash = 'host=MI01'")
    tab.wait_until(lambda: open_host(tab) == "mi01")
    tab.click("dialog form button")
    assert (open_host(tab), tab.address) == (None, "")

    tab.run("location.hash = 'host=<b>gone'")
    tab.wait_until(lambda: tab.texts("#address-problem") == ['This report has no host "<b>gone".'])
    assert tab.is_in_view("#address-problem")


def test_back_closes_a_host_that_a_link_opened(tab):
    tab.open(pages.one_host(), "#host=gpu05")
    assert open_host(tab) == "gpu05"
    tab.click("dialog h2")  # a browser skips the entries of a page that the reader has not touched
    tab.driver.back()
    tab.wait_until(lambda: tab.address == "")
    assert open_host(tab) is None
    assert tab.texts(".product") == ["gpupolicy audit"]


def test_the_address_keeps_the_filters(tab):
    tab.open(pages.demo_audit())
    tab.set_field("status", "fail")
    listed = found(tab, "gpu0[4-6], mi01")
    assert listed == ["gpu04", "gpu05"]
    tab.click("nav [href='#versions']")
    assert tab.is_in_view("#versions h2")
    address = tab.address

    tab.open(pages.demo_audit(), address)
    assert sorted(tab.run(LISTED)) == listed
    assert tab.is_in_view("#versions h2")
    tab.click("[type=reset]")
    assert tab.address == ""

    tab.run("location.hash = 'status=broken'")
    tab.wait_until(lambda: 'no status "broken"' in "".join(tab.texts("#address-problem")))


@pytest.mark.long
def test_the_address_keeps_the_finding_whose_hosts_are_listed(tab):
    tab.open(pages.large())
    tab.click("[data-story]")
    listed = tab.run(LISTED)
    assert sorted(listed) == failing("boot.driver")
    tab.driver.refresh()
    assert tab.run(LISTED) == listed
    assert 'Filtered by finding "the next boot is' in tab.texts("#shown")[0]


def test_odd_names_survive_the_search_and_the_address(tab):
    tab.open(pages.odd_names())
    for name in pages.ODD_NAMES:
        assert found(tab, name) == [name]
        tab.run("document.querySelector('#found button').click()")
        written = tab.address
        for address in (written, f"#host={quote(name, safe='')}", f"#host={name}"):
            tab.run("location.hash = ''")
            tab.wait_until(lambda: open_host(tab) is None)
            tab.run("location.hash = arguments[0]", address)
            tab.wait_until(lambda name=name: open_host(tab) == name)


def test_the_energy_page_has_the_search_and_the_address_too(tab):
    opened = "#hosts details[open] summary b"
    tab.open(pages.energy(), "#host=gpu05", width=390)
    assert tab.texts(opened) == ["gpu05"]
    assert tab.is_in_view(opened)
    tab.click(opened)
    tab.wait_until(lambda: tab.address == "")
    assert tab.texts(opened) == []

    tab.type_search("gpu0[1-3] r2", enter=True)
    assert tab.texts("#hosts th button") == ["gpu03"]
    assert tab.texts(opened) == ["gpu03"]
    tab.driver.back()
    tab.wait_until(lambda: tab.texts(opened) == [])
    assert 'Filtered by search "gpu0[1-3] r2"' in tab.texts("#shown")[0]


@pytest.mark.parametrize(
    ("page", "address", "widths"),
    [
        (pages.demo_audit, "", [390]),
        (pages.long_names, "", [320, 768, 1280]),
        (pages.long_names, "#host=dgx-h100-yew-prod-east", [320, 390, 768]),
        (pages.energy_with_long_names, "", [320, 390, 768]),
        pytest.param(pages.large, "", [320, 390, 768], marks=pytest.mark.long),
        pytest.param(pages.one_host, "", [320, 390, 768], marks=pytest.mark.long),
        pytest.param(pages.odd_names, "", [320, 390, 768], marks=pytest.mark.long),
    ],
)
def test_nothing_is_off_the_screen_or_squeezed(tab, page, address, widths):
    tab.open(page(), address, width=widths[0])
    for width in widths:
        tab.resize(width)
        assert tab.layout_faults() == [], width


def test_a_phone_shows_a_hosts_findings_and_its_faulty_link(tab):
    tab.open(pages.demo_audit(), "#host=gpu05", width=390)
    assert tab.run("return document.querySelector('dialog .results td:last-child').offsetWidth") > 300
    assert tab.is_in_view("dialog .results td:last-child > div")
    tab.run("document.querySelector('dialog .marks').scrollIntoView()")
    assert tab.is_in_view("dialog .marks")
    assert tab.is_in_view(".topology .marked text")


def test_the_heat_map_keeps_its_headings_and_its_names(tab):
    tab.open(pages.large(), width=390)
    tab.click("#all-hosts")
    row = ".heat tbody tr:nth-child(200)"
    for width in (390, 768, 1280):
        tab.resize(width)
        tab.run("document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", f"{row} td:last-child")
        for selector in (
            ".heat thead th:nth-child(3)",
            ".heat thead th:last-child",
            f"{row} th",
            f"{row} td:last-child",
        ):
            assert tab.is_in_view(selector), (width, selector)


def assert_readable(printout):
    assert printout.smallest_font_pt >= 7.5
    assert printout.beyond_the_margin == []


def test_400_hosts_print_at_full_size(tab):
    tab.open(pages.large())
    printout = tab.printout()
    assert_readable(printout)
    assert [host.host for host in pages.large_report().hosts if host.host not in printout.text] == []
    assert "Filtered" not in printout.text


@pytest.mark.parametrize(
    ("page", "address", "expected"),
    [
        (pages.energy_with_long_names, "#text=*-ash-*", 'Filtered by search "*-ash-*": 1 of 6 hosts'),
        pytest.param(pages.demo_audit, "#host=gpu05", "x8 of x16", marks=pytest.mark.long),
        pytest.param(pages.long_names, "", "Rising error counters", marks=pytest.mark.long),
        pytest.param(pages.one_host, "", "x8 of x16", marks=pytest.mark.long),
    ],
)
def test_the_other_pages_print_at_full_size(tab, page, address, expected):
    tab.open(page(), address)
    printout = tab.printout()
    assert_readable(printout)
    assert expected in printout.text


def test_a_filtered_printout_names_its_filter_at_the_top(tab):
    tab.open(pages.one_host(), "#text=jupyter&status=fail")
    tab.run("document.getElementById('controls').remove()")  # most of the pages, and of the time
    assert 'Filtered by search "jupyter", status fail: 1 of' in tab.printout().text[:200]
