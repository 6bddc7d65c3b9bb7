"""The HTML report in real Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from gpupolicy import __version__, audit, demo, evaluate, render
from gpupolicy.report.screen import escape_controls
from tests.support import cve_reports, pages, reports
from tests.support.helpers import TODAY, policy
from tests.support.parts import SECOND, SERIALS, UUIDS, in_slots, report_of_last_release
from tests.support.reports import EVIL, hostile, replay, snapshot, with_failures_changed, with_hosts

ALL_HOSTS = ["hot1", "narrow1", "down1", "blind1", "old1", "hot2", "ok1"]  # worst first
PHONE = {"width": 390, "height": 800}


def mixed():
    """Return the report that has every status, without the warnings that come and go with the shipped bulletins."""

    def change(result):
        if result.cves:
            return replace(result, status="pass", subject=None, cves=())
        return result

    return cve_reports.with_results(reports.mixed(), change)


def html_of_host(name):
    return render(with_hosts(mixed(), name), "html")


def html_of_large_fleet():
    """Return the page of 100 hosts that fail power.cap, each with another observed value."""
    (failing,) = with_hosts(mixed(), "hot1").hosts
    fleet = []
    for number in range(100):
        host = with_failures_changed(failing, observed=f"{number} W")
        fleet.append(replace(host, host=f"n{number:03}"))
    return render(replace(mixed(), hosts=tuple(fleet), versions=()), "html")


def rules(page):
    """Return the rules of the findings that are visible."""
    return page.locator(".finding:visible > summary code").all_inner_texts()


def hosts(page):
    """Return the hosts that are visible in the heat map."""
    return page.locator(".heat tbody tr:visible th").all_inner_texts()


def table_rows(page, section):
    texts = page.locator(f"#{section} tbody tr").all_text_contents()
    return [" ".join(text.split()) for text in texts]


def focused_text(page):
    return page.evaluate("document.activeElement.textContent")


def test_a_hosts_details_identify_its_parts(open_page):
    page = open_page(render(evaluate([snapshot("n1", in_slots)], as_of=TODAY), "html"))
    assert f"{SECOND}4{SERIALS[1]}{UUIDS[1]}" in table_rows(page, "only-host")
    assert "CHASSIS-node1" in page.inner_text("#only-host")


def test_the_details_of_a_report_without_serial_numbers(open_page):
    report = replace(with_hosts(report_of_last_release(), "gpu05"), results=(), versions=())
    details = open_page(render(report, "html")).inner_text("#only-host")
    assert "Accelerators" in details
    assert "Serial numbers" not in details


def test_the_first_screen_has_the_verdict_and_the_scope(open_page):
    report = mixed()
    page = open_page(render(report, "html"))
    box = page.locator("header").bounding_box()
    assert box["y"] + box["height"] < 720
    header = page.inner_text("header")
    assert "NON-COMPLIANT" in header
    assert "this machine" in header
    assert report.started_at[:10] in header
    assert f"gpupolicy {__version__}" in header
    assert report.policies[0].sha256[:12] in header
    assert report.knowledge["advisories"] in header
    assert "down1 unreachable: No route to host" in page.inner_text("#unassessed")


@pytest.mark.parametrize(
    ("control", "value", "expected_rules", "expected_hosts"),
    [
        ("text", "NARROW", ["pcie.link"], ["narrow1"]),
        ("text", "700 hot2", ["power.cap"], ["hot2"]),
        ("text", "ok1", [], ["ok1"]),
        ("text", "no such thing", [], []),
        ("status", "waived", ["power.cap"], ["hot2"]),
        ("status", "unknown", ["gpu.kernel_errors"], ["down1", "blind1"]),
        ("family", "power", ["power.cap", "power.cap"], ["hot1", "hot2"]),
        ("severity", "low", ["host.memory"], ["old1"]),
    ],
)
def test_a_filter_narrows_the_findings_and_the_heat_map(open_page, control, value, expected_rules, expected_hosts):
    page = open_page(render(mixed(), "html"))
    all_rules = rules(page)
    assert hosts(page) == ALL_HOSTS

    if control == "text":
        page.fill("#filters [name=text]", value)
    else:
        page.select_option(f"#filters [name={control}]", value)
    assert rules(page) == expected_rules
    assert hosts(page) == expected_hosts
    expect(page.locator("#shown")).to_contain_text(f"{len(expected_hosts)} of 7 hosts")

    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#shown")).to_be_empty()
    assert rules(page) == all_rules
    assert hosts(page) == ALL_HOSTS


def test_a_host_opens_and_closes_by_keyboard(open_page):
    page = open_page(render(mixed(), "html"))
    for _ in range(60):
        page.keyboard.press("Tab")
        if focused_text(page) == "narrow1":
            break
    page.keyboard.press("Enter")
    expect(page.locator("dialog h2")).to_contain_text("narrow1")
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog")
    assert focused_text(page) == "narrow1"


def test_the_topology_marks_the_faulty_link(open_page):
    page = open_page(render(mixed(), "html"))
    page.locator(".heat").get_by_role("button", name="narrow1").click()
    label = page.get_attribute(".topology", "aria-label")
    assert label.endswith("Marked: pcie.link on the link to Switch 0000:21:00.0")
    assert page.locator(".topology .marked").all_text_contents() == ["\u2715 x8 of x16, 32 GT/s"]
    boxes = {}
    for kind in ("numa", "port", "gpu", "nic"):
        boxes[kind] = page.locator(f".topology .{kind}").count()
    assert boxes == {"numa": 2, "port": 4, "gpu": 2, "nic": 2}


def test_the_tables_of_versions_caps_and_waivers(open_page):
    page = open_page(render(mixed(), "html"))
    assert "driver 580.178.04 \u2713 r580 6 all" in table_rows(page, "versions")
    over_the_cap = "NVIDIA H100 80GB HBM3 capped 500 W 700 W 700 W \u2715 over the cap 1 hot1"
    assert over_the_cap in table_rows(page, "power")
    assert "Valid through 2027-01-31, 37 more days" in table_rows(page, "waivers")[0]


def test_a_control_shows_its_worst_status_and_the_evidence(open_page):
    page = open_page(render(mixed(), "html"))
    control = page.locator("#controls details", has_text="Configuration Settings")
    assert "failures" in control.locator("summary").inner_text()
    assert "700 W nvidia-smi -q -x" in control.text_content()


def test_the_changes_name_the_host_that_was_fixed(open_page):
    (failing,) = with_hosts(mixed(), "hot1").hosts
    earlier = replace(mixed(), hosts=(replace(failing, host="ok1"),))
    page = open_page(render(audit.since(earlier, mixed()), "html"))
    (fixed,) = [row for row in table_rows(page, "changes") if "fixed" in row]
    assert fixed.endswith("ok1")


def test_each_status_has_its_own_sign_beside_its_colour(open_page):
    page = open_page(render(mixed(), "html"))
    elements = page.eval_on_selector_all(
        ".heat tbody td[class], .badge",
        "all => all.map(one => [one.className, one.textContent[0]])",
    )
    signs = {}
    for classes, sign in elements:
        status = classes.removeprefix("badge ").split()[0]
        signs.setdefault(status, set()).add(sign)
    assert signs == {
        "fail": {"\u2715"},
        "unknown": {"?"},
        "warn": {"!"},
        "waived": {"W"},
        "pass": {"\u2713"},
        "skipped": {"\u2013"},
    }


def test_a_large_fleet_is_folded_on_screen_and_whole_on_paper(open_page):
    page = open_page(html_of_large_fleet())
    assert rules(page) == ["power.cap"]
    assert len(hosts(page)) == 30

    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(hosts(page)) == 100
    assert "99 W" in page.inner_text("#findings")
    assert not page.is_visible("#filters")

    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")
    page.get_by_role("button", name="Show all 100 hosts").click()
    assert len(hosts(page)) == 100


def test_a_finding_on_many_hosts_lists_them_in_the_heat_map(open_page):
    page = open_page(html_of_large_fleet())
    page.get_by_role("button", name="List them").click()
    assert len(hosts(page)) == 100
    assert focused_text(page) == "n000"
    page.get_by_role("button", name="These 100 have the finding. Back to all hosts").click()
    assert len(hosts(page)) == 30


@pytest.mark.parametrize("width", [380, 700, 1280])
def test_nothing_overflows_the_page(open_page, width):
    for report in (demo.run(), hostile(), with_hosts(mixed(), "narrow1")):
        page = open_page(render(report, "html"), viewport={"width": width, "height": 800})
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_report_of_one_host_shows_its_details_at_once(open_page):
    assert open_page(html_of_host("ok1")).is_visible("#only-host .topology")
    assert "unreachable" in open_page(html_of_host("down1")).inner_text("#only-host")


def test_the_findings_and_the_hosts_need_no_script(open_page):
    page = open_page(render(mixed(), "html"), java_script_enabled=False)
    assert hosts(page) == ALL_HOSTS
    assert "pcie.link" in rules(page)


def test_a_nodes_text_stays_text(open_page):
    # Without the content security policy, only the escaping protects the page.
    page = open_page(render(hostile(), "html"), bypass_csp=True)
    for button in page.locator(".heat button").all():
        button.click()
        assert escape_controls(EVIL) in page.text_content("dialog")
        assert page.locator("img, a[href^=http], script").count() == 2  # our two scripts
        page.keyboard.press("Escape")
    assert "=1+1 <img src=x onerror=alert(1)>" in page.text_content("#power")


def test_filters_find_what_follows_from_another_finding(open_page):
    page = open_page(render(demo.run(), "html"))
    page.select_option("[name=status]", "unknown")
    assert rules(page) == ["driver.consistent"]
    assert hosts(page) == ["gpu04", "gpu07"]
    page.select_option("[name=status]", "fail")
    page.select_option("[name=family]", "power")
    assert rules(page) == []
    assert hosts(page) == []


def test_the_search_finds_a_control(open_page):
    page = open_page(render(demo.run(), "html"))
    page.fill("[name=text]", "IA-2")
    expect(page.locator(".finding:visible > summary code")).to_have_text(["security.jupyter"])


def test_the_topology_shows_a_device_that_is_gone_and_a_port_that_is_down(open_page):
    def change(node):
        node.unplug(node.gpus[1])
        node.put({"/sys/class/infiniband/mlx5_0/ports/1/state": "1: DOWN"})

    report = evaluate([snapshot("n1", change)], [policy("rdma: {ports: 2}")], as_of=TODAY)
    marked = open_page(render(report, "html")).get_attribute(".topology", "aria-label")
    assert "on Not on the bus 0000:23:00.0" in marked
    assert "rdma.ports on NIC mlx5_0" in marked


def test_a_replay_lists_its_files_and_what_was_not_read(open_page):
    page = open_page(render(replay(), "html"))
    evidence = "nvidia-bug-report, collected 2025-03-01T12:00:00Z, 26 days old"
    expect(page.locator("#files")).to_contain_text(evidence)
    page.locator("#not-read summary").click()
    assert "saved/note39.txt" in page.inner_text("#not-read")
    page.locator("#files").get_by_role("button", name="smi1").click()
    expect(page.locator("#host")).to_contain_text("vendor tool output, no date")


def test_a_finding_has_its_cves_in_one_folded_table(open_page):
    page = open_page(render(cve_reports.audit(cve_reports.OLD, cve_reports.OLD), "html"), viewport=PHONE)
    row = page.locator(".cves tr", has_text=cve_reports.MILD)
    expect(row).to_be_hidden()
    page.get_by_text("4 CVEs").click()
    cells = [cve_reports.MILD, "4.4", "medium", "NVIDIA 9001", "580.920.01", "affected", ""]
    assert row.locator("th, td").all_inner_texts() == cells
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    page.locator(".heat").get_by_text("n2").click()
    page.locator("dialog").get_by_text("Show 4").click()
    assert cve_reports.MILD in page.inner_text("dialog")


def test_the_search_finds_the_hosts_that_have_a_cve(open_page):
    page = open_page(render(cve_reports.audit(cve_reports.OLD, cve_reports.PARTLY_FIXED, cve_reports.FIXED), "html"))
    page.fill("[name=text]", cve_reports.MILD)
    assert hosts(page) == ["n1", "n2"]
    page.fill("[name=text]", cve_reports.THIRD.lower())
    assert hosts(page) == ["n1"]
    assert page.locator(".cves tbody th:visible").all_inner_texts() == [cve_reports.THIRD]
    page.fill("[name=text]", "")
    expect(page.locator(".cves tbody th:visible")).to_have_count(0)


def test_it_does_so_among_the_findings_that_share_an_entry(open_page):
    report = cve_reports.audit(cve_reports.OLD)
    (host,) = report.hosts
    (failure,) = [result for result in host.results if result.status == "fail"]
    fleet = []
    for number in range(9):
        cve = replace(failure.cves[0], id=f"CVE-2098-100{number}")
        changed = with_failures_changed(host, message=f"it lacks {cve.id}", cves=(cve, *failure.cves))
        fleet.append(replace(changed, host=f"n{number}"))
    page = open_page(render(replace(report, hosts=tuple(fleet), versions=()), "html"))
    assert "4 more findings of this rule" in page.inner_text("#findings")
    page.fill("[name=text]", "CVE-2098-1007")
    assert hosts(page) == ["n7"]


def test_an_unread_bulletin_does_not_change_the_order_of_the_hosts(open_page):
    (unread,) = [one for one in cve_reports.audit(cve_reports.FIXED, tables=("unread",)).hosts[0].results if one.cves]
    fleet = [replace(host, results=(*host.results, unread)) if host.results else host for host in mixed().hosts]
    assert hosts(open_page(render(replace(mixed(), hosts=tuple(fleet)), "html"))) == ALL_HOSTS


def test_a_finding_says_since_when_it_is_open(open_page):
    page = open_page(render(pages.with_history(pages.demo_report()), "html"))
    number = [host.host for host in pages.demo_report().hosts].index("gpu05") + 1
    own_age = f"2026-11-{number:02} ({55 - number} days)"
    assert f"since {own_age}" in page.locator(".finding > summary", has_text="pcie.link").inner_text()
    assert "; the newest since 2026-11-" in page.inner_text("#findings")
    page.locator(".heat").get_by_role("button", name="gpu05").click()
    assert f"Since{own_age}" in page.text_content("dialog")
    assert "newest" not in page.text_content("dialog")


def test_rising_counters_have_a_section_only_if_there_are_any(open_page):
    page = open_page(render(pages.with_history(pages.demo_report()), "html"))
    (row,) = table_rows(page, "counters")
    assert "corrected ECC errors40 a day since 2026-12-21" in row
    assert 'id="counters"' not in pages.demo_audit()
