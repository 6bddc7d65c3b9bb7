"""Rollouts on servers with a site's own Lustre client, units, hooks and benchmark.

systemd, apt, sshd and the reboots are real. The kernels and their modules are files, which the lab shows as loaded.
"""

import json

import pytest

from tests.support.helpers import validator
from tests.support.lab import standins
from tests.support.lab.server import DRIVER, KERNEL

NEW_KERNEL = "6.1.0-51-amd64"
OLD_BOOT = f"{KERNEL} {DRIVER}"
NEW_BOOT = f"{NEW_KERNEL} {DRIVER}"
# The lab covers /proc and /sys a moment after systemd starts, and makes /run/sshd last.
ONESHOT = """
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'until [ -d /run/sshd ]; do sleep 0.2; done; {}'
[Install]
WantedBy=multi-user.target
"""
HOOKS = """
rollout:
  hooks:
    before_change: &log
      - sh
      - -c
      - echo "$GPUPOLICY_HOOK $GPUPOLICY_PHASE $(cat /proc/sys/kernel/osrelease) $0" >>/hooks
      - "{host} {{ 7 * 7 }} $HOME"
    before_reboot: *log
    after_boot: {run: *log, timeout: 1m}
    notify: [sh, -c, 'cat >>events']
"""


def add_unit(server, name, command):
    server.write(f"/etc/systemd/system/{name}.service", ONESHOT.format(command))
    server.sh(f"systemctl enable --quiet --now {name}")


def add_lustre(server):
    """Install a client that was built for the running kernel only, and a unit that needs it."""
    server.sh(f"""
        echo 'deb [signed-by={standins.BASE}/key.asc] file://{standins.BASE}/deb/site /' >>/etc/apt/sources.list
        apt-get update -qq
        apt-get install -qq lustre-client-modules-{KERNEL}=2.15.6-1
        mkdir /sys/module/lustre
        cd /sys/module/lustre; echo live >initstate; echo OE >taint; echo 2.15.6 >version
    """)
    add_unit(server, "lnet", "test -d /sys/module/lustre")


@pytest.mark.long
def test_a_kernel_without_the_lustre_client_is_not_booted_even_if_a_hook_unloads_the_client(site):
    (server,) = site.start(count=1)
    add_lustre(server)
    unload = "rollout: {hooks: {before_reboot: [rm, -rf, /sys/module/lustre]}}"
    planned = site.plan("plan", f"golden: {{kernel: {NEW_KERNEL}}}\n{unload}")
    assert f"{NEW_KERNEL} would lack lustre, now from lustre-client-modules-{KERNEL}" in planned.words
    assert "before_reboot: rm -rf /sys/module/lustre (at most 5m)" in planned.words

    halted = site.rollout("apply", "plan", "--yes")
    assert halted.returncode == 1
    assert f"it was not rebooted: boot.modules: the next boot is {NEW_KERNEL}, which lacks lustre" in halted.words
    assert server.boots() == [OLD_BOOT]
    assert list(site.drained()) == [server.name]

    # Only a reboot brings back what the hook has unloaded.
    assert site.rollout("rollback", "plan", "--yes").returncode == 0
    assert server.boots() == [OLD_BOOT, OLD_BOOT]
    assert server.sh("systemctl is-active lnet") == "active\n"
    assert site.drained() == {}


@pytest.mark.long
def test_enforce_names_the_lacking_module_and_reboots_only_under_a_waiver(site):
    (server,) = site.start(count=1)
    add_lustre(server)
    (site.folder / "kernel.yaml").write_text(f"golden: {{kernel: {NEW_KERNEL}}}")
    checked = json.loads(site.enforce("kernel", "--check", "--format=json").stdout)
    validator("changes").validate(checked)
    assert checked["hosts"][0]["lacking_modules"] == [
        {"kernel": NEW_KERNEL, "names": ["lustre"], "package": f"lustre-client-modules-{KERNEL}", "is_certain": True}
    ]
    held = site.enforce("kernel", "--reboot", "--yes")
    assert held.returncode != 0
    assert "it was not rebooted: boot.modules" in held.stderr
    assert server.boots() == [OLD_BOOT]

    waiver = {"rule": "boot.modules", "hosts": "*", "reason": "no Lustre here", "owner": "hpc", "expires": "2099-01-01"}
    (site.folder / "waivers.yaml").write_text(json.dumps({"waivers": [waiver]}))
    site.enforce("kernel", "--reboot", "--yes", "--waivers=waivers.yaml")
    assert server.boots() == [OLD_BOOT, NEW_BOOT]


