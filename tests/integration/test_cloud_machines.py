"""`nvidia-smi -q -x` of rented machines: old and dual-GPU boards, vGPU guests, and memory errors of long ago."""

import re
import tarfile
from collections import Counter

import pytest

import gpupolicy
from gpupolicy.report import hardware, summary
from tests.support.cases.devices import ecc_off
from tests.support.helpers import SHARED, TODAY, judge, needs_shared, policy, results, worst
from tests.support.nodes import cloud
from tests.support.site_tables import NEWER, site

A1, A2, B1, B2 = "80.21.1F.00.01", "80.21.1F.00.02", "80.21.25.00.01", "80.21.25.00.02"


@pytest.fixture
def captured(tmp_path):
    def audit(node, text="version: 1"):
        (tmp_path / "node.xml").write_text(node.xml())
        return judge(gpupolicy.load_snapshot(tmp_path / "node.xml"), policy(text))

    return audit


@pytest.mark.parametrize("serials", [True, False])
@pytest.mark.parametrize(("device", "model"), [("102d", "Tesla K80"), ("13f2", "Tesla M60")])
@pytest.mark.parametrize(
    ("firmware", "odd"),
    [
        ([A1, A2], []),
        ([A1, A2, A2, A1], []),
        ([A1, A2, A1], []),
        ([A1, A2, A1, A2, B1, B2], [B1, B2]),
        ([A1, A2, A1, A2, A1, "80.21.1F.00.06"], ["80.21.1F.00.06"]),
        ([A1, A1, B1, B1], [B1, B1]),
    ],
)
def test_boards_with_two_gpus_are_compared_whole(captured, firmware, odd, device, model, serials):
    found = results(captured(cloud.dual_gpu_boards(firmware, device, model, serials)), "firmware.uniform")
    assert [result.observed for result in found if result.status != "pass"] == odd


def test_boards_with_one_gpu_still_must_agree(captured):
    assert worst(captured(cloud.dual_gpu_boards([A1, A2], "1023", "Tesla K40m")), "firmware.uniform").status == "warn"


@pytest.mark.parametrize(
    ("device", "model", "last_branch"),
    [
        ("102d", "Tesla K80", 470),
        ("13f2", "Tesla M60", 580),
        ("15f8", "Tesla P100-PCIE-16GB", 580),
        ("1bb3", "Tesla P4", 580),
        ("1db1", "Tesla V100-SXM2-16GB", 580),
        ("1eb4", "NVIDIA T4G", None),
        ("1eb0", "Quadro RTX 5000", None),
        ("25b6", "NVIDIA A16", None),
    ],
)
def test_each_device_and_its_last_branch(captured, device, model, last_branch):
    for branch in (470, 580, 595):
        host = captured(cloud.before_ampere(device, model, driver=f"{branch}.10.01"))
        expected = "fail" if last_branch and branch > last_branch else "pass"
        assert worst(host, "driver.supports_hardware").status == expected


@pytest.mark.parametrize(("name", "other"), [("A2", "A16"), ("A16", "A2")])
def test_products_that_share_a_pci_id_are_told_apart(name, other):
    snapshot = cloud.passed_through("25b6", f"NVIDIA {name}").snapshot()
    assert worst(judge(snapshot, policy(f"gpus: {{model: {name}}}")), "gpu.model").status == "pass"
    assert worst(judge(snapshot, policy(f"gpus: {{model: {other}}}")), "gpu.model").status == "fail"


@pytest.mark.parametrize("rule", ["security.advisories", "driver.lifecycle"])
@pytest.mark.parametrize(
    ("device", "model", "fix"),
    [
        ("1eb8", "Tesla T4", "the newest driver of R580 or R595 or R620, and"),
        ("1db1", "Tesla V100-SXM2-16GB", "the newest driver of R580, and"),
        ("102d", "Tesla K80", "R470 is the last branch for the Tesla K80"),
    ],
)
def test_the_fix_names_only_branches_that_drive_the_device(captured, rule, device, model, fix):
    assert fix in worst(captured(cloud.before_ampere(device, model, driver="470.256.02")), rule).fix


@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        ("470.256.03", "a vGPU guest driver of R580 or R595"),
        ("550.90.07", "a vGPU guest driver of R580 or R595"),
        ("580.126.09", ">=580.178.04"),
        ("595.71.05", ">=595.91.07"),
    ],
)
@pytest.mark.usefixtures("settled_bulletins")
def test_a_vgpu_guest_is_held_to_its_own_rows(captured, driver, expected):
    host = captured(cloud.vgpu_guest(driver, "1eb8", "GRID T4-8Q"))
    found = worst(host, "security.advisories")
    assert found.status == "fail"
    assert found.expected == expected
    assert "CVE-2026-47489" in [cve.id for cve in found.cves]
    for result in host.results:
        if result.status in ("fail", "warn"):
            assert "vGPU Manager" in result.fix


