"""Live sweeps of a simulated node: what they measure, and what they refuse."""

import json
import os
import pty
import subprocess

import pytest

from tests.support.helpers import cli, require, validator
from tests.support.nodes.capped import OLD_LIMITS, CappedNode, finished, wait_until
from tests.support.nodes.capped_workload import seconds_at
from tests.support.servers import SLURM, inside
from tests.support.servers.sshd import Hosts

QUICKLY = ("--caps", "400,700", "--repeats", "1", "--yes", "--format", "json")


@pytest.fixture
def bare_node():
    node = CappedNode()
    yield node
    node.close()


@pytest.fixture
def node(bare_node):
    bare_node.add_nvidia()
    return bare_node


def errors_of(run):
    return [one["error"] for one in json.loads(run.stdout)["runs"]]


def test_a_sweep_finds_the_known_best_cap(node):
    """Below 400 W the workload takes four times as long. Above, the energy grows with the cap."""
    options = ("--caps", "250,400 W,550,100%", "--repeats", "2", "--max-slowdown", "100%", "--format", "json")
    run = node.sweep(*options, "--yes", "--", node.workload)
    assert run.returncode == 0, run.stderr
    report = json.loads(run.stdout)
    validator("sweep").validate(report)
    assert report["best"]["cap_w"] == 400

    order = [one["cap_w"] for one in report["runs"]]
    assert sorted(order) == [250, 250, 400, 400, 550, 550, 700, 700]
    assert [step for step in node.steps() if step.startswith("work")] == [f"work {cap:g}" for cap in [700, *order]]
    for one in report["runs"]:
        assert one["seconds"] >= seconds_at(one["cap_w"])
        assert one["energy_j"] == pytest.approx(one["seconds"] * one["mean_w"], rel=0.01)
        assert one["energy_j"] >= 0.8 * 2 * one["cap_w"] * seconds_at(one["cap_w"])
        assert one["mean_w"] <= 2 * one["cap_w"] * 1.02
    assert "2 x H100 SXM5 80GB at 612.5 W and 650 W" in run.stderr
    assert "700 W is above the present limit. The node may draw 137.5 W more" in run.stderr
    node.wait_until_clean()


@pytest.mark.parametrize("driver", ["amdgpu", "i915"])
def test_amd_and_intel_gpus_are_swept_through_hwmon(bare_node, driver):
    if driver == "amdgpu":
        limits = {"power1_cap": 650_000_000, "power1_cap_default": 750_000_000, "power1_cap_max": 750_000_000}
        sensors = bare_node.add_hwmon("0x1002", "0x74a1", name=driver, power1_average=50_000_000, **limits)
    else:
        limits = {"power1_max": 612_625_000, "power1_rated_max": 700_000_000}
        sensors = bare_node.add_hwmon("0x8086", "0x0bd5", name=driver, energy1_input=10**9, **limits)
    run = bare_node.sweep(*QUICKLY, "--max-slowdown", "200%", "--", bare_node.workload)
    assert run.returncode == 0, run.stderr
    low, high = sorted(json.loads(run.stdout)["runs"], key=lambda one: one["cap_w"])
    assert 100 < low["mean_w"] < 450 and high["energy_j"] > 250
    limit_file, old_value = next(iter(limits.items()))
    assert int((sensors / limit_file).read_text()) == old_value


@pytest.mark.parametrize("transport", ["ssh", "ansible"])
def test_a_remote_node_with_python_3_6_runs_the_command_as_the_user_of_the_connection(node, transport):
    hosts = Hosts()
    python = node.python(require("python3.6"))
    sudoers = "audit ALL=(ALL) NOPASSWD: ALL"
    hosts.add("gpu1", enter=" ".join(node.enter), sudoers=sudoers, user="audit", python_interpreter=python)
    source = ("-i", hosts.inventory(), "--transport", transport, "--become")
    words = ["{{ 7 * 7 }}", "$HOME", "it's; two"]
    script = f'echo "$(id -un) $PWD $GPUPOLICY_CAP_W $*" >> {node.folder}/seen; sleep 0.3'
    run = cli("sweep", *source, *QUICKLY, "--", "sh", "-c", script, "sh", *words, timeout=200)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["host"] == "gpu1"
    seen = (node.folder / "seen").read_text().splitlines()
    assert sorted(seen) == [f"audit / {cap} {' '.join(words)}" for cap in (400, 700, 700)]
    node.wait_until_clean()


