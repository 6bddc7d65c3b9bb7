"""Dated reports for the tests of the history. Each kind of node is probed and audited once."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import gpupolicy
from gpupolicy import Snapshot, Waiver
from gpupolicy.history.adding import add
from gpupolicy.history.reading import read
from gpupolicy.model.history import Selection
from gpupolicy.model.report import Result, Scope
from tests.support.cases.devices import cap_lost, off_the_bus, uncorrectable, xid
from tests.support.helpers import TODAY, policy
from tests.support.reports import no_kernel_log, smi_fails, snapshot

CAPPED = "name: site\ngpus: {count: 2}\npower: {cap: 500 W}\n"
LOOSENED = "name: site\ngpus: {count: 2}\npower: {cap: 700 W}\n"
FIRST_SERIAL, SECOND_SERIAL, SPARE_SERIAL = "1652923000000", "1652923000001", "1652923000777"


def _log(*codes):
    def change(node):
        node.log = [xid(code) for code in codes]

    return change


def _spare_board(node):
    node.tag("serial", SPARE_SERIAL, 1)
    node.tag("uuid", "GPU-00000777-1111-2222-3333-444444444444", 1)


def _xid_on_spare_board(node):
    _spare_board(node)
    _log(48)(node)


NODES = {
    "sound": None,
    "cap lost": cap_lost,
    "narrow": lambda node: node.train(node.gpus[1], 32, 8),
    "ecc": uncorrectable,
    "xid 48": _log(48),
    "xid 48 and 74": _log(48, 74),
    "off the bus": off_the_bus,
    "no log": no_kernel_log,
    "no tool": smi_fails,
    "spare board": _spare_board,
    "xid 48 on spare board": _xid_on_spare_board,
    "new kernel": lambda node: node.run_kernel("6.8.0-90-generic"),
}
DRIVERS = {"old driver": "580.95.05", "ended driver": "550.163.01"}


@cache
def node_snapshot(kind):
    if kind == "unreachable":
        return Snapshot("node", error="unreachable: No route to host")
    if kind in DRIVERS:
        return snapshot("node", driver=DRIVERS[kind])
    return snapshot("node", NODES[kind])


@cache
def _audited(kind, text, only, waived, as_of):
    waivers = [Waiver(rule, ("*",), "ops", "A test.", "2027-01-31", subject=subject) for rule, subject in waived]
    return gpupolicy.evaluate([node_snapshot(kind)], [policy(text)], only=only, waivers=waivers, as_of=as_of)


def day(number):
    """Return the day with this number. Day 1 is 2026-01-01."""
    return (date(2025, 12, 31) + timedelta(days=number)).isoformat()


def at(number):
    """Return the time of the audit on the day with this number."""
    return f"{day(number)}T06:00:00Z"


def audit_on(number, hosts, text=CAPPED, only=(), waived=(), as_of=TODAY):
    """Return the report of a live audit. `hosts` gives the kind of each node, or of the only node, gpu1."""
    if isinstance(hosts, str):
        hosts = {"gpu1": hosts}
    parts = []
    for name, kind in hosts.items():
        [host] = _audited(kind, text, only, waived, as_of).hosts
        parts.append(replace(host, host=name, collected_at=None if host.error else at(number)))
    report = _audited("sound", text, only, waived, as_of)
    return replace(report, started_at=at(number), scope=Scope("inventory", only or None), hosts=tuple(parts))


def with_racks(number, limit=None, **statuses):
    """Return an audit of a sound gpu1, with the status of each rack's budget."""
    report = audit_on(number, "sound")
    results = [Result("power.budget", status, "high", "a budget", rack) for rack, status in statuses.items()]
    return replace(report, results=tuple(results), scope=replace(report.scope, limit=limit))


def daily(*kinds):
    """Return an audit of gpu1 for each day from day 1."""
    return [audit_on(number, kind) for number, kind in enumerate(kinds, 1)]


def filled(path, reports):
    """Add the reports to a history, and return its path."""
    for report in reports:
        assert not add(str(path), report).left_out
    return str(path)


def history_of(path, reports=(), **selection):
    return read(filled(path, reports), Selection(**selection))
