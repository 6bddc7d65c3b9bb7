"""What an earlier release left on a node, in a cluster or in a site's repository is still understood.

tests/system/test_restore.py really restores a host from the first release's rollback record.
"""

import json
import os
import shlex
import shutil

import msgspec
import pytest
import yaml

from gpupolicy.cli import slurm
from gpupolicy.model.rollout import Entry
from gpupolicy.nodecheck.hold_limit import LimitReached
from gpupolicy.nodecheck.kubernetes import claims
from gpupolicy.nodecheck.kubernetes.settings import Settings
from gpupolicy.nodecheck.slurm import reasons, state
from gpupolicy.rollout import files
from gpupolicy.rollout.ports import RecordedChange
from gpupolicy.rollout.remote import packages, record
from gpupolicy.rollout.status import status
from gpupolicy.scenario import __main__ as scenario_steps
from gpupolicy.scenario import settings
from gpupolicy.sweep.remote import limits
from tests.support.helpers import invoke, validator
from tests.support.stored import STORED, lost, read_json, short_name, stored_files

SCENARIO = STORED / "1-scenario/molecule/default"
SLURM_CHECK = STORED / "1-slurm-check"
each_journal = pytest.mark.parametrize("path", stored_files("*/plan.json.journal"), ids=short_name)


def as_json(value):
    return json.loads(msgspec.json.encode(value))


@each_journal
def test_each_entry_of_a_journal_opens_whole(path):
    header, *entries = [json.loads(line) for line in path.read_text().splitlines()]
    assert lost(entries, as_json(msgspec.convert(entries, list[Entry]))) == []
    schema = validator("journal", closed=False)
    assert [line for line in [header, *entries] if not schema.is_valid(line)] == []


@each_journal
def test_a_journal_that_ends_at_any_entry_has_a_status(path, tmp_path):
    planned = files.load_plan(shutil.copy(path.with_name("plan.json"), tmp_path))
    lines = path.read_text().splitlines(keepends=True)
    states = []
    for count in range(1, len(lines) + 1):
        (tmp_path / path.name).write_text("".join(lines[:count]))
        states.append(status(*files.read_progress(planned)).state)
    assert states[:2] == ["planned", "interrupted"]
    assert states[-1] == read_json(path.with_name("status.json"))["state"]


def test_the_events_of_a_notify_hook_fit_the_published_schema():
    events = [json.loads(line) for line in (STORED / "1-rollout-site-stack/events.jsonl").read_text().splitlines()]
    assert [event["event"] for event in events] == ["started", "done", "finished"]
    for event in events:
        validator("event", closed=False).validate(event)


@pytest.mark.parametrize("path", stored_files("*/record.json.gz"), ids=short_name)
def test_a_rollback_record_tells_the_controller_of_its_change(path, tmp_path, monkeypatch):
    stored = read_json(path)
    (tmp_path / "0123abcd.json").write_text(json.dumps(stored))
    monkeypatch.setattr(record, "FOLDER", str(tmp_path))
    answer = msgspec.convert(record.recorded_change({"plan": "0123abcd"}), RecordedChange)
    assert answer.is_changed
    assert lost(stored.get("survey"), as_json(answer.survey)) == []


NEW_KERNEL = {"linux-image-6.1.0-51-amd64", "linux-headers-6.1.0-51-amd64"}
OLD_DRIVER = ("libnvidia-compute-580", "nvidia-dkms-580-open", "nvidia-kernel-common-580", "nvidia-persistenced")


@pytest.mark.parametrize(
    ("folder", "wanted", "added"),
    [
        (
            "1-rollout-halted",
            dict.fromkeys(OLD_DRIVER, "580.95.05-1"),
            {*NEW_KERNEL, "libnvidia-compute", "nvidia-dkms-open", "nvidia-kernel-common"},
        ),
        ("1-rollout-site-stack", {}, {*NEW_KERNEL, "lustre-client-modules-6.1.0-51-amd64"}),
    ],
)
def test_a_rollback_record_gives_the_way_back_for_its_packages(folder, wanted, added, monkeypatch):
    stored = read_json(STORED / folder / "record.json.gz")
    monkeypatch.setattr(packages, "installed", lambda: stored["after"]["packages"])
    rollback = packages.PackageRollback("apt", stored["before"]["packages"]["apt"], stored["moved"], None)
    assert rollback.wanted == wanted
    assert rollback.added.keys() == added


