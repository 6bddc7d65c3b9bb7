"""sosreports, as folders and as archives."""

import json
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy import InputError, load_snapshot
from gpupolicy.report import summary
from gpupolicy.storage import archives
from gpupolicy.storage.captures import sosreport_files
from tests.support.bundles import sosreport, tools, write_archive, write_folder
from tests.support.bundles.bug_report import syslog
from tests.support.bundles.faults import FAULTS, POLICY, XID_79, faulty
from tests.support.bundles.judging import assert_hides_nothing, replay, rules_with, saved
from tests.support.bundles.sosreport import FOLDER
from tests.support.helpers import audited, policy, worst
from tests.support.nodes import Gaudi, Nvidia
from tests.support.nodes.machine import KERNEL

ARCHIVE = f"{FOLDER}.tar.xz"
COMMANDS = "sos_commands/"


@pytest.fixture
def judged(tmp_path):
    def judge(files, text=POLICY):
        (host,) = replay(saved(tmp_path, write_archive(files, compression=""), ARCHIVE), text=text).hosts
        return host

    return judge


@pytest.mark.usefixtures("settled_bulletins")
def test_a_healthy_node_as_a_folder_and_as_an_archive(tmp_path):
    files = sosreport(Nvidia())
    paths = [write_folder(files, tmp_path / FOLDER), saved(tmp_path, write_archive(files), ARCHIVE)]
    paths.append(saved(tmp_path, write_archive(files, ".", "gz"), "repacked.tgz"))
    for path in paths:
        report = replay(path, text=POLICY)
        (host,) = report.hosts
        assert host.host == "node1"
        assert host.origin == "sosreport"
        assert host.collected_at == "2026-12-23T20:05:25Z"
        assert not rules_with(host, "fail", "warn", "unknown")
        assert rules_with(host, "pass") >= {rule for rule, _ in FAULTS.values()} | {"boot.kernel_args", "boot.matrix"}
        assert report.not_read == ()
        assert "hunter2" not in json.dumps(load_snapshot(path).to_json())


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_the_rules_that_it_fails_on_the_live_node(judged, name):
    failed = rules_with(judged(sosreport(faulty(name))), "fail")
    assert FAULTS[name][0] in failed
    assert failed == rules_with(audited(faulty(name), POLICY), "fail")


def test_the_next_boot_is_judged_as_far_as_sos_keeps_it(judged):
    node = Nvidia()
    node.new_kernel(modules=False)
    node.next_arguments = "ro"
    host = judged(sosreport(node))
    assert worst(host, "boot.kernel_args").status == "fail"
    assert worst(host, "boot.driver").status == "skipped"  # only the running kernel's modules.dep is there


def test_a_grubenv_that_sos_did_not_copy_is_not_taken_for_empty(judged):
    node = Nvidia()
    node.new_kernel()
    node.put({"/boot/grub/grubenv": "# GRUB Environment Block\nnext_entry=1"})
    files = sosreport(node)
    del files["boot/grub/grubenv"]
    assert worst(judged(files), "boot.kernel_args").status == "skipped"


def test_a_module_on_disk_that_is_not_the_loaded_one(judged):
    node = Nvidia()
    node.install("595.91.07")
    assert "on disk 595.91.07" in worst(judged(sosreport(node)), "driver.consistent").observed


def test_packages_from_dpkg_and_from_rpm(judged):
    node = Nvidia()
    node.packages |= {"nvidia-container-toolkit": "1.16.1-1", "libnvidia-container1": "1.16.1-1"}
    files = sosreport(node)
    assert worst(judged(files), "security.advisories").observed == "1.16.1"
    del files[f"{COMMANDS}dpkg/dpkg_-l"]
    listing = "".join(
        f"{name}-{version}.el9.x86_64   Wed Feb 14 10:00:00 2026\n" for name, version in node.packages.items()
    )
    files[f"{COMMANDS}rpm/sh_-c_rpm_--nodigest_-qa_--qf_-59_NVRA_INSTALLTIME_date_sort_-V"] = listing
    assert worst(judged(files), "security.advisories").observed == "1.16.1"


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("nvidia/nvidia-smi_-q", "gpu.ecc"),
        ("pci/lspci_-nnvv", "gpu.count"),
        ("kernel/dmesg", "gpu.kernel_errors"),
        ("infiniband/ibstat", "rdma.ports"),
        ("kernel/sysctl_-a", "kernel.sysctl"),
    ],
)
def test_a_command_that_did_not_run_is_unknown(judged, name, rule):
    files = sosreport(Nvidia())
    del files[COMMANDS + name]
    host = judged(files)
    assert host.verdict == "incomplete"
    assert worst(host, rule).status == "unknown"


def test_a_bus_that_was_not_read_is_not_described_as_empty(judged):
    files = sosreport(Nvidia())
    del files[f"{COMMANDS}pci/lspci_-nnvv"], files[f"{COMMANDS}nvidia/nvidia-smi_-q"]
    assert summary.describe(judged(files)) == f"ubuntu 24.04, kernel {KERNEL}"


