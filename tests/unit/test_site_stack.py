"""The site's own stack: its policy keys, its grammars, saved files, old snapshots, images and rollouts.

The rules' verdicts on a running node are in tests/support/cases/site_stack.py.
"""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import InputError, audit
from gpupolicy.audit import demands, legacy_demands
from gpupolicy.collector.request import request_for
from gpupolicy.collector.source import Source
from gpupolicy.enforce.variables import not_enforced
from gpupolicy.model import bmc, packages
from gpupolicy.model.module_parameters import is_same
from gpupolicy.model.rollout import Condition, Fault
from gpupolicy.model.version import Range
from gpupolicy.probe import mounts
from gpupolicy.rollout import gate
from gpupolicy.rules import RULES
from tests.support.bundles import sosreport, write_folder
from tests.support.bundles.bug_report import BugReport
from tests.support.bundles.judging import replay, saved
from tests.support.bundles.sosreport import FOLDER
from tests.support.cases import site_stack as cases
from tests.support.helpers import ROOT, TODAY, audited, judge, policy, results, worst
from tests.support.nodes import Nvidia
from tests.support.simulated_fleet import World

# The policy's keys


def test_names_and_paths_get_one_spelling():
    host = policy("host: {services: [slurmd, slurmd.service, a.b, x.timer], mounts: [//a/./b/], memory: 1.5T}").host
    assert host.services == ("slurmd.service", "a.b.service", "x.timer")
    assert host.mounts == ("/a/b",)
    assert host.memory.value == 1536 * 1024


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("host: {services: ['--host=other']}", "not the name of a systemd unit"),
        ("host: {services: ['a; b']}", "not the name of a systemd unit"),
        ("host: {services: ['slurm*']}", "is a pattern"),
        ("host: {services: [getty@.service]}", "is a template"),
        (f"host: {{services: {[f'u{n}' for n in range(101)]}}}", "the limit is 100"),
        ("host: {mounts: [scratch]}", "not an absolute path"),
        ("host: {mounts: '/a, /b'}", "several paths"),
        ("host: {mounts: [/a/../b]}", "contains '..'"),
        ("host: {memory: 2048}", "a size of memory"),
        ("host: {memory: 0 GB}", "from 1 GB"),
        ("kernel: {modules: {parameters: {a: {../b: 1}}}}", "not the name of a module's parameter"),
        ("kernel: {modules: {parameters: {a: {b: '>1'}}}}", "is a bound"),
        ("kernel: {modules: {parameters: {nvidia: {NVreg_A: 1, A: 0}}}}", "given twice"),
        ("kernel: {modules: {forbid: [a], parameters: {a: {b: 1}}}}", "is forbidden"),
        ("matrix: [{bmc: '>=11.01'}]", "as `ipmitool mc info` prints it"),
        ("matrix: [{packages: {a: '1:3.1'}}]", "has an epoch"),
        ("matrix: [{packages: {}}]", "has no column"),
        ("matrix: [{packages: {a: '>=3.1'}}]\ngolden: {packages: {a: 2.9.1}}", "a 2.9.1 is not >=3.1"),
    ],
)
def test_a_mistake_is_refused(text, says):
    with pytest.raises(InputError) as error:
        policy(text)
    assert says in str(error.value)


@pytest.mark.parametrize("allowed", [">=24.10", "24.10-1.1.4.0", ">24.10-2", "24.10-1.*"])
def test_a_golden_package_without_a_revision_fits_any_revision(allowed):
    loaded = policy(f"matrix: [{{packages: {{a: '{allowed}'}}}}]\ngolden: {{packages: {{a: '24.10'}}}}")
    assert loaded.package_names == ("a",)


@pytest.mark.parametrize("fingerprint", [demands.fingerprint, legacy_demands.fingerprint])
def test_parameters_change_only_the_hashes_of_their_own_rules(fingerprint):
    plain = policy("kernel: {modules: {require: [a]}}")
    with_parameters = policy("kernel: {modules: {require: [a], parameters: {a: {b: 1}}}}")
    changed = {rule.id for rule in RULES.values() if fingerprint(rule, plain) != fingerprint(rule, with_parameters)}
    assert changed == {"kernel.module_parameters", "boot.kernel_args"}


