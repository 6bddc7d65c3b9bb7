"""nvidia-bug-report.log of old and new scripts."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy import InputError, audit, load_snapshot
from gpupolicy.storage import saved_files
from gpupolicy.storage.captures import lspci
from tests.support.bundles import BugReport
from tests.support.bundles.bug_report import LOADING, syslog
from tests.support.bundles.faults import FAULTS, POLICY, XID_79, faulty
from tests.support.bundles.judging import assert_hides_nothing, replay, rules_with, saved
from tests.support.bundles.tools import dmesg
from tests.support.helpers import audited, invoke, policy, results, validator, worst
from tests.support.nodes import Nvidia

NAME = "nvidia-bug-report.log.gz"
XID_13 = "NVRM: Xid (PCI:0000:13:00): 13, pid=7, name=train, Graphics Exception"


@pytest.fixture
def judged(tmp_path):
    def judge(report, text=POLICY):
        (host,) = replay(saved(tmp_path, report.gzipped(), NAME), text=text).hosts
        return host

    return judge


@pytest.mark.usefixtures("settled_bulletins")
def test_a_healthy_node_is_compliant_and_what_the_report_never_holds_is_skipped(judged):
    host = judged(BugReport(Nvidia()))
    assert host.host == "node1"
    assert host.origin == "nvidia-bug-report"
    assert host.collected_at == "2026-12-23T20:05:25Z"
    assert not rules_with(host, "fail", "warn", "unknown")
    assert rules_with(host, "pass") >= {rule for rule, _ in FAULTS.values()} | {"kernel.iommu", "kernel.hugepages"}
    for rule in ("boot.driver", "pcie.errors", "runtime.containers", "security.jupyter", "driver.consistent"):
        assert worst(host, rule).status == "skipped"
        assert worst(host, rule).reason == "not_in_source"


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_the_rules_that_it_fails_on_the_live_node(judged, name):
    failed = rules_with(judged(BugReport(faulty(name))), "fail")
    assert FAULTS[name][0] in failed
    assert failed == {rule for rule in rules_with(audited(faulty(name), POLICY), "fail") if "boot." not in rule}


@pytest.mark.parametrize("script", ["old", "no-lspci"])
@pytest.mark.parametrize("name", ["ecc", "off-bus", "vanished", "xid", "cap"])
def test_other_scripts_show_faults_too(judged, script, name):
    assert FAULTS[name][0] in rules_with(judged(BugReport(faulty(name), script)), "fail")


@pytest.mark.usefixtures("settled_bulletins")
def test_an_old_script_has_no_link_state_so_a_narrow_link_only_warns(judged):
    node = Nvidia()
    node.tag("pci/pci_gpu_link_info/link_widths/current_link_width", "8x", 0)
    host = judged(BugReport(node, "old"))
    assert host.verdict == "compliant"
    assert rules_with(host, "warn") == {"pcie.link"}
    assert {worst(host, rule).status for rule in ("pcie.acs", "rdma.ports", "fabric.links")} == {"skipped"}


def test_a_link_as_wide_as_its_port_passes_and_so_does_one_that_idled_while_lspci_ran(judged):
    node = Nvidia()
    node.set("0000:12:00.0", {"max_link_width": 8})
    node.train(node.gpus[0], 2.5, 8)
    assert worst(judged(BugReport(node)), "pcie.link").status == "pass"


@pytest.mark.parametrize("script", ["old", "new"])
def test_integrated_graphics_and_virtual_functions_are_not_counted(judged, script):
    node = Nvidia()
    bridge = node.pci("0000:00:08.1", "1022:1635", "060400", "pcieport")
    node.pci("0000:06:00.0", "1002:1638", "030000", "amdgpu", bridge)
    node.pci("0000:00:02.0", "8086:0416", "030000", "i915")
    node.pci("0000:13:00.4", "10de:2330", "030200", "nvidia", "0000:12:00.0")
    node.set("0000:13:00.4", {"config": b"\xff" * 4 + bytes(508)})
    assert worst(judged(BugReport(node, script)), "gpu.count").message == "2 accelerators found"


@pytest.mark.parametrize(("chipset", "status"), [("8086:2020", "fail"), ("8086:29c0", "skipped")])
def test_without_cpuinfo_the_chipset_tells_a_guest(judged, chipset, status):
    node = faulty("narrow-gpu")
    node.pci("0000:00:00.0", chipset, "060000", None)
    report = BugReport(node)
    report.files["/proc/cpuinfo"] = "left out"
    assert worst(judged(report), "pcie.link").status == status


def test_a_name_that_lspci_shortened_voids_the_bus_only_if_it_may_be_an_accelerators():
    line = "ff:13.0 System peripheral [{}]: Intel Corporation Memory Controller 0 Registers [8086... (rev 02)\n"
    assert [function.pci_class for function in lspci.functions(line.format("0880"))] == ["0880"]
    assert "no ids for 0000:ff:13" in lspci.functions(line.format("0302")).detail


def test_safe_mode_leaves_the_devices_unknown(judged):
    host = judged(BugReport(Nvidia(), safe_mode=True))
    assert host.verdict == "incomplete"
    assert rules_with(host, "unknown") >= {"gpu.responsive", "gpu.ecc", "power.cap", "rdma.ports"}
    assert "--safe-mode" in worst(host, "gpu.ecc").message
    assert host.inventory["driver"]["version"] == "580.178.04"


@pytest.mark.parametrize(
    ("says", "rule"),
    [
        ("Unable to determine the device handle for GPU0000:23:00.0: Unknown Error", "gpu.responsive"),
        (
            "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 595.91",
            "driver.consistent",
        ),
        ("Unable to determine the device handle for GPU1: Unknown Error", "gpu.responsive"),
        ("No devices were found", "gpu.count"),
    ],
)
def test_what_nvidia_smi_says_in_place_of_a_report_is_judged(judged, says, rule):
    report = BugReport(Nvidia())
    report.query = report.links = f"{says}\n"
    host = judged(report)
    assert worst(host, rule).status == "fail"
    assert worst(host, "gpu.ecc").status == "unknown"


def test_a_node_without_a_driver(judged):
    node = Nvidia(1)
    node.bind(node.gpus[0], None)
    node.forget(node.gpus[0])
    node.loaded.clear()
    report = BugReport(node, "old")
    report.query = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n"
    host = judged(report, "version: 1")
    assert rules_with(host, "fail") == {"gpu.bound_driver", "gpu.count"}
    assert worst(host, "security.advisories").cause == "gpu.bound_driver"


@pytest.mark.parametrize(
    ("change", "rule"),
    [({"manager": ""}, "fabric.ready"), ({"ibstat": "ibpanic: [1] main: stat of IB device failed\n"}, "rdma.ports")],
)
def test_a_tool_that_failed_is_unknown(judged, change, rule):
    report = BugReport(Nvidia())
    vars(report).update(change)
    assert worst(judged(report), rule).status == "unknown"


def test_a_required_module_that_may_be_built_in_is_unknown(judged):
    host = judged(BugReport(Nvidia()), "kernel: {modules: {require: [vfio_pci]}}")
    assert host.verdict == "incomplete"
    assert worst(host, "kernel.modules").reason == "undetermined"


def wrapped(node, headings=True):
    """A report whose ring buffer has lost the start of the boot, and whose earlier boots had Xid 79."""
    report = BugReport(node)
    report.messages.append(XID_13)
    report.ring_buffer = dmesg(report.messages).splitlines(True)[-1]
    report.kern_log = syslog([LOADING, XID_79], stamped=True) + syslog(report.messages, stamped=True)
    report.journals |= {"-1": syslog([LOADING, XID_79])}
    report.has_journal_headings = headings
    return report


@pytest.mark.parametrize("headings", [True, False])
def test_only_the_errors_of_this_boot_count(judged, headings):
    assert worst(judged(wrapped(Nvidia(), headings)), "gpu.kernel_errors").status == "pass"
    report = wrapped(faulty("xid"), headings)
    report.kern_log = ""
    assert worst(judged(report), "gpu.kernel_errors").message.startswith("Xid 79")


def test_without_a_journal_syslog_can_show_an_error_and_cannot_rule_one_out(judged):
    for node, status in ((Nvidia(), "unknown"), (faulty("xid"), "fail")):
        report = wrapped(node)
        report.journals = {}
        assert worst(judged(report), "gpu.kernel_errors").status == status


def test_a_syslog_that_stopped_in_an_earlier_boot_and_an_earlier_journal_are_not_taken_for_this_boot(judged):
    report = wrapped(Nvidia())
    report.kern_log = syslog([LOADING, XID_79], stamped=True)
    del report.journals["-0"]
    assert worst(judged(report), "gpu.kernel_errors").status == "unknown"


def test_a_program_that_quotes_an_xid_is_not_the_kernel(judged):
    report = wrapped(Nvidia())
    report.journals["-0"] += f"Dec 23 13:00:00 node1 monitor[9]: kernel: {XID_79}\n"
    assert worst(judged(report), "gpu.kernel_errors").status == "pass"


@pytest.mark.parametrize(
    ("date", "collected_at"),
    [
        ("Wed Dec 23 15:05:25 EST 2026", "2026-12-23T20:05:25Z"),
        ("Wed 23 Dec 2026 03:05:25 PM UTC", "2026-12-23T15:05:25Z"),
        ("Mi 23. Dez 15:05:25 EST 2026", "2026-12-23T20:05:31Z"),
        ("2026年 12月 23日 星期三 15:05:25 CST", "2026-12-23T20:05:31Z"),
    ],
)
def test_the_date_in_any_language(judged, date, collected_at):
    report = BugReport(Nvidia())
    report.date = date
    assert judged(report).collected_at == collected_at


@pytest.mark.parametrize(
    ("file", "text", "system"),
    [
        ("/etc/issue", "Ubuntu 22.04.3 LTS \\n \\l\n", ("ubuntu", "22.04")),
        ("/etc/redhat-release", "Rocky Linux release 9.4 (Blue Onyx)\n", ("rocky", "9.4")),
        ("/etc/issue", "Arch Linux \\r (\\l)\n", (None, None)),
    ],
)
def test_an_old_script_names_the_system_in_other_files(judged, file, text, system):
    report = BugReport(Nvidia(), "old")
    report.files |= {"/etc/issue": "\\S\n", file: text}
    assert tuple(judged(report).inventory["os"].values()) == system


@pytest.mark.parametrize(
    ("file", "host"),
    [
        ("nvidia-bug-report.log", "node1"),
        ("nvidia-bug-report (2).log.gz", "node1"),
        ("nvidia-bug-report.log.old.gz", "node1"),
        ("ticket-4711-node1.log.gz", "node1"),
        ("nvidia-bug-report_gpu7.example.org.log.gz", "gpu7.example.org"),
        ("gpu7.log.gz", "gpu7"),
    ],
)
def test_the_host_is_named_by_the_file_or_else_by_the_machine(tmp_path, file, host):
    assert load_snapshot(saved(tmp_path, BugReport(Nvidia()).gzipped(), file)).host == host


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_an_unpacked_report_as_an_editor_saves_it(tmp_path, encode):
    (host,) = replay(saved(tmp_path, encode(BugReport(faulty("ecc")).text()), "report.txt"), text=POLICY).hosts
    assert rules_with(host, "fail") == {"gpu.ecc"}


def test_bytes_that_are_no_text_do_no_harm(judged):
    report = BugReport(Nvidia())
    report.filler = "\0\udcff\udcfe EDID \0\n"
    assert judged(report).verdict == "compliant"


def test_no_more_is_kept_than_the_probe_keeps(tmp_path):
    node = faulty("xid")
    node.put({"/proc/cmdline": "ro iommu=pt innocent=hunter2", "/etc/os-release": "ID=ubuntu\nBUILD=hunter2"})
    report = BugReport(node)
    report.links += "TOKEN=hunter2\n"
    assert report.text().count("hunter2") > 6
    path = saved(tmp_path, report.gzipped(), NAME)
    assert invoke("collect", "--snapshots", path, "-o", tmp_path / "out").returncode == 0
    stored = load_snapshot(tmp_path / "out/node1.json.gz")
    assert "hunter2" not in json.dumps(stored.to_json())
    validator("snapshot").validate(json.loads(json.dumps(stored.to_json())))
    assert stored.origin == "nvidia-bug-report"
    assert results(replay(tmp_path / "out").hosts[0], "gpu.kernel_errors")[0].status == "fail"


def test_other_commands_take_a_bug_report(tmp_path):
    good = saved(tmp_path, BugReport(Nvidia()).gzipped(), "good.log.gz")
    bad = saved(tmp_path, BugReport(Nvidia(driver="580.65.06")).gzipped(), "bad.log.gz")
    assert "580.65.06" in invoke("diff", good, bad).stdout
    assert invoke("init", "--snapshots", good, "-o", tmp_path / "first.yaml").returncode == 0
    assert invoke("audit", "-p", tmp_path / "first.yaml", "--snapshots", good).returncode == 0
    assert len(audit.read_facts(load_snapshot(good)).gpus) == 2


def test_the_limit_on_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_files, "BUG_REPORT_LIMIT", 1 << 20)
    report = BugReport(Nvidia())
    report.filler = "x" * (1 << 20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
        load_snapshot(saved(tmp_path, report.gzipped(), NAME))


def test_the_tree_of_lspci():
    drawing = (
        "-+-[0000:64]-+-00.0-[65-68]----00.0-[66-68]--+-08.0-[67]--+-00.0  Maker GA-10.2 [10de:2230]\n"
        " |           |                               |            \\-00.1\n"
        " |           |                               \\-10.0-[68]--\n"
        " |           \\-05.0\n"
        " \\-[10000:00]---01.0-[01]----00.0\n"
    )
    assert lspci.tree(drawing) == {
        "0000:64:00.0": "0000:65",
        "0000:65:00.0": "0000:66",
        "0000:66:08.0": "0000:67",
        "0000:67:00.0": None,
        "0000:67:00.1": None,
        "0000:66:10.0": "0000:68",
        "0000:64:05.0": None,
        "10000:00:01.0": "10000:01",
        "10000:01:00.0": None,
    }


LOADED = policy(POLICY)
MANY_FAULTS = ("ecc", "cap", "xid", "narrow-gpu", "nvlink", "manager-stopped", "port", "argument", "sysctl", "module")


@pytest.fixture(scope="module", params=["new", "old", "no-lspci"])
def whole(request, tmp_path_factory):
    """A report with many faults, and the rules that they fail."""
    report, folder = BugReport(faulty(*MANY_FAULTS), request.param), tmp_path_factory.mktemp("cut")
    (host,) = replay(saved(folder, report.gzipped(), NAME), text=LOADED).hosts
    assert len(rules_with(host, "fail")) >= 5
    return report, folder, rules_with(host, "fail")


@settings(max_examples=120)
@given(st.randoms(use_true_random=True), st.booleans())
def test_cut_anywhere_it_turns_no_failure_into_a_pass(whole, random, packed):
    report, folder, failing = whole
    data = report.gzipped() if packed else report.text().encode()
    assert_hides_nothing(saved(folder, data[: random.randrange(len(data))], NAME), LOADED, failing)


@settings(max_examples=40)
@given(st.randoms(use_true_random=True), st.sampled_from(["", "\n", "ff", "9" * 5000, "\0", "[", ": ", "GPU 0"]))
def test_damage_anywhere_gives_no_traceback(whole, random, junk):
    report, folder, _ = whole
    text = report.text()
    for _ in range(20):
        place = random.randrange(200, len(text))
        text = text[:place] + junk + text[place + random.randrange(30) :]
    assert len(replay(saved(folder, text, NAME), text=LOADED).hosts) == 1