def test_an_nvidia_smi_that_timed_out_is_unknown(judged):
    host = judged(sosreport(Nvidia()) | {f"{COMMANDS}nvidia/nvidia-smi_-q": ""})
    assert host.verdict == "incomplete"
    assert worst(host, "gpu.responsive").status == "unknown"


def test_the_journal_of_this_boot_stands_in_for_a_wrapped_ring_buffer(judged):
    journal = f"{COMMANDS}logs/journalctl_--no-pager_--boot"
    files = sosreport(Nvidia()) | {f"{COMMANDS}kernel/dmesg": tools.dmesg(["eth0: link up"])}
    files[f"{journal}_-1"] = syslog([f"Linux version {KERNEL}", XID_79])
    assert worst(judged(files), "gpu.kernel_errors").status == "unknown"
    files[journal] = syslog([f"Linux version {KERNEL}"])
    assert worst(judged(files), "gpu.kernel_errors").status == "pass"
    tailed = "sos_strings/logs/journalctl_--no-pager_--boot.tailed"
    files |= {journal: PurePosixPath(f"../../{tailed}"), tailed: syslog([XID_79])}
    assert worst(judged(files), "gpu.kernel_errors").status == "fail"


def test_an_amd_node_shows_its_devices_and_skips_what_only_their_driver_knows(judged):
    node = Nvidia(0)
    node.slot(0, "1002:74a1", "120000", "amdgpu")
    node.unplug(node.switch)
    host = judged({name: text for name, text in sosreport(node).items() if "nvidia" not in name}, "version: 1")
    assert rules_with(host, "pass") >= {"gpu.count", "gpu.bound_driver", "pcie.link"}
    assert worst(host, "gpu.ecc").status == "skipped"


def test_a_link_never_leads_out_of_the_report(tmp_path):
    outside = saved(tmp_path, "ID=outside\nVERSION_ID=1\n", "os-release")
    files = sosreport(Nvidia()) | {"usr/lib/os-release": PurePosixPath(outside)}
    (host,) = replay(write_folder(files, tmp_path / FOLDER)).hosts
    assert host.inventory["os"]["id"] is None


def test_an_archive_of_several_nodes_archives(tmp_path):
    nodes = {name: Nvidia(name=name) for name in ("gpu1", "gpu2")}
    nodes["gpu2"].log.append(XID_79)
    inner = {f"sosreport-{name}-2026-12-23-abc.tar.xz": write_archive(sosreport(node)) for name, node in nodes.items()}
    report = replay(saved(tmp_path, write_archive(inner, "sos-collector-2026-12-23-xyz"), "cluster.tar.xz"))
    assert [(host.host, host.verdict) for host in report.hosts] == [("gpu1", "compliant"), ("gpu2", "noncompliant")]


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(archives, "MEMBER_LIMIT", 5), (archives, "UNPACKED_LIMIT", 1000), (sosreport_files, "KEPT_LIMIT", 1000)],
)
def test_the_limits(tmp_path, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="over the limit"):
        load_snapshot(saved(tmp_path, write_archive(sosreport(Nvidia())), ARCHIVE))


LOADED = policy(POLICY)
FILES = sosreport(faulty("ecc", "cap", "xid", "narrow-gpu", "nvlink", "manager-stopped", "port"))
FAILING = {"gpu.ecc", "power.cap", "gpu.kernel_errors", "pcie.link", "fabric.links", "fabric.ready", "rdma.ports"}
PACKED = [write_archive(FILES, compression=kind) for kind in ("", "gz", "xz")]


@settings(max_examples=60)
@given(st.sampled_from(PACKED), st.randoms(use_true_random=True))
def test_an_archive_cut_anywhere_turns_no_failure_into_a_pass(tmp_path_factory, data, random):
    path = saved(tmp_path_factory.mktemp("cut"), data[: random.randrange(len(data))], ARCHIVE)
    assert_hides_nothing(path, LOADED, FAILING)


OUTPUTS = [
    "nvidia/nvidia-smi_-q",
    "nvidia/nvidia-smi_nvlink_-s",
    "pci/lspci_-nnvv",
    "kernel/dmesg",
    "infiniband/ibstat",
]


@settings(max_examples=100)
@given(st.sampled_from(OUTPUTS), st.randoms(use_true_random=True))
def test_an_output_cut_in_any_line_turns_no_failure_into_a_pass(tmp_path_factory, name, random):
    text = FILES[COMMANDS + name]
    cut = text[: random.randrange(1, len(text))].rstrip("\n")
    path = saved(tmp_path_factory.mktemp("cut"), write_archive(FILES | {COMMANDS + name: cut}, compression=""), ARCHIVE)
    assert_hides_nothing(path, LOADED, FAILING)


def test_the_loaded_version_of_a_driver_without_a_reader_of_its_own(judged):
    host = judged(sosreport(Gaudi()), "matrix: [{driver: 1.21.0}]")
    result = worst(host, "matrix.supported")
    assert result.status == "fail"
    assert "1.20.0" in result.observed
