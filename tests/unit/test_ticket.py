"""`gpupolicy ticket` writes the part, the fault, its evidence and the versions, and nothing that is not hardware."""

from dataclasses import replace

import pytest

import gpupolicy
from gpupolicy import Snapshot
from gpupolicy.knowledge.kernel_errors import classify
from gpupolicy.report.ticket import markdown, triage
from tests.support.cases import devices
from tests.support.helpers import SHARED, TODAY, invoke, needs_shared
from tests.support.nodes import Machine, Nvidia, neuron
from tests.support.parts import (
    FIRST,
    SECOND,
    SERIALS,
    STORED,
    UUIDS,
    in_slots,
    logged,
    spare_fitted,
    together,
    tokens,
)
from tests.support.reports import EVIL, healthy, hostile, narrow_uplink, no_kernel_log, saved, snapshot

PORT = "/sys/class/infiniband/mlx5_0/ports/1"
NOTHING = "nothing to repair"


@pytest.fixture
def ticket(tmp_path):
    """Return a function that runs the command on snapshots, given by their hosts' names."""

    def run(*options, policy="version: 1", **hosts):
        (tmp_path / "policy.yaml").write_text(policy)
        folder = saved(tmp_path / "nodes", **hosts)
        return invoke("ticket", "--snapshots", folder, "-p", tmp_path / "policy.yaml", "--as-of", TODAY, *options)

    return run


def headings(text, level):
    return [line.removeprefix(f"{level} ") for line in text.splitlines() if line.startswith(f"{level} ")]


def section(text, heading):
    return text.partition(f"{heading}\n")[2].partition("\n#")[0]


def ecc_errors(node):
    node.tag("ecc_errors/volatile/dram_uncorrectable", "3", 1)


def test_a_ticket_has_the_part_the_fault_the_evidence_and_the_versions(ticket, tmp_path):
    def change(node):
        node.tag("board_part_number", "692-2G520-0200-000")

    node = snapshot("n1", together(change, in_slots, ecc_errors, logged(48)))
    run = ticket("-o", tmp_path / "ticket.md", n1=node)
    assert (run.returncode, run.stdout) == (1, "")
    text = (tmp_path / "ticket.md").read_text()
    part = section(text, f"### Accelerator `{SECOND}`")
    for value in (SERIALS[1], UUIDS[1], "692-2G520-0200-000", "**Slot:** `4`", "H100", "96.00.99.00.01"):
        assert value in part
    for value in ("Example Systems", "GPU Server 8", "CHASSIS-node1", "nvidia-bug-report.sh"):
        assert value in text
    assert "3 uncorrectable errors" in text
    assert "NVRM: Xid (PCI:0000:23:00): 48" in text
    assert "/dev/kmsg" in text
    for value in ("580.178.04", "1.4.2", "**BMC:** `11.01`", "ubuntu", "cuda 13.0.2", "**Kernel:** `6."):
        assert value in section(text, "### Versions")
    assert SERIALS[0] not in text
    assert "secret-job" not in text


@pytest.mark.parametrize(
    ("change", "policy"),
    [
        (None, "version: 1"),
        (devices.cap_lost, "power: {cap: 500 W}"),
        (None, "matrix: [{driver: 570.*}]"),
        (None, "gpus: {count: 1, model: A100}"),
        (None, "gpus: {ecc: disabled}"),
        (None, "gpus: {pcie: {generation: 6}}"),
        (logged(13), "version: 1"),
    ],
)
def test_drift_from_the_policy_is_nothing_to_repair(ticket, change, policy):
    run = ticket(policy=policy, n1=snapshot("n1", change))
    assert run.returncode == 0
    assert headings(run.stdout, "##") == ["Nothing to repair"]