def test_enforce_says_what_it_only_audits():
    notes = not_enforced([policy(f"name: p\n{cases.LNET}\n{cases.GSP}")])
    assert [note.split()[1] for note in notes] == ["host.services", "kernel.modules.parameters"]


# Grammars


@pytest.mark.parametrize(
    ("version", "allowed", "fits"),
    [
        ("3.1.0-091000", "3.1", True),
        ("3.1-091000", ">=3.1.5", False),
        ("3.1.1-1", ">=3.1-5", True),
        ("3.1.0~rc1-1", ">=3.1", False),
        ("2:3.10.0-1", ">=3.9, <4", True),
        ("24.10-1.1.4.0", "24.10-1.1.4.0", True),
        ("24.10-1.1.4.0-1", "24.10-1.1.4.0", True),
        ("24.10-0.7.0.0", ">=24.10-1.1.4.0", False),
        ("24.10-1.1.4.0", "24.10-1.*", True),
        ("24.10.OFED.24.10.1.1.4.1-1", "24.10.*", True),
        ("2.15.6_ddn12-1.el9", "2.15.6", True),
        ("2.15.6-ddn12-1", "2.15.6_ddn12", True),
        ("2.15.6_ddn9-1", ">=2.15.6_ddn12", False),
        ("2.15.6_ddn100-1", ">=2.15.6_ddn12", True),
        ("2.15.6-1", "2.15.6_ddn*", False),
        ("2.15.6-1.el9", "!=2.15.6-1", False),
    ],
)
def test_a_package_in_a_range(version, allowed, fits):
    assert packages.is_in_range(version, Range.parse(allowed)) == fits


@given(st.integers(0, 127), st.integers(0, 255), st.booleans())
def test_the_kernel_and_ipmitool_give_one_bmc_revision(major, minor, is_updating):
    assert bmc.revision(f"{major | is_updating << 7}.{minor:x}") == f"{major}.{minor:02x}"


@given(st.integers(0, 2**32 - 2))
def test_a_number_is_the_same_in_every_base(number):
    assert is_same(str(number), hex(number))
    assert is_same(f'"{number}"', f"0{number:o}")
    assert not is_same(str(number), str(number + 1))


@pytest.mark.parametrize(("first", "second"), [("Y", "true"), ("N,Y", "0,1"), ("-1", "4294967295"), ("(null)", "")])
def test_values_that_mean_the_same(first, second):
    assert is_same(first, second)


@given(st.text(st.sampled_from("ab \t\n\\#é"), min_size=1))
def test_a_mount_point_survives_the_kernels_escapes(name):
    escaped = "".join(f"\\{ord(letter):03o}" if letter in " \t\n\\" else letter for letter in name)
    assert mounts.entries(f"server:/a /{escaped} nfs4 rw,errors=remount-ro 0 0\n") == [(f"/{name}", "nfs4", False)]


# What leaves the node


def test_no_secret_of_a_mount_or_a_module_leaves_the_node():
    node = Nvidia()
    cases.mount(node, "/scratch", "cifs", fstab="rw")
    cases.nvidia_parameters(node)
    node.put({"/sys/module/a/parameters/token": "hunter2", "/sys/module/a/parameters/other": "hunter2"})
    node.put({"/etc/modprobe.d/a.conf": "options a token=hunter2 other=hunter2"})
    loaded = policy(cases.SCRATCH + "\nkernel: {modules: {parameters: {a: {token: none}}}}")
    snapshot = node.snapshot(**request_for([loaded]))
    assert "hunter2" not in json.dumps(snapshot.to_json())
    assert worst(judge(snapshot, loaded), "kernel.module_parameters").status == "unknown"