def test_the_limits_in_a_sweeps_record_are_set_back(tmp_path, monkeypatch):
    watts = {"0000:19:00.0": 300.0, "0000:3b:00.0": 300.0}

    def devices(ignored):
        return [limits.power_cap.Device(address, "10de:2330", now, 700, 200, 700) for address, now in watts.items()]

    monkeypatch.setattr(limits, "RECORD", shutil.copy(STORED / "1-sweep-files/old-limits.json", tmp_path))
    monkeypatch.setattr(limits.power_cap, "devices", devices)
    monkeypatch.setattr(limits.power_cap, "set_limit", lambda device, limit: watts.update({device.address: limit}))
    assert limits.recorded()["sweep"] == "5eed0001"
    limits.restore()
    assert watts == {"0000:19:00.0": 700, "0000:3b:00.0": 612.5}
    assert limits.recorded() == {}


def test_the_slurm_check_knows_that_its_host_was_in_service(monkeypatch):
    monkeypatch.setattr(state, "STATE_FILE", str(SLURM_CHECK / "slurm-check.json"))
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Linux", "gpu01.example.com", "", "", "")))
    assert state.read() == "in_service"


def test_the_slurm_check_knows_its_own_drains():
    """Otherwise it would take them for an administrator's, and never resume the nodes."""
    nodes = [{"State": "IDLE+DRAIN", "Reason": text} for text in (SLURM_CHECK / "reasons.txt").read_text().splitlines()]
    assert [reasons.our_drain(node).kind for node in nodes] == ["new", "held", "pending"]


def test_the_slurm_check_takes_the_options_of_an_installed_program_and_its_unit():
    program = (SLURM_CHECK / "gpupolicy-health").read_text()
    options = program.partition("-m gpupolicy slurm check ")[2].partition('"$@"')[0].replace("\\\n", "")
    unit = (SLURM_CHECK / "gpupolicy-slurm-boot.service").read_text()
    at_boot = unit.partition("/gpupolicy-health ")[2].partition("\n")[0]
    given = slurm.check.make_context("check", shlex.split(f"{options} {at_boot}")).params
    assert (given["for_slurmd"], given["boot"], given["node"], given["timeout"]) == (True, True, "gpu01", 20)
    assert (given["names"], given["waivers"]) == (("/etc/gpupolicy/node.yaml",), ("/etc/gpupolicy/waivers.yaml",))
    assert f">{state.STATE_FILE}" in program


class _ClusterWithAClaim:
    """An API server that has the stored ConfigMap, and the node that it names at the claimed version."""

    def get(self, path):
        return {"metadata": {"resourceVersion": "100"}, **read_json(STORED / "1-kubernetes-claims/claims.json")}

    def each(self, path, selector):
        return [{"metadata": {"name": "gpu01", "resourceVersion": "8812"}}]


def test_a_stored_claim_keeps_its_place_in_the_limit():
    other = {"metadata": {"name": "gpu02", "resourceVersion": "1"}}
    chosen = Settings(interval_s=60, max_held="1")
    assert claims.claim(_ClusterWithAClaim(), other, "gpupolicy", chosen) == LimitReached(1, 1)


def test_the_settings_of_a_committed_scenario_open_whole():
    stored = yaml.safe_load((SCENARIO / settings.FILE_NAME).read_text())
    assert lost(stored, as_json(settings.load(SCENARIO))) == []


def test_each_command_of_a_committed_scenario_still_works(tmp_path, monkeypatch):
    """The container is left out. tests/system/test_site_scenario.py has it."""
    steps = []
    monkeypatch.setattr(scenario_steps.Container, "create", lambda container, chosen: steps.append(chosen.image))
    monkeypatch.setattr(scenario_steps.Container, "destroy", lambda container: steps.append("destroyed"))
    monkeypatch.setenv("MOLECULE_SCENARIO_DIRECTORY", str(SCENARIO))
    monkeypatch.setenv("MOLECULE_EPHEMERAL_DIRECTORY", str(tmp_path))
    for playbook in ("create.yml", "converge.yml", "destroy.yml"):
        text = (SCENARIO / playbook).read_text().replace("{{ policy }}", "policy.yaml")
        play = yaml.safe_load(text.replace("{{ molecule_ephemeral_directory }}", str(tmp_path)))[0]
        commands = [task["ansible.builtin.command"] for task in play["tasks"] if "ansible.builtin.command" in task]
        for command in commands:
            _, _, module, *words = command["argv"]
            if module == "gpupolicy.scenario":
                assert scenario_steps.main(words) == 0
            else:
                assert invoke(*words, cwd=STORED / "1-scenario").returncode == 0
    assert steps == ["ubuntu:24.04", "destroyed"]
    assert yaml.safe_load((tmp_path / "policy.yml").read_text())["gpupolicy_nvidia_version"] == "580.178.04"
    connection = yaml.safe_load((SCENARIO / "molecule.yml").read_text())["driver"]["options"]
    plugin = connection["ansible_connection_options"]["ansible_connection"]
    assert (tmp_path / f"connection_plugins/{plugin}.py").is_file()