@pytest.mark.parametrize("counts_errors", [True, False])
@pytest.mark.usefixtures("settled_bulletins")
def test_a_current_vgpu_guest_is_compliant(captured, counts_errors):
    host = captured(cloud.vgpu_guest("580.178.04", "25b6", "NVIDIA A16-16Q", 4, counts_errors))
    assert {result.status for result in host.results} == {"pass", "skipped"}
    assert worst(host, "firmware.uniform").reason.value == "guest"


@pytest.mark.parametrize(
    ("model", "mode", "is_guest"),
    [
        ("GRID T4-8Q", None, True),
        ("GRID A100D-1-10C", None, True),
        ("NVIDIA A100-SXM4-80GB", None, False),
        ("NVIDIA L4", "Host VGPU", False),
    ],
)
def test_a_guest_is_known_by_its_mode_or_else_by_its_name(captured, model, mode, is_guest):
    node = cloud.passed_through("27b8", model, driver="580.126.09")
    node.tag("gpu_virtualization_mode/virtualization_mode", mode)
    assert ("vGPU guest" in worst(captured(node), "security.advisories").message) == is_guest


def test_a_bulletin_that_a_site_adds_holds_for_guests_unless_it_has_a_guest_row(captured, tmp_path):
    (tmp_path / "site").mkdir()
    guest = cloud.vgpu_guest("580.178.04")
    with site(tmp_path / "site", advisories=NEWER):
        assert worst(captured(guest), "security.advisories").expected == ">=580.200.01"
    with site(tmp_path / "site", advisories=NEWER.replace("NVIDIA 9001", "NVIDIA 5861")):
        assert worst(captured(guest), "security.advisories").expected == ">=580.200.01"
    row = "  vgpu_guest_rows: [{id: NVIDIA 9001, cves: CVE-2027-0002, fixed: [580.200.09]}]\n"
    with site(tmp_path / "site", advisories=NEWER + row):
        assert worst(captured(guest), "security.advisories").expected == ">=580.200.09"


def test_errors_from_earlier_in_a_devices_life_are_stated(captured):
    newer, older = cloud.passed_through("20b0", "NVIDIA A100-SXM4-40GB", 2), cloud.dual_gpu_boards([A1, A2])
    newer.tag("ecc_errors/aggregate/dram_uncorrectable", "300", 1)
    older.tag("ecc_errors/aggregate/double_bit/total", "300", 1)
    for node in (newer, older):
        (found,) = results(captured(node), "gpu.ecc")
        assert found.status == "pass"
        assert found.message.split("; ") == [
            "no uncorrectable error since the driver loaded",
            "0000:23:00.0 had 300 uncorrectable errors earlier in its life",
        ]


def test_a_device_with_ecc_off_says_so(captured):
    node = cloud.passed_through("1eb8", "Tesla T4")
    ecc_off(node)
    assert "ECC is disabled" in worst(captured(node), "gpu.ecc").message


@needs_shared
def test_88_real_machines(tmp_path):
    texts = {}
    with tarfile.open(SHARED / "real/cloud-nvidia-smi.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            name = member.name.rpartition("/")[2].removesuffix(".xml")
            texts[name] = archive.extractfile(member).read().decode()
            (tmp_path / f"{name}.xml").write_text(texts[name])
    report = gpupolicy.evaluate([gpupolicy.load_snapshot(path) for path in tmp_path.iterdir()], as_of=TODAY)
    findings = Counter()
    for host in report.hosts:
        text = texts[host.host]
        assert len(host.inventory["gpus"]) == text.count("<gpu id=")
        assert host.inventory["driver"]["version"] == re.search("<driver_version>(.*?)<", text)[1]
        assert ("vGPU Manager" in worst(host, "security.advisories").fix) == (">VGPU<" in text)
        assert {r.subject for r in results(host, "security.advisories") if r.status == "warn"} <= {"NVIDIA 5950"}
        assert worst(host, "driver.supports_hardware").status == "pass"
        assert hardware.fails_only_for_old_driver(host)
        findings.update({(r.rule, r.status) for r in host.results if r.status not in ("pass", "skipped")})
    assert findings == {
        ("security.advisories", "fail"): 88,
        ("security.advisories", "warn"): 26,
        ("driver.lifecycle", "warn"): 19,
    }
    hosts = {host.host: host for host in report.hosts}
    assert "0000:80:04.0 had 478 uncorrectable errors" in worst(hosts["gcp-a2-megagpu-16g"], "gpu.ecc").message
    assert summary.headline(report) == (
        "88 hosts: 88 non-compliant (88 only for an old driver); hardware: 88 sound as far as the evidence shows"
    )
