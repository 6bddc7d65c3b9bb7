"""Snapshots and reports that the tests of the formats and the comparisons share."""

from dataclasses import replace
from datetime import date
from functools import cache

import gpupolicy
from gpupolicy import Snapshot, Waiver
from gpupolicy.model.report import NotRead
from gpupolicy.report.results import FINDING_STATUSES
from gpupolicy.storage import snapshots as snapshot_files
from tests.support.cases.devices import cap_lost
from tests.support.helpers import TODAY, policy
from tests.support.nodes import Nvidia

POLICY = "name: capped\nmatrix: [{name: r580, driver: 580.*}]\npower:\n  cap: 500 W\n"
# Text that is markup, a formula or a control character in at least one format.
EVIL = (
    "=cmd|' /C calc'!A0;@SUM(1) </script><img src=x onerror=alert(1)> ]]> [a](https://e.example) **b** `c` @all #12 "
    '{0} $(id) " \\ [[ATTACHMENT|/etc/passwd]] \x1b[2J\x00\x9b\u202e\uffff\ud800\r\n# h\t caf\xe9'
)


def snapshot(name, change=None, **options):
    """Return the snapshot of an NVIDIA node, after `change` was made to the node."""
    node = Nvidia(**options)
    if change:
        change(node)
    return replace(node.snapshot(), host=name)


@cache
def healthy():
    """Return the snapshot of an NVIDIA node on which nothing is wrong."""
    return snapshot("node1")


def capture(host, origin, collected_at):
    """Return a snapshot as it is made from the saved output of nvidia-smi."""
    output = {"status": 0, "stdout": Nvidia().xml(), "stderr": ""}
    evidence = {"command": {"nvidia-smi -q -x": output}}
    return Snapshot(host, "capture", collected_at, evidence=evidence, path=host, origin=origin)


def saved(folder, **nodes):
    """Save each node or snapshot in the folder under its keyword, and return the folder."""
    snapshot_files.prepare(folder)
    for name, node in nodes.items():
        collected = node if isinstance(node, Snapshot) else node.snapshot()
        snapshot_files.save(replace(collected, host=name), folder)
    return folder


def with_hosts(report, *names):
    """Return the report with only these hosts."""
    return replace(report, hosts=tuple(host for host in report.hosts if host.host in names))


def with_failures_changed(host, **fields):
    """Return a host's report with these fields replaced in each of its failures."""
    results = []
    for result in host.results:
        if result.status == "fail":
            results.append(replace(result, **fields))
        else:
            results.append(result)
    return replace(host, results=tuple(results))


def with_since(report, **first_seen):
    """Return the report as if a history had first seen the findings of each host at the time under its keyword."""
    hosts = []
    for host in report.hosts:
        results = []
        for result in host.results:
            if result.status in FINDING_STATUSES:
                results.append(replace(result, since=first_seen.get(host.host)))
            else:
                results.append(result)
        hosts.append(replace(host, results=tuple(results)))
    return replace(report, hosts=tuple(hosts))


def unwrapped(report, format_name):
    """Return a rendered report with each run of white space as one space."""
    return " ".join(gpupolicy.render(report, format_name).split())


def narrow_uplink(node):
    node.train("0000:21:00.0", 32, 8)


def no_kernel_log(node):
    node.put({"/dev/kmsg": None})


def low_memory(node):
    node.put({"/proc/meminfo": "MemTotal: 1000000 kB\nMemAvailable: 1000 kB"})


def smi_fails(node):
    node.smi_says("", 9)


def unplugged(node):
    node.unplug(node.gpus[1])
    node.forget(node.gpus[1])


@cache
def mixed():
    """Return a report that has every status, and a host that was unreachable."""
    snapshots = [
        snapshot("ok1"),
        snapshot("hot1", cap_lost),
        snapshot("hot2", cap_lost),
        snapshot("narrow1", narrow_uplink),
        snapshot("blind1", no_kernel_log),
        snapshot("old1", low_memory),
        Snapshot("down1", error="unreachable: No route to host"),
    ]
    waivers = [Waiver("power.cap", ("hot2",), "ops", "A test.", "2027-01-31", file="waivers.yaml", line=2)]
    return gpupolicy.evaluate(snapshots, [policy(POLICY)], as_of=TODAY, waivers=waivers)


@cache
def hostile():
    """Return a report with EVIL in host names, a log line, an error and a waiver."""

    def change(node):
        node.log = ["NVRM: Xid (PCI:0000:13:00): 48, " + EVIL.replace("\ud800", "").replace("\r\n", "")]
        node.tag("product_name", "=1+1 <img src=x onerror=alert(1)>\x9b")

    snapshots = [snapshot(EVIL, change), snapshot(f"-{EVIL}", cap_lost), Snapshot("@down", error=EVIL)]
    waivers = [Waiver("power.cap", ("*",), EVIL, EVIL, "2027-01-31", ticket=EVIL, file=EVIL, line=2)]
    return gpupolicy.evaluate(snapshots, [policy(POLICY)], as_of=TODAY, waivers=waivers)


@cache
def replay():
    """Return a report of saved files of several kinds and ages, with 41 files not read."""
    snapshots = [
        capture("bug1", "nvidia-bug-report", "2025-03-01T12:00:00Z"),
        capture("smi1", None, None),
        replace(healthy(), path="node1.json.gz", collected_at="2025-03-20T00:00:00Z"),
        Snapshot("down1", error="unreachable"),
    ]
    report = gpupolicy.evaluate(snapshots, only=["gpu"], as_of=date(2025, 3, 27))
    not_read = [NotRead(f"saved/note{number:02}.txt", "is no evidence") for number in range(40)]
    not_read.append(NotRead("saved/loop", "is a link to itself"))
    return replace(report, not_read=tuple(not_read))