def test_on_this_machine_the_command_has_the_callers_name_folder_and_variables(node):
    node.environment |= {"SUDO_USER": "nobody", "DATASET": "/data/a b"}
    run = node.sweep(*QUICKLY, "--", "sh", "-c", 'echo "$(id -un) $(id -G) $USER $(pwd) $DATASET" > seen; sleep 0.2')
    assert run.returncode == 0, run.stderr
    assert (node.folder / "seen").read_text() == f"nobody 65534 nobody {node.folder} /data/a b\n"


def test_another_user_does_not_get_the_callers_variables(node):
    node.environment["HF_TOKEN"] = "swordfish-1"
    node.sweep(*QUICKLY, "--user", "nobody", "--", "sh", "-c", 'echo "$(id -un) [$HF_TOKEN]" > seen; exit 1')
    assert (node.folder / "seen").read_text() == "nobody []\n"


@pytest.mark.parametrize(("answer", "exit_code"), [("y", 0), ("n", 130)])
def test_it_asks_before_it_changes_a_limit(node, answer, exit_code):
    keyboard, terminal = pty.openpty()
    process = node.start_sweep("--caps", "400,600", "--repeats", "1", "--", "sleep", "0.2", stdin=terminal)
    shown = ""
    while not shown.endswith("Change the power limits of localhost? [y/N]:"):
        character = process.stderr.read(1)
        assert character, shown
        shown += character
    assert node.steps() == []
    assert "Command:  sleep 0.2\n" in shown and "warning" not in shown
    os.write(keyboard, f"{answer}\n".encode())
    assert finished(process).returncode == exit_code
    assert bool(node.steps()) == (answer == "y")
    os.close(keyboard)
    os.close(terminal)


def test_without_a_terminal_it_needs_yes(node):
    run = node.sweep("--caps", "400,600", "--", node.workload)
    assert (run.returncode, node.steps()) == (2, [])
    assert "give --yes" in run.stderr


def test_a_cap_that_one_device_refuses_changes_no_device(bare_node):
    bare_node.add_nvidia(**{"power.min_limit": "450.00"})
    run = bare_node.sweep("--caps", "700,400,800", "--yes", "--", bare_node.workload)
    assert (run.returncode, bare_node.steps()) == (2, [])
    assert "400 W is outside the range of 0000:3b:00.0, 450 to 700 W" in run.stderr
    assert "800 W is outside the range of 0000:19:00.0, 200 to 700 W" in run.stderr


def test_an_ignored_device_is_left_alone(node):
    policy = node.put("policy.yaml", "version: 1\ngpus: {ignore: ['0000:3b:00.0']}\n")
    run = node.sweep(*QUICKLY, "-p", policy, "--", "sleep", "0.3")
    assert [one["mean_w"] for one in json.loads(run.stdout)["runs"]] == pytest.approx([50, 50], rel=0.05)
    assert "set 612.5" not in node.steps() and node.steps().count("set 650") == 3


def hold_a_device(node, name):
    program = node.folder / "programs" / name
    program.parent.mkdir(exist_ok=True)
    program.symlink_to(require("sleep"))
    node.start("sh", "-c", f"exec {program} 600 < /dev/nvidia0", stderr=subprocess.DEVNULL)
    wait_until(lambda: len(node.processes(f"{program} 600 ")) > len(node.processes("sh -c exec")), "the job")


def test_a_node_with_a_job_is_refused_but_one_that_is_only_watched_is_not(node):
    for name in ("nvidia-persistenced", "nvtop", "slurmstepd", "the-sites-own-monitor"):
        hold_a_device(node, name)
    options = (*QUICKLY, "--ignore-process", "the-sites-own-monitor", "--ignore-process", "tr")
    assert node.sweep(*options, "--", "sleep", "0.2").returncode == 0
    steps = node.steps()
    hold_a_device(node, "train")
    run = node.sweep(*options, "--", node.workload)
    assert (run.returncode, node.steps()) == (2, steps)
    assert "localhost: it is not idle: train (" in run.stderr


def test_a_slurm_job_counts_before_it_opens_a_device_unless_the_sweep_is_in_it(tmp_path):
    script = """
    mount -t tmpfs tmpfs /sys/bus
    srun -w n1 gpupolicy sweep --caps 400,700 --yes -- true 2> own.txt || true
    sbatch -w n1 --parsable --wrap 'touch started; sleep 300' > job.txt
    until [ -e started ]; do sleep 0.1; done
    gpupolicy sweep --caps 400,700 --yes -- true 2> other.txt || true
    """
    inside("slurm.sh", script, tmp_path, SLURM)
    assert "no accelerator has a power limit" in (tmp_path / "own.txt").read_text()
    assert f"it is not idle: Slurm job {(tmp_path / 'job.txt').read_text()}" in (tmp_path / "other.txt").read_text()


