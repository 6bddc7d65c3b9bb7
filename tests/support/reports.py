"""Reports that the tests of the formats share."""

from dataclasses import replace
from functools import cache

import gpupolicy
from gpupolicy import Snapshot, Waiver
from tests.support.cases.devices import cap_lost
from tests.support.helpers import TODAY, policy
from tests.support.nodes import Nvidia

POLICY = "name: capped\nmatrix: [{name: r580, driver: 580.*}]\npower:\n  cap: 500 W\n"
EVIL = (
    "=cmd|' /C calc'!A0;@SUM(1) </script><img src=x onerror=alert(1)> ]]> [a](https://e.example) **b** `c` @all #12 "
    '{0} $(id) " \\ [[ATTACHMENT|/etc/passwd]] \x1b[2J\x00\x9b\u202e\uffff\ud800\r\n# h\t caf\xe9'
)


def snapshot(name, change=lambda node: None, **options):
    node = Nvidia(**options)
    change(node)
    return replace(node.snapshot(), host=name)


def narrow_uplink(node):
    node.train("0000:21:00.0", 32, 8)


@cache
def mixed():
    """Every status, and a host that gave nothing."""
    snapshots = [
        snapshot("ok1"),
        snapshot("hot1", cap_lost),
        snapshot("hot2", cap_lost),
        snapshot("narrow1", narrow_uplink),
        snapshot("blind1", lambda node: node.put({"/dev/kmsg": None})),
        snapshot("old1", lambda node: node.put({"/proc/meminfo": "MemTotal: 1000000 kB\nMemAvailable: 1000 kB"})),
        Snapshot("down1", error="unreachable: No route to host"),
    ]
    waivers = [Waiver("power.cap", ("hot2",), "ops", "A test.", "2027-01-31", file="waivers.yaml", line=2)]
    return gpupolicy.evaluate(snapshots, [policy(POLICY)], as_of=TODAY, waivers=waivers)


@cache
def hostile():
    """With the same text as a host's name, a model, a log line, an error and a waiver's reason."""

    def change(node):
        node.log = ["NVRM: Xid (PCI:0000:13:00): 48, " + EVIL.replace("\ud800", "").replace("\r\n", "")]
        node.tag("product_name", "=1+1 <img src=x onerror=alert(1)>\x9b")

    snapshots = [snapshot(EVIL, change), snapshot(f"-{EVIL}", cap_lost), Snapshot("@down", error=EVIL)]
    waivers = [Waiver("power.cap", ("*",), EVIL, EVIL, "2027-01-31", ticket=EVIL, file=EVIL, line=2)]
    return gpupolicy.evaluate(snapshots, [policy(POLICY)], as_of=TODAY, waivers=waivers)