def test_nothing_below_an_automount_is_touched(tmp_path):
    node = Nvidia()
    cases.mount(node, "/net", "autofs")
    node.links["/scratch"] = "/net/server/scratch"
    for tool in ("stat", "readlink"):
        node.put({f"/usr/bin/{tool}": f'#!/bin/sh\necho "$@" >> {tmp_path}/calls; exec {tool} "$@"'})
    assert worst(audited(node, cases.SCRATCH), "host.mounts").status == "unknown"
    assert "/net" not in (tmp_path / "calls").read_text()


# Other sources


def test_an_old_snapshot_skips_the_new_rule_and_passes_no_new_key():
    snapshot = gpupolicy.load_snapshot(ROOT / "tests/data/stored/1-security/gpu05.json.gz")
    assert worst(judge(snapshot, policy()), "boot.modules").reason == "older_snapshot"
    text = "host: {services: [a], mounts: [/], memory: 1 TB, cpu_governor: performance}\nmatrix: [{bmc: 1.0}]\n"
    host = judge(snapshot, policy(text + cases.GSP))
    for rule in ("host.services", "host.mounts", "host.memory", "host.cpu", "kernel.module_parameters"):
        assert worst(host, rule).status == "unknown"
    assert worst(host, "matrix.supported").status == "unknown"


def test_an_image_is_judged_by_its_packages_and_its_modprobe_files(tmp_path):
    node = Nvidia()
    cases.later_modprobe_file_contradicts(node)
    node.packages["doca-ofed"] = "3.1.0-091000"
    node.write(tmp_path)
    loaded = policy(f"matrix: [{{bmc: 1.0, packages: {{doca-ofed: 3.1}}}}]\n{cases.MODESET}\n{cases.LNET}")
    (host,) = audit.evaluate(Source(image=str(tmp_path)), [loaded], as_of=TODAY).hosts
    assert worst(host, "matrix.supported").status == "pass"
    assert "an image has no bmc" in worst(host, "matrix.supported").message
    assert worst(host, "boot.kernel_args").status == "fail"
    assert worst(host, "host.services").status == "fail"


def test_a_sosreport_gives_the_sites_stack(tmp_path):
    node = Nvidia()
    cases.modeset(node, "N")
    cases.one_cpu_saves_power(node)
    cases.gpu_memory_as_numa_nodes(node, 640 << 20)
    cases.mount(node, "/home", "nfs4")
    files = sosreport(node) | {
        "etc/fstab": "server:/fs /scratch lustre password=hunter2 0 0\n",
        "sos_commands/ipmitool/ipmitool_mc_info": "Device ID    : 32\nFirmware Revision         : 11.02\n",
        "sos_commands/systemd/systemctl_list-units_--all": "  UNIT LOAD ACTIVE SUB DESCRIPTION\n"
        "* lnet.service   loaded failed failed  lnet management\n  slurmd.service loaded active running Slurm\n",
    }
    text = "host: {services: [lnet, slurmd], mounts: [/home, /scratch], memory: 1 TB, cpu_governor: performance}\n"
    folder = write_folder(files, tmp_path / FOLDER)
    (host,) = replay(folder, text=f"{text}{cases.MODESET}\nmatrix: [{{bmc: 11.01}}]").hosts

    assert [result.subject for result in results(host, "host.services")] == ["lnet.service"]
    assert worst(host, "host.mounts").message == "/scratch is not mounted"
    assert worst(host, "host.memory").observed == "640 GiB"
    assert worst(host, "host.cpu").observed == "powersave"
    assert worst(host, "kernel.module_parameters").observed == "N"
    assert worst(host, "matrix.supported").observed == "bmc 11.02"
    assert audit.read_facts(gpupolicy.load_snapshot(folder)).chassis.serial == "CHASSIS-7"