def test_a_job_that_arrives_ends_the_sweep_and_spoils_no_figure(node):
    node.pause_at(8)
    process = node.start_sweep(*QUICKLY, "--", node.workload)
    node.wait_for_pause()
    hold_a_device(node, "train")
    node.go_on()
    run = finished(process)
    assert run.returncode == 3
    assert "another job arrived: train (" in json.loads(run.stdout)["stopped"]
    assert errors_of(run) == ["not run", "not run"]
    assert node.limits() == OLD_LIMITS and node.processes("train 600")


def test_a_second_sweep_is_refused_and_disturbs_nothing(node):
    node.pause_at(3)
    first = node.start_sweep(*QUICKLY, "--", node.workload)
    node.wait_for_pause()
    second = node.sweep(*QUICKLY, "--", node.workload)
    assert second.returncode == 2 and "a sweep is running on it" in second.stderr
    assert node.limits() == [700, 700]
    node.go_on()
    assert finished(first).returncode == 0


@pytest.mark.parametrize(
    ("at_400", "error"),
    [
        ("echo out of memory; exit 7", "the command ended with exit status 7"),
        ("kill -9 $$", "the command was ended by signal 9"),
        ("sleep 987", "the command did not end within 3s"),
        ("nvidia-smi -i 0000:19:00.0 -pl 500", "a limit was changed during the run: 0000:19:00.0 has 500 W"),
    ],
)
def test_a_failed_run_is_not_chosen_and_the_sweep_goes_on(node, at_400, error):
    script = f'[ "$GPUPOLICY_CAP_W" != 400 ] || {{ {at_400}; }}; sleep 0.2'
    run = node.sweep(*QUICKLY, "--run-timeout", "3s", "--", "sh", "-c", script)
    report = json.loads(run.stdout)
    assert (run.returncode, report["best"]["cap_w"], report["stopped"]) == (3, 700, None)
    (failed,) = [one for one in report["runs"] if one["cap_w"] == 400]
    assert failed["error"].startswith(error) and failed["energy_j"] is None
    assert ("  | out of memory" in run.stderr) == ("memory" in at_400)
    node.wait_until_clean()


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("false", "the warm-up failed: the command ended with exit status 1"),
        ("./nothing", "root cannot run ./nothing: No such file or directory. It must be on the node"),
        ("nothing", "It is not on the sweep's PATH"),
        ("train --password hunter22", "No shell reads the command"),
        ("HF_TOKEN=hunter22", "No shell reads the command"),
    ],
)
def test_a_command_that_cannot_run_stops_the_sweep_at_the_warm_up(node, command, why):
    run = node.sweep(*QUICKLY, "--", command)
    assert run.returncode == 3 and why in json.loads(run.stdout)["stopped"]
    assert "hunter22" not in run.stdout + run.stderr
    assert node.steps() == ["set 700", "set 700", "set 650", "set 612.5"]


def test_secrets_of_the_command_are_not_shown(node):
    node.environment["HF_TOKEN"] = "swordfish-1"
    run = node.sweep(*QUICKLY, "--", "sh", "-c", 'echo "it is $HF_TOKEN"; exit 1', "--password", "hunter22")
    assert "| it is REDACTED" in run.stderr
    assert "swordfish" not in run.stdout + run.stderr and "hunter22" not in run.stdout + run.stderr


def test_a_device_that_ignores_the_cap_is_not_measured(bare_node):
    bare_node.add_nvidia(deaf=True)
    run = bare_node.sweep(*QUICKLY, "--", bare_node.workload)
    assert run.returncode == 3
    assert "0000:3b:00.0 has 612.5 W, and should have 700 W" in json.loads(run.stdout)["stopped"]
    assert "work 700" not in bare_node.steps()
    bare_node.wait_until_clean()


def test_a_command_that_uses_no_device_gives_no_cap(node):
    node.set_load(0)
    run = node.sweep(*QUICKLY, "--", "sleep", "0.3")
    assert (run.returncode, json.loads(run.stdout)["best"]) == (3, None)
    assert "the warm-up failed: the command gave no work to any device" in run.stdout


def test_a_device_that_got_no_work_is_named(node):
    node.set_load(0)
    run = node.sweep(*QUICKLY, "--", node.workload, "00000000:3B:00.0")
    assert "The command gave no work to 0000:3b:00.0." in " ".join(json.loads(run.stdout)["notes"])