@pytest.mark.parametrize(
    ("node", "options", "says"),
    [
        (lambda: Snapshot("n1", error="unreachable: No route to host"), (), "No route to host"),
        (lambda: snapshot("n1", no_kernel_log), (), "gpu.kernel_errors"),
        (lambda: snapshot("n1", devices.nouveau), (), "nouveau is bound"),
        (lambda: snapshot("n1", lambda node: node.manager("inactive")), (), "the fabric manager is not running"),
        (lambda: replace(healthy(), collected_at="2020-01-01T00:00:00Z"), ("--max-age", "1d"), "older than"),
        (lambda: Machine().snapshot(), (), "no accelerator"),
    ],
)
def test_a_host_that_could_not_be_checked_is_never_said_to_be_sound(ticket, node, options, says):
    run = ticket(*options, n1=node())
    assert run.returncode == 3
    assert NOTHING not in run.stdout.lower()
    assert says in section(run.stdout, "## Not fully checked")


def test_nor_is_one_whose_hardware_rule_is_turned_off(ticket):
    run = ticket(policy="rules: {gpu.ecc: off}", n1=snapshot("n1", ecc_errors))
    assert NOTHING not in run.stdout.lower()
    assert "`gpu.ecc`: the policy turns this rule off" in run.stdout


def test_ecc_that_is_off_limits_what_is_claimed(ticket):
    run = ticket(policy="gpus: {ecc: enabled}", n1=snapshot("n1", devices.ecc_off))
    assert "as far as their evidence shows" in run.stdout
    assert "`gpu.ecc`" in run.stdout


def test_a_gpu_that_left_the_bus_is_one_fault_and_the_others_are_listed(ticket):
    run = ticket(policy="gpus: {count: 2}", n1=snapshot("n1", devices.off_the_bus))
    assert run.returncode == 1
    assert len(headings(run.stdout, "####")) == 1
    assert "**As a result:** Xid 79" in run.stdout
    assert "no longer on the PCI bus" in section(run.stdout, f"### Accelerator `{SECOND}`")
    assert f"`{FIRST}`: serial `{SERIALS[0]}`" in section(run.stdout, "### Accelerators that can be identified")


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (None, ": no hardware has failed"),
        (ecc_errors, ": hardware has failed"),
        (no_kernel_log, "not be fully checked"),
    ],
)
def test_a_ticket_in_a_file_is_announced_with_its_outcome(ticket, tmp_path, change, says):
    assert says in ticket("-o", tmp_path / "ticket.md", n1=snapshot("n1", change)).stderr
    assert ticket(n1=snapshot("n1", change)).stderr == ""


def test_a_lost_gpu_whose_uuid_is_known_is_not_among_those_to_rule_out(ticket):
    def change(node):
        devices.lost(node)
        node.tag("serial", "N/A", 1)
        node.tag("uuid", UUIDS[1], 1)

    run = ticket(n1=snapshot("n1", change))
    assert UUIDS[1] in section(run.stdout, f"### Accelerator `{SECOND}`")
    others = section(run.stdout, "### Accelerators that can be identified")
    assert FIRST in others
    assert SECOND not in others


def test_an_address_in_the_list_of_hosts_can_be_copied(ticket):
    run = ticket(n1=snapshot("n1", ecc_errors), n2=healthy())
    assert f"- `n1`: `{SECOND}`: " in run.stdout


def test_a_gpu_that_never_appeared_has_no_address(ticket):
    run = ticket(policy="gpus: {count: 4}", n1=healthy())
    assert run.returncode == 1
    assert "Missing accelerators" in headings(run.stdout, "###")
    assert all(serial in run.stdout for serial in SERIALS)


def earlier_report(folder, change=None):
    path = folder / "earlier.json"
    path.write_text(gpupolicy.render(gpupolicy.evaluate([snapshot("n1", change)], as_of=TODAY), "json"))
    return path


def test_an_earlier_report_gives_a_lost_gpu_its_serial_number(ticket, tmp_path):
    run = ticket("--previous", earlier_report(tmp_path), n1=snapshot("n1", devices.off_the_bus))
    part = section(run.stdout, f"### Accelerator `{SECOND}`")
    assert SERIALS[1] in part
    assert "earlier report" in part


def other_chassis(node):
    node.put({"/sys/class/dmi/id/product_serial": "OTHER"})


def first_board_in_second_slot(node):
    node.tag("serial", "1111", 0)
    node.tag("uuid", "GPU-1111", 0)
    node.tag("serial", SERIALS[0], 1)
    node.tag("uuid", UUIDS[0], 1)


