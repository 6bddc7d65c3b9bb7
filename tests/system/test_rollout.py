"""Rollouts over four containers with real systemd, apt, sshd and reboots. Their GPUs and kernels are files."""

import subprocess
import sys
import time

import pytest

from tests.support.lab.server import DRIVER, KERNEL


@pytest.mark.long
def test_a_canary_that_never_comes_back_halts_and_the_rollout_outlives_its_controllers(site):
    canary, *others = servers = site.start()
    canary.sh("echo 580.178.04 hangs >/etc/lab-faults")
    states = [one.state() for one in others]
    planned = site.plan("good", "golden: {driver: 580.178.04}")
    assert planned.returncode == 0
    assert f"nvidia-dkms-580-open {DRIVER}-1 -> 580.178.04-1" in planned.stdout
    assert "so can the old" in planned.stdout

    def kill_at(step, verb="resume", once=lambda: True):
        journal = site.folder / "good.journal"
        command = [sys.executable, "-m", "gpupolicy", "rollout", verb, site.folder / "good", "--yes"]
        with subprocess.Popen([*command, "--reboot-timeout=5m"]) as controller:
            while not (journal.exists() and f'"what": "{step}"' in journal.read_text() and once()):
                assert controller.poll() is None
                time.sleep(0.005)
            if step == "changing":
                while not site.playbooks("--diff"):
                    time.sleep(0.1)
                second = site.rollout("apply", "good", "--yes")
                assert second.returncode == 2
                assert "another gpupolicy is at work" in second.stderr
            controller.kill()

    kill_at("draining", "apply")
    kill_at("changing")
    kill_at("rebooting")
    kill_at("rebooting", once=lambda: canary.restarts)
    assert site.rollout("status", "good").stdout.split()[0] == "INTERRUPTED"
    assert site.playbooks("--diff") == []
    halted = site.rollout("resume", "good", "--reboot-timeout=1s")
    assert halted.returncode == 1
    assert site.steps("good") == ["failed", "waiting", "waiting", "waiting"]
    assert "did not come back" in site.drained()[canary.name]
    assert [one.state() for one in others] == states

    canary.sh(": >/etc/lab-faults")
    canary.boot()
    kill_at("starting")
    kill_at("releasing")
    done = site.rollout("resume", "good")
    assert done.returncode == 0
    assert site.steps("good") == ["done"] * 4
    assert site.drained() == {}
    assert f"{DRIVER} -> 580.178.04" in done.stdout
    assert [one.boots() for one in servers] == [[f"{KERNEL} {DRIVER}", f"{KERNEL} 580.178.04"]] * 4
    assert site.rollout("apply", "good", "--yes").stdout == done.stdout


def test_a_bad_version_stops_at_the_canary_and_is_rolled_back(site):
    canary, *others = servers = site.start("595.91.07 loses a GPU")
    canary.sh("nvidia-smi -i 0000:19:00.0 -pl 600")
    states = [one.state() for one in servers]
    packages = canary.packages()
    arguments = canary.sh("cat /proc/cmdline")
    policy = (
        "golden: {driver: 595.91.07, kernel: 6.1.0-51-amd64}\nkernel: {args: {require: [nosmt]}}\npower: {cap: 500}"
    )
    planned = site.plan("bad", policy)
    assert planned.returncode == 0
    assert canary.state() == states[0]
    assert "remove       libnvidia-compute-580" in planned.stdout

    halted = site.rollout("apply", "bad", "--yes")
    assert halted.returncode == 1
    assert site.steps("bad") == ["failed", "waiting", "waiting", "waiting"]
    assert list(site.drained()) == [canary.name]
    assert "failed: gpu." in site.drained()[canary.name]
    assert "nosmt" in canary.sh("cat /proc/cmdline")
    assert canary.limits() == ["500.00"]

    (site.folder / "bad.yaml").unlink()
    back = site.rollout("rollback", "bad", "--yes")
    assert back.returncode == 0
    assert site.steps("bad") == ["done", *["untouched"] * 3]
    assert site.drained() == {}
    assert canary.boots() == [f"{KERNEL} {DRIVER}", "6.1.0-51-amd64 595.91.07", f"{KERNEL} {DRIVER}"]
    assert canary.packages() == packages
    assert canary.sh("cat /proc/cmdline") == arguments
    assert canary.limits() == ["600.00", "700.00"]
    assert canary.sh("find /etc /usr/local -name '*gpupolicy*'") == ""
    assert "not undone   the persistence mode" in back.stdout
    assert "ECC" not in back.stdout
    assert [one.state() for one in others] == states[1:]
    assert [len(one.boots()) for one in others] == [1, 1, 1]