@pytest.mark.long
def test_with_the_clients_package_it_finishes_and_runs_each_hook_once(site):
    servers = site.start(count=2)
    for server in servers:
        add_lustre(server)
        # A job, a login and a timer's service, none of which is there after a reboot.
        server.write("/etc/systemd/system/report.service", "[Service]\nExecStart=/bin/false")
        server.write("/etc/systemd/system/report.timer", "[Timer]\nOnBootSec=1\n[Install]\nWantedBy=timers.target")
        server.sh("systemd-run --quiet sleep 1d; systemctl start user@0 || true; systemctl enable --quiet report.timer")
    golden = f'golden: {{kernel: {NEW_KERNEL}, packages: {{"lustre-client-modules-{{kernel}}": 2.15.6}}}}'
    assert "would lack" not in site.plan("plan", golden + HOOKS).words

    assert site.rollout("apply", "plan", "--yes").returncode == 0
    assert site.steps("plan") == ["done", "done"]
    for server in servers:
        assert server.boots() == [OLD_BOOT, NEW_BOOT]
        assert server.sh("systemctl is-active lnet report || true").split() == ["active", "failed"]
        word = f"{server.name} {{{{ 7 * 7 }}}} $HOME"
        assert server.sh("cat /hooks").splitlines() == [
            f"before_change apply {KERNEL} {word}",
            f"before_reboot apply {KERNEL} {word}",
            f"after_boot apply {NEW_KERNEL} {word}",
        ]
    events = [json.loads(line) for line in (site.folder / "events").read_text().splitlines()]
    assert [event["event"] for event in events] == ["started", "done", "opened", "done", "finished"]
    for event in events:
        validator("event").validate(event)


@pytest.mark.long
def test_a_unit_that_fails_only_after_the_reboot_halts_at_the_canary_and_the_rollback_brings_it_back(site):
    canary, other = servers = site.start(count=2)
    for server in servers:
        add_unit(server, "licence", f"grep -q {KERNEL} /proc/sys/kernel/osrelease")
    state = other.state()
    site.plan("plan", f"golden: {{kernel: {NEW_KERNEL}}}")

    halted = site.rollout("apply", "plan", "--yes")
    assert halted.returncode == 1
    assert site.steps("plan") == ["failed", "waiting"]
    assert "the unit licence.service has failed" in site.drained()[canary.name]
    assert "--ignore units=licence.service" in halted.words

    (site.folder / "plan.journal").unlink()  # the host's own record has what the gate needs
    assert site.rollout("rollback", "plan", "--yes").returncode == 0
    assert site.steps("plan") == ["done", "untouched"]
    assert canary.boots() == [OLD_BOOT, NEW_BOOT, OLD_BOOT]
    assert canary.sh("systemctl is-active licence") == "active\n"
    assert site.drained() == {}
    assert other.state() == state


@pytest.mark.long
def test_a_slower_canary_halts_and_a_journal_that_was_cut_hides_no_change(site):
    (server,) = site.start(count=1)
    # The benchmark's speed follows the power limit, which is 700 W.
    benchmark = """
smoke:
  - id: speed
    run: [sh, -c, 'echo busbw $(nvidia-smi --query-gpu=power.limit | head -1)']
    metric: {pattern: 'busbw (\\S+)', min: 400, max_drop: 5%}
"""
    site.plan("slow", f"power: {{cap: 595}}{benchmark}")
    halted = site.rollout("apply", "slow", "--yes")
    assert halted.returncode == 1
    assert "its metric fell from 700 to 595, by 15.0%; max_drop is 5%" in halted.words
    assert site.rollout("rollback", "slow", "--yes").returncode == 0

    site.plan("good", f"power: {{cap: 693}}{benchmark}")
    done = site.rollout("apply", "good", "--yes")
    assert done.returncode == 0
    assert f"{server.name}: 700 -> 693 (-1.0%)" in done.words

    journal = site.folder / "good.journal"
    first_lines = "".join(journal.read_text().splitlines(keepends=True)[:3])
    journal.write_text(first_lines)
    resumed = site.rollout("resume", "good")
    assert resumed.returncode == 1
    assert f"{server.name}: its own record shows that this rollout has changed it" in resumed.words

    journal.write_text(first_lines)
    assert server.limits() == ["693.00", "693.00"]
    back = site.rollout("rollback", "good", "--yes")
    assert back.returncode == 0
    assert f"RESTORED {server.name}" in back.words
    assert server.limits() == ["700.00", "700.00"]
    assert site.drained() == {}

    journal.unlink()
    assert "no host has its change" in site.rollout("rollback", "good", "--yes").stderr