@pytest.mark.parametrize("change", [other_chassis, first_board_in_second_slot])
def test_but_not_if_it_shows_another_board(ticket, tmp_path, change):
    run = ticket("--previous", earlier_report(tmp_path, change), n1=snapshot("n1", devices.off_the_bus))
    assert "**Serial number:** not read" in section(run.stdout, f"### Accelerator `{SECOND}`")


def test_a_serial_number_that_is_read_now_wins(ticket, tmp_path):
    run = ticket("--previous", earlier_report(tmp_path, spare_fitted), n1=snapshot("n1", ecc_errors))
    assert SERIALS[1] in run.stdout
    assert "earlier report" not in run.stdout


def test_a_nic_and_an_nvswitch_are_parts_too(ticket):
    def change(node):
        node.log = ["nvidia-nvswitch0: SXid (PCI:0000:f0:00.0): 12020, Fatal, Link 4 egress sequence ID error"]
        node.train(nic, 32, 8)

    nic = gpupolicy.evaluate([healthy()]).hosts[0].inventory["nics"][0]["address"]
    text = ticket(n1=snapshot("n1", change)).stdout
    assert "NVSwitch `0000:f0:00.0`" in headings(text, "###")
    assert "mlx5_0" in section(text, f"### Network adapter `{nic}`")


def test_a_port_that_flaps_names_its_nic(ticket):
    node = snapshot("n1", lambda node: node.put({f"{PORT}/counters/link_downed": 46}))
    text = ticket(n1=node).stdout
    assert "`mlx5_0`" in section(text, "### Network adapter `0000:14:00.0`")
    assert "link_downed 46" in text


def test_a_link_that_two_devices_share_is_one_fault(ticket):
    text = ticket(n1=snapshot("n1", narrow_uplink)).stdout
    assert len(headings(text, "####")) == 1
    assert "**Also behind this link:** `0000:24:00.0`" in text


@pytest.mark.parametrize(
    ("files", "line", "part", "says"),
    [
        ({"/sys/devices/system/edac/mc/mc0/ue_count": 2}, "", "Memory", "2 uncorrectable errors on mc0"),
        ({}, "EDAC MC0: 1 UE memory read error on CPU_SrcID#0_MC#0_Chan#1_DIMM#0 (channel:1)", "Memory", "DIMM#0"),
        ({}, "nvme nvme0: Disabling device after reset failure: -19", "NVMe drive `nvme0`", "nvme smart-log"),
    ],
)
def test_the_servers_own_parts(ticket, files, line, part, says):
    def change(node):
        node.put(files)
        node.log = [line]

    run = ticket(n1=snapshot("n1", change))
    assert run.returncode == 1
    assert headings(run.stdout, "###")[0] == part
    assert says in run.stdout
    assert "nvidia-bug-report" not in run.stdout


def test_a_neuron_device_is_the_cloud_providers(ticket):
    node = neuron()
    node.log = ["neuron: NEURON_HW_ERR=NC_UNCORRECTABLE_ERROR instance-id=i-0 hostname=n1 nd-id=1 nc-id=0"]
    text = ticket(n1=node).stdout
    assert headings(text, "###")[0] == "Accelerator `0000:a0:00.0`"
    assert "The instance's id" in text


def test_a_gpu_that_a_kernel_argument_keeps_from_starting_is_not_for_the_vendor(ticket):
    def change(node):
        devices.not_initialised(node)
        node.log = ["NVRM: Failing GPU memory onlining as the onlining zone is not movable. pa: 0x1 size: 0x1"]
        node.log.append(f"NVRM: GPU {SECOND}: RmInitAdapter failed! (0x25:0x40:1236)")

    run = ticket(n1=snapshot("n1", change))
    assert run.returncode == 3
    assert "memhp_default_state" in section(run.stdout, "## Not fully checked")


def test_the_software_events_are_those_of_the_table():
    meanings = {classify(name, None).meaning for name in ("firmware", "memory-not-onlined")}
    assert set(triage.SOFTWARE_EVENTS) == {"Xid 78:", *meanings}


