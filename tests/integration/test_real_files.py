"""Bug reports and nvidia-smi's text of real machines. They are other people's files, and lie beside the checkout."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bundles.judging import assert_hides_nothing, replay, rules_with, saved
from tests.support.helpers import SHARED, needs_shared, policy, results, worst

pytestmark = needs_shared
REPORTS = SHARED / "real/bug-reports"
LOST, SAFE, OLD = "535-a6000-x3-lost-gpu", "580-rtx3090-safe-mode", "510-laptop-old-script"


@pytest.fixture(scope="module")
def hosts():
    return {host.host: host for host in replay(REPORTS).hosts}


@pytest.mark.parametrize(
    ("name", "gpus", "driver", "kernel", "day", "failing"),
    [
        (LOST, 3, "535.154.05", "6.5.0-17-generic", "2024-02-14", "count responsive kernel_errors advisories"),
        (SAFE, 1, "580.173.02", "7.0.0-29-generic", "2026-08-20", "advisories"),
        (OLD, 1, "510.60.02", "5.15.33-1-lts", "2022-04-13", "advisories"),
        ("no-driver", 1, None, "5.15.0-87-generic", "2023-10-30", "count bound_driver"),
    ],
)
def test_each_bug_report(hosts, name, gpus, driver, kernel, day, failing):
    host = hosts[name]
    assert len(host.inventory["gpus"]) == gpus
    assert host.inventory["driver"]["version"] == driver
    assert host.inventory["kernel"]["release"] == kernel
    assert host.collected_at.startswith(day)
    assert {rule.partition(".")[2] for rule in rules_with(host, "fail")} == set(failing.split())


def test_only_this_boots_errors_count(hosts):
    found = results(hosts[LOST], "gpu.kernel_errors")
    assert {(result.subject, result.message[:7]) for result in found} == {
        ("0000:68:00.0", x) for x in ("Xid 62:", "Xid 109")
    }
    for name in (SAFE, OLD):
        assert worst(hosts[name], "gpu.kernel_errors").status == "pass"
        assert worst(hosts[name], "gpu.kernel_errors").observed == "none"


def test_a_port_that_offers_x8_is_no_finding_and_one_that_offers_more_is(hosts, tmp_path):
    assert "pcie.link" not in rules_with(hosts[SAFE], "fail", "warn")
    text = gzip.decompress((REPORTS / f"{SAFE}.log.gz").read_bytes()).decode(errors="replace")
    (host,) = replay(saved(tmp_path, text.replace("Width x8, ASPM", "Width x16, ASPM"), "wider.log")).hosts
    assert worst(host, "pcie.link").observed == "x8"


@pytest.mark.parametrize(
    ("name", "gpus", "failing"),
    [
        ("real/nvidia-smi-text/h100sxmx8.txt", 8, set()),
        ("real/nvidia-smi-text/h100nvlx2.txt", 2, set()),
        ("real/nvidia-smi-text/a100sxmx4.txt", 4, {"gpu.memory_repair"}),
        ("corpus/nvidia-smi-text/535-q-x8.txt", 8, {"gpu.throttling"}),
        ("corpus/nvidia-smi-text/535-q-retired-pages.txt", 8, {"gpu.memory_repair"}),
    ],
)
def test_nvidia_smi_as_text(name, gpus, failing):
    (host,) = replay(SHARED / name).hosts
    assert len(host.inventory["gpus"]) == gpus
    assert rules_with(host, "fail", "unknown") == failing | {"security.advisories"}


def test_the_archive_of_cloud_machines():
    report = replay(SHARED / "real/cloud-nvidia-smi.tar.gz")
    assert len(report.hosts) == 88
    assert report.not_read == ()
    assert not [host.host for host in report.hosts if host.error or not host.collected_at]


@settings(max_examples=40)
@given(st.sampled_from([LOST, SAFE, OLD, "no-driver"]), st.randoms(use_true_random=True))
def test_cut_anywhere_they_turn_no_failure_into_a_pass(hosts, tmp_path_factory, name, random):
    data = (REPORTS / f"{name}.log.gz").read_bytes()
    path = saved(tmp_path_factory.mktemp("cut"), data[: random.randrange(len(data))], "cut.log.gz")
    assert_hides_nothing(path, policy(), rules_with(hosts[name], "fail"))
