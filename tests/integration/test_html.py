"""The HTML report in real Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from gpupolicy import audit, demo, evaluate, render
from gpupolicy.report.screen import escape_controls
from tests.integration.test_evidence_views import replay
from tests.support.helpers import TODAY, policy
from tests.support.reports import EVIL, hostile, mixed, snapshot


def only(*names):
    return replace(mixed(), hosts=tuple(host for host in mixed().hosts if host.host in names))


def rules(page):
    return page.locator(".finding:visible > summary code").all_inner_texts()


def hosts(page):
    return page.locator(".heat tbody tr:visible th").all_inner_texts()


def test_the_first_screen(open_page):
    report = mixed()
    page = open_page(render(report, "html"))
    box, text = page.locator("header").bounding_box(), page.inner_text("header")
    assert box["y"] + box["height"] < 720
    wanted = (
        "NON-COMPLIANT",
        "this machine",
        report.started_at[:10],
        "0.1.0",
        report.policies[0].sha256[:12],
        report.knowledge["advisories"],
    )
    assert [part for part in wanted if part not in text] == []
    assert "down1 unreachable: No route to host" in page.inner_text("#unassessed")


def test_filters_narrow_the_findings_and_the_heat_map(open_page):
    page = open_page(render(mixed(), "html"))
    everything = (rules(page), hosts(page))
    assert everything[1] == ["hot1", "narrow1", "down1", "blind1", "old1", "hot2", "ok1"]
    for control, value, expected in [
        ("text", "NARROW", (["pcie.link"], ["narrow1"])),
        ("text", "700 hot2", (["power.cap"], ["hot2"])),
        ("text", "ok1", ([], ["ok1"])),
        ("text", "no such thing", ([], [])),
        ("status", "waived", (["power.cap"], ["hot2"])),
        ("status", "unknown", (["gpu.kernel_errors"], ["down1", "blind1"])),
        ("family", "host", (["host.memory"], ["old1"])),
        ("severity", "low", (["host.memory"], ["old1"])),
    ]:
        (page.fill if control == "text" else page.select_option)(f"#filters [name={control}]", value)
        assert (value, rules(page), hosts(page)) == (value, *expected)
        expect(page.locator("#shown")).to_contain_text(f"{len(expected[1])} of 7 hosts")
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#shown")).to_be_empty()
        assert (rules(page), hosts(page)) == everything


def test_a_host_opens_by_keyboard_and_its_topology_marks_the_faulty_hop(open_page):
    page = open_page(render(mixed(), "html"))
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "narrow1":
            break
    page.keyboard.press("Enter")
    expect(page.locator("dialog h2")).to_contain_text("narrow1")
    assert page.get_attribute(".topology", "aria-label").endswith(
        "Marked: pcie.link on the link to Switch 0000:21:00.0"
    )
    assert page.locator(".topology .marked").all_text_contents() == ["\u2715 x8 of x16, 32 GT/s"]
    assert [page.locator(f".topology .{kind}").count() for kind in ("numa", "port", "gpu", "nic")] == [2, 4, 2, 2]
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog")
    assert page.evaluate("document.activeElement.textContent") == "narrow1"


def test_the_sections(open_page):
    page = open_page(
        render(audit.since(replace(only("hot1"), hosts=(replace(only("hot1").hosts[0], host="ok1"),)), mixed()), "html")
    )

    def rows(section):
        return [" ".join(text.split()) for text in page.locator(f"#{section} tbody tr").all_text_contents()]

    assert "driver 580.178.04 \u2713 r580 6 all" in rows("versions")
    assert "NVIDIA H100 80GB HBM3 capped 500 W 700 W 700 W \u2715 over the cap 1 hot1" in rows("power")
    assert "Holds through 2027-01-31, 37 more days" in rows("waivers")[0]
    assert next(row for row in rows("changes") if "fixed" in row).endswith("ok1")
    control = page.locator("#controls details", has_text="Configuration Settings")
    assert "failures" in control.locator("summary").inner_text()
    assert "700 W nvidia-smi -q -x" in control.text_content()


def test_every_cell_and_badge_has_a_sign_beside_its_colour(open_page):
    page = open_page(render(mixed(), "html"))
    pairs = page.eval_on_selector_all(
        ".heat tbody td[class], .badge", "all => all.map(one => [one.className, one.textContent[0]])"
    )
    signs = {(kind.replace("badge ", "").split()[0], sign) for kind, sign in pairs}
    assert len(signs) == len(dict(signs)) == len({sign for _, sign in signs}) == 6


def test_a_large_fleet_is_folded_on_screen_and_whole_on_paper(open_page):
    hot = only("hot1").hosts[0]

    def host(number):
        return replace(
            hot,
            host=f"n{number:03}",
            results=tuple(replace(r, observed=f"{number} W") if r.status == "fail" else r for r in hot.results),
        )

    page = open_page(render(replace(mixed(), hosts=tuple(map(host, range(100))), versions=()), "html"))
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


@pytest.mark.parametrize("width", [380, 700, 1280])
def test_nothing_overflows_the_page(open_page, width):
    for report in (demo.run(), hostile(), only("narrow1")):
        page = open_page(render(report, "html"), viewport={"width": width, "height": 800})
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_one_host_shows_its_details_at_once_and_the_rest_needs_no_script(open_page):
    assert open_page(render(only("ok1"), "html")).is_visible("#only-host .topology")
    assert "unreachable" in open_page(render(only("down1"), "html")).inner_text("#only-host")
    page = open_page(render(mixed(), "html"), java_script_enabled=False)
    assert len(hosts(page)) == 7
    assert "pcie.link" in rules(page)


def test_a_nodes_text_stays_text(open_page):
    page = open_page(render(hostile(), "html"), bypass_csp=True)  # so that the escaping alone is tested
    for button in page.locator(".heat button").all():
        button.click()
        assert escape_controls(EVIL) in page.text_content("dialog")
        assert page.locator("img, a[href^=http], script").count() == 2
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
    page.get_by_role("button", name="Clear").click()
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
    expect(page.locator("#files")).to_contain_text("nvidia-bug-report, collected 2025-03-01T12:00:00Z, 26 days old")
    page.locator("#not-read summary").click()
    assert "saved/note39.txt" in page.inner_text("#not-read")
    page.locator("#files").get_by_role("button", name="smi1").click()
    expect(page.locator("#host")).to_contain_text("vendor tool output, no date")