def test_a_warning_is_listed_and_does_not_fail(ticket):
    run = ticket(n1=snapshot("n1", logged(9999)))
    assert run.returncode == 0
    assert headings(run.stdout, "####")[0].startswith("Warning: Xid 9999")
    assert NOTHING not in run.stdout.lower()


def test_a_waived_fault_is_listed_without_the_waivers_reason(ticket, tmp_path):
    waiver = "{rule: gpu.ecc, hosts: n1, owner: ops, reason: Internal remark., expires: 2027-01-31}"
    (tmp_path / "waivers.yaml").write_text(f"waivers: [{waiver}]")
    run = ticket("--waivers", tmp_path / "waivers.yaml", n1=snapshot("n1", ecc_errors))
    assert run.returncode == 0
    assert "**Waived** until 2027-01-31" in run.stdout
    assert "Internal remark" not in run.stdout


def test_many_hosts_are_in_one_file_with_faults_first(ticket):
    run = ticket(
        a=snapshot("a", logged(9999)),
        b=snapshot("b", narrow_uplink),
        down=Snapshot("down", error="unreachable"),
        ok1=healthy(),
        ok2=healthy(),
    )
    assert run.returncode == 1
    assert headings(run.stdout, "##") == ["Host `b`", "Host `a`", "Not fully checked", "Nothing to repair"]
    assert "`ok[1-2]`" in section(run.stdout, "## Nothing to repair")


def test_saved_output_of_nvidia_smi(tmp_path):
    node = Nvidia()
    (tmp_path / "good.xml").write_text(node.xml())
    ecc_errors(node)
    (tmp_path / "bad.xml").write_text(node.xml())
    bad = invoke("ticket", "--snapshots", tmp_path / "bad.xml")
    assert bad.returncode == 1
    assert SERIALS[1] in bad.stdout
    good = invoke("ticket", "--snapshots", tmp_path / "good.xml")
    assert good.returncode == 0
    assert "as far as their evidence shows" in good.stdout
    assert "`gpu.kernel_errors`" in good.stdout


def test_a_snapshot_of_the_last_release():
    run = invoke("ticket", "--snapshots", STORED / "gpu05.json.gz")
    assert run.returncode in (0, 1)
    assert "gpu05" in run.stdout


@needs_shared
def test_real_bug_reports():
    run = invoke("ticket", "--snapshots", SHARED / "real/bug-reports")
    assert run.returncode == 1
    assert "The driver cannot reach the device" in section(run.stdout, "### Accelerator `0000:68:00.0`")
    assert "CVE-" not in run.stdout
    assert NOTHING not in run.stdout.lower()


def test_a_nodes_text_stays_text():
    def change(node):
        text = "` ``` <b> [a](https://e.example) **b** @all\n# h"
        ecc_errors(node)
        for tag in ("serial", "uuid", "board_part_number", "vbios_version"):
            node.tag(tag, text)
        node.put({f"/sys/class/dmi/id/{name}": text for name in ("sys_vendor", "product_serial", "bios_version")})

    others = gpupolicy.evaluate([snapshot(f"a{EVIL}", change)], as_of=TODAY)
    report = replace(hostile(), hosts=hostile().hosts + others.hosts)
    text = "".join(markdown.render(report, [triage.triage(host) for host in report.hosts]))
    assert text.replace("\n", "").isprintable()
    found = tokens(text)
    assert not {token.type for token in found} & {"html_inline", "html_block", "link_open", "image", "fence"}
    assert not [
        token for token in found if token.type == "text" and ("@all" in token.content or "://" in token.content)
    ]
    assert sum(token.type == "heading_open" and token.tag == "h1" for token in found) == 1


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("--image", "."), "an image has no hardware"),
        (("--snapshots", "nodes/n1.json.gz", "-o", "nodes/n1.json.gz"), "would be overwritten"),
        (("--snapshots", "nodes", "-o", "missing/ticket.md"), "is missing"),
        (("--snapshots", "nodes", "--previous", "nodes/n1.json.gz"), "is not a report"),
    ],
)
def test_bad_input(tmp_path, arguments, says):
    saved(tmp_path / "nodes", n1=healthy())
    run = invoke("ticket", *arguments, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert says in run.stderr
