"""Waves, the gate's verdicts, and what the commands refuse before they touch a host."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, audit
from gpupolicy.collector.source import named_hosts
from gpupolicy.model.changes import Move
from gpupolicy.model.rollout import Condition, Inputs, PlannedHost, PlannedPolicy, PolicyFile
from gpupolicy.report import rollout_plan, rollout_status
from gpupolicy.report.screen import Screen
from gpupolicy.rollout import files, gate, inputs, waves
from gpupolicy.rollout.nodes import AnsibleNodes
from gpupolicy.rollout.remote.identity import this_boot
from gpupolicy.rollout.status import status
from tests.support.helpers import audited, cli, policy
from tests.support.nodes import DRIVER, Nvidia
from tests.support.simulated_fleet import ECC, World, plan_for


@given(
    st.integers(1, 300),
    st.integers(1, 4),
    st.integers(1, 12),
    st.integers(0, 3),
    st.sampled_from(["1", "7", "10%", "100%"]),
)
def test_every_host_is_in_one_wave_behind_canaries_of_its_class(count, classes, racks, canary, size):
    plan = plan_for([f"n{number}" for number in range(count)], classes, racks, [size], canary)
    named = {host.host: host for host in plan.hosts}
    assert sorted(host for wave in plan.waves for host in wave) == sorted(named)
    sizes = Counter(host.hardware_class for host in plan.hosts)
    assert Counter(named[host].hardware_class for host in plan.waves[0]) == +Counter(
        {k: min(n, canary) for k, n in sizes.items()}
    )
    rest = [named[host].rack for wave in plan.waves[1:] for host in wave]
    for wave in plan.waves[1:]:
        assert 0 < len(wave) <= max(1, count * int(size[:-1]) // 100 if "%" in size else int(size))
        for rack, taken in Counter(named[host].rack for host in wave).items():
            assert taken <= rest.count(rack) * len(wave) / len(rest) + 2 + racks / 2


def test_the_canary_undergoes_the_change_and_is_healthy_idle_and_reversible():
    good = PlannedHost("n6", "change", "p", reboot="yes", packages=(Move("a", "1", "2"),))
    drawbacks = [
        {"reboot": None},
        {"packages": ()},
        {"irreversible": "gone"},
        {"busy": True},
        {"condition": Condition(faults=(ECC,))},
    ]
    hosts = [*(replace(good, host=f"n{number}", **one) for number, one in enumerate(drawbacks)), good]
    assert waves.arrange(hosts, {"p": 1}, [waves.DEFAULT])[0] == ("n6",)


GOLDEN = f"golden: {{driver: {DRIVER}}}\npower: {{cap: 500 W}}\n"


def ecc(node, number=0):
    node.tag("ecc_errors/volatile/dram_uncorrectable", "2", number)


def lose(node, number=1):
    node.forget(node.gpus[number])
    node.unplug(node.gpus[number])


def overdraw(node):
    node.tag("gpu_power_readings/current_power_limit", "700.00 W")


def xid(code):
    return lambda node: node.log.append(f"NVRM: Xid (PCI:{node.gpus[0][:-2]}): {code}, something")


def narrow(width):
    return lambda node: node.train(node.gpus[0], 32, width)


def hide_the_log(node):
    node.put({"/dev/kmsg": None})


@pytest.mark.parametrize(
    ("before", "after", "text", "rules"),
    [
        ([], [], GOLDEN, set()),
        ([overdraw], [], GOLDEN, set()),
        ([ecc], [ecc], GOLDEN, set()),
        ([hide_the_log], [hide_the_log], GOLDEN, set()),
        ([], [ecc], GOLDEN, {"gpu.ecc"}),
        ([ecc], [ecc, lambda node: ecc(node, 1)], GOLDEN, {"gpu.ecc"}),
        ([], [hide_the_log], GOLDEN, {"gpu.kernel_errors"}),
        ([overdraw], [overdraw], GOLDEN, {"power.cap"}),
        ([xid(48)], [xid(48)], GOLDEN, set()),
        ([xid(48)], [xid(119)], GOLDEN, {"gpu.kernel_errors"}),
        ([narrow(8)], [narrow(8)], GOLDEN, set()),
        ([narrow(8)], [narrow(1)], GOLDEN, {"pcie.link"}),
        ([], [lose], GOLDEN, {"gpu.count"}),
        ([], [lambda node: node.remove("/sys/class/infiniband/mlx5_1")], GOLDEN, {"rdma.ports"}),
        ([], [], "golden: {driver: 595.91.07}", {"golden.current"}),
        ([], [], "golden: {driver: 595.91.07}\nrules: {golden.current: off}", {"golden.current"}),
        ([], [], "gpus: {ecc: disabled}", {"gpu.ecc"}),
        ([], [], "gpus: {count: 8}", set()),
        ([], [lose], "gpus: {count: 8}", {"gpu.count"}),
    ],
)
def test_the_gate(before, after, text, rules):
    strict = gate.strict(policy(text))

    def condition(faults):
        node = Nvidia()
        for fault in faults:
            fault(node)
        return gate.condition(audit.evaluate([node.snapshot()], [strict]).hosts[0], strict)

    old, new = condition(before), condition(after)
    assert {fault.rule for fault in gate.caused(old, new, "apply")} == rules
    assert gate.caused(old, old, "rollback") == ()


def test_a_rollback_must_bring_the_driver_back_and_an_operator_is_waited_for():
    old, new = Condition({"driver": "1"}), Condition({"driver": "2"})
    assert [str(fault) for fault in gate.caused(old, new, "rollback")] == ["its driver is 2, and was 1"]
    assert [gate.may_pass_soon([ECC], Condition(has_operator=flag)) for flag in (False, True)] == [False, True]
    hot = replace(ECC, rule="gpu.throttling")
    assert gate.under_load(old, Condition(faults=(ECC, hot))).faults == (hot,)


def test_what_a_node_says_stays_text_in_the_views():
    world = World(["install"])
    world.nodes = {"n\x1b[2J": world.nodes["gpu00000"]}
    world.plan = plan_for(world.nodes)
    machine = world.machine()
    machine.start(world.plan.settings)
    machine.run()
    views = [
        *rollout_plan.lines(world.plan, Screen()),
        *rollout_status.lines(status(machine.progress, False), "p", Screen()),
    ]
    assert "\x1b" not in "".join(views)
    assert "NO DRAIN" in "".join(views)
    assert "dpkg failed" in "".join(views)
    assert gate.condition(replace(audited(Nvidia()), inventory={"gpus": 7}), policy()).error


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A plan for a host whose connection fails without leaving this machine."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.yaml").write_text("power: {cap: 500}")
    (tmp_path / "p.yaml").write_text("extends: base.yaml")
    (tmp_path / "hosts.ini").write_text("n1 ansible_ssh_executable=/bin/false\n")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text("nvidia_repository_url: '{{ mirror }}'\nmirror: a\nuptime: 1\n")
    given = Inputs(policies=("p.yaml",), inventories=("hosts.ini",))
    texts = tuple(PolicyFile(*pair) for pair in audit.load_policy("p.yaml").texts)
    digests = inputs.digests(given, named_hosts(inputs.source_of(given)))
    plan = replace(plan_for(["n1"]), inputs=given, digests=digests, policies=(PlannedPolicy("p", "none", texts),))
    (tmp_path / "plan.json").write_text(files.plan_text(plan))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("base.yaml", "500", "400", "base.yaml has changed"),
        ("p.yaml", "extends", "extend", "the policy no longer loads"),
        ("hosts.ini", "n1", "n2 ansible_ssh_executable=/bin/false\nn1", "has gained n2"),
        ("group_vars/all.yml", "mirror: a", "mirror: b", "the inventory has changed"),
    ],
)
def test_apply_refuses_a_stale_plan(site, name, old, new, said):
    (site / name).write_text((site / name).read_text().replace(old, new))
    done = cli("rollout", "apply", site / "plan.json", "--yes", cwd="/")
    assert done.returncode == 2
    assert said in done.stderr
    assert (site / "plan.json.journal").read_text() == ""


def test_a_silent_host_halts_and_each_command_keeps_to_its_state(site):
    def rollout(*words):
        done = cli("rollout", *words, input="")
        return done.returncode, (done.stderr if done.returncode == 2 else done.stdout).replace("\n" + " " * 10, "")

    def refuses(*words, said):
        code, text = rollout(*words)
        assert code == 2, text
        assert said in text, text

    (site / "group_vars/all.yml").write_text("nvidia_repository_url: '{{ mirror }}'\nmirror: a\nuptime: 2\n")
    refuses("resume", "plan.json", said="has not been applied")
    refuses("apply", "plan.json", said="give --yes")
    refuses("apply", "p.yaml", said="is not a plan")
    refuses("apply", "plan.json", "--max-unavailable=0", said="--max-unavailable")
    assert rollout("status", "plan.json")[0] == 3
    code, text = rollout("apply", "plan.json", "--yes")
    assert code == 1
    assert text.split()[0] == "HALTED"
    assert "unchanged, and not drained" in text
    refuses("apply", "plan.json", "--yes", said="rollout resume")
    refuses("resume", "plan.json", "--skip=n7", said="n7")
    for output, said in (("plan.json", "has a journal"), ("p.yaml", "would be overwritten")):
        refuses("plan", "-p", "p.yaml", "-i", "hosts.ini", "-o", output, said=said)
    refuses("plan", "-p", "p.yaml", "-o", "other.json", said="-i or --hosts")
    assert rollout("resume", "plan.json", "--skip=n1")[0] == 3
    code, text = rollout("plan", "-p", "p.yaml", "-i", "hosts.ini", "-o", "other.json")
    assert code == 3
    assert "LEFT OUT   n1: the probe did not run" in text
    (site / "plan.json").write_text((site / "plan.json").read_text().replace('"soak": 0', '"soak": 1'))
    refuses("status", "plan.json", said="is not the plan that")


def test_the_controller_is_not_asked_to_reboot(site):
    plan = files.load_plan("plan.json").plan
    hosts = AnsibleNodes(plan, inputs.source_of(plan.inputs), inputs.policies_of(plan), ())
    assert "it runs this rollout" in hosts.reboot({"n1": this_boot()})["n1"].error


@pytest.mark.parametrize("signals", [1, 2])
def test_ctrl_c_waits_for_the_step_and_a_second_one_does_not(site, signals):
    (site / "ssh").write_text(
        f"#!/bin/sh\ntouch {site}/asked\nuntil [ -e {site}/answer ]; do sleep 0.1; done\nexit 255"
    )
    (site / "ssh").chmod(0o755)
    plan = files.load_plan("plan.json").plan
    extra = (f"ansible_ssh_executable={site}/ssh",)
    (site / "plan.json").write_text(files.plan_text(replace(plan, inputs=replace(plan.inputs, extra_vars=extra))))
    command = [sys.executable, "-m", "gpupolicy", "rollout", "apply", "plan.json", "--yes", "--format=json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as controller:
        while not (site / "asked").exists() and controller.poll() is None:
            time.sleep(0.05)
        controller.send_signal(signal.SIGINT)
        assert any("a second Ctrl-C" in line for line in controller.stderr)
        controller.send_signal(signal.SIGINT) if signals == 2 else (site / "answer").touch()
        found = json.loads(controller.stdout.read())
    (site / "answer").touch()
    ends = {1: ("paused", "failed"), 2: ("interrupted", "waiting")}
    assert controller.returncode == 3
    assert (found["state"], found["hosts"][0]["step"]) == ends[signals]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    world, path = World(["", "xid", ""], rollback_on_halt=True), str(tmp_path_factory.mktemp("rollout") / "plan.json")
    with open(path, "w") as file:
        file.write(files.plan_text(world.plan))
    journal = files.Journal(files.load_plan(path))
    world.write, machine = journal.write, world.machine()
    machine.start(world.plan.settings)
    machine.run()
    journal.close()
    with open(journal.path, "rb") as file:
        return files.load_plan(path), file.read()


@given(st.data())
def test_a_cut_journal_opens_and_a_damaged_one_opens_or_is_refused(stored, data):
    planned, whole = stored
    cut, lines = whole[: data.draw(st.integers(0, len(whole)))], whole.splitlines(True)
    line = json.loads(lines[number := data.draw(st.integers(0, len(lines) - 1))])
    odd = st.sampled_from([None, -1, 1e300, "", "done", "opened", "rollback", "gpu00002", [], [["x"]], {}])
    line[data.draw(st.sampled_from([*line, "waves", "host"]))] = data.draw(odd)
    lines[number] = json.dumps(line).encode() + b"\n"
    for text in (cut, b"".join(lines)):
        with open(files.journal_of(planned.path), "wb") as file:
            file.write(text)
        try:
            assert list(rollout_status.lines(status(*files.read_progress(planned)), "plan", Screen()))
        except InputError as error:
            assert text != cut
            assert os.path.basename(planned.path) in str(error)