def test_a_bug_report_gives_nvidias_parameters_and_skips_the_rest(tmp_path):
    rule = "____________________________________________\n\n"
    parameters = f"*** /proc/driver/nvidia/./params\n*** ls: -r--r--r-- 1\nEnableGpuFirmware: 18\n\n{rule}"
    report = BugReport(Nvidia()).text()
    start = report.index("*** /proc/driver/nvidia/")
    path = saved(tmp_path, report[:start] + parameters + report[start:], "nvidia-bug-report.log")
    (host,) = replay(path, text=f"{cases.GSP}\n{cases.LNET}").hosts
    assert worst(host, "kernel.module_parameters").observed == "18"
    assert worst(host, "host.services").status == "skipped"


def test_the_version_spread_has_a_rows_packages():
    node = Nvidia()
    node.packages["doca-ofed"] = "2.9.1-018000"
    loaded = policy("matrix: [{name: old, packages: {doca-ofed: 2.9.1}}, {name: new, packages: {doca-ofed: 3.*}}]")
    report = gpupolicy.evaluate([node.snapshot(**request_for([loaded]))], [loaded])
    (entry,) = [entry for entry in report.versions if entry.column == "package doca-ofed"]
    assert (entry.value, entry.rows) == ("2.9.1-018000", ("old",))


# Rollouts


def condition_of(change, text="version: 1"):
    node = Nvidia()
    change(node)
    loaded = gate.strict(policy(text))
    return gate.condition(judge(node.snapshot(), loaded), loaded)


def test_a_module_that_the_next_kernel_lacks_forbids_the_reboot_even_if_it_did_so_before():
    lacking = condition_of(cases.next_kernel_lacks_lustre)
    assert [fault.rule for fault in gate.against_reboot(lacking, lacking)] == ["boot.modules"]
    turned_off = condition_of(cases.next_kernel_lacks_lustre, "rules: {boot.modules: off}")
    assert not gate.against_reboot(turned_off, turned_off)


def test_a_module_from_elsewhere_forbids_the_reboot_but_does_not_fail_the_gate_after_it():
    elsewhere = condition_of(cases.module_from_elsewhere)
    assert gate.against_reboot(elsewhere, elsewhere)
    assert not gate.caused(elsewhere, elsewhere, "apply")
    assert gate.against_reboot(condition_of(cases.next_kernel_has_lustre), elsewhere)


def test_an_unknown_result_forbids_the_reboot_of_a_host_that_has_add_on_modules():
    unknown = Condition(faults=(Fault("boot.modules", "unknown", "no boot loader can be read"),))
    assert gate.against_reboot(unknown, unknown, has_add_ons=True)
    assert not gate.against_reboot(unknown, unknown, has_add_ons=False)


def test_a_waiver_allows_the_reboot_and_names_the_modules_that_may_go():
    node = Nvidia()
    cases.next_kernel_lacks_lustre(node)
    loaded = gate.strict(policy())
    host = judge(node.snapshot(), loaded)
    results = [replace(result, status="waived") for result in host.results if result.rule == "boot.modules"]
    waived = gate.condition(replace(host, results=tuple(results)), loaded)
    assert not gate.against_reboot(waived, waived, has_add_ons=True)
    assert "lustre" in waived.waived_modules


class LosesLustre(World):
    """A fleet whose new kernel lacks a module, which shows only until the reboot."""

    def audit(self, hosts):
        conditions = super().audit(hosts)
        lost = Fault("boot.modules", "fail", "the next boot lacks lustre", is_set=True)
        for host in hosts:
            if (self.nodes[host].installed, self.nodes[host].running) == ("new", "old"):
                conditions[host] = replace(conditions[host], faults=(*conditions[host].faults, lost))
        return conditions


def test_a_rollout_halts_before_the_reboot():
    world = LosesLustre(["", "", ""])
    machine = world.machine()
    machine.start(world.plan.settings)
    machine.run()
    assert machine.progress.state == "halted"
    assert "it was not rebooted: boot.modules" in machine.progress.records["gpu00000"].why
    assert [node.reboots for node in world.nodes.values()] == [[], [], []]
