"""The daily reports of a simulated fleet, for the benchmark of the history.

Each combination of versions and fault is audited once, on a node of the tests' fixtures. Every host then gets that
audit with its own name, serial numbers, time and error counters. The rates are our estimate of a busy site. Meta
reports 419 unexpected interruptions in 54 days on 2,048 such nodes (The Llama 3 Herd of Models, 2024), which is 0.4% of
the hosts a day. Here 1% break each day.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache

from gpupolicy import Snapshot, audit, demo
from gpupolicy.model.counters import CounterGroup, Counters
from gpupolicy.model.host_summary import Packed
from gpupolicy.model.report import HostReport, Report, Scope
from gpupolicy.model.units import DAY_S, seconds_since_1970, timestamp
from tests.support.cases import devices
from tests.support.nodes import Nvidia

FIRST_DAY = "2025-12-01"
# A host has the first for one month of each quarter. That stands for a bulletin with 100 CVEs, and for its fix.
OLD_DRIVER, DRIVER = "580.95.05", "580.178.04"
FAULTS = {
    "narrow link": lambda node: node.train(node.gpus[2], 32, 8),
    "cap lost": devices.cap_lost,
    "uncorrectable error": devices.uncorrectable,
    "off the bus": devices.off_the_bus,
    "too hot": devices.past_its_limit,
    "link down": devices.nvlink_down,
    "tool fails": lambda node: node.smi_says("", 9),
    "unreachable": None,
}
BREAKS_A_DAY = 0.01
MENDED_A_DAY = 0.2
FLAKY_SHARE = 0.02  # of the hosts. They break ten times as often
NOISY_SHARE = 0.15  # of the hosts. Their corrected errors grow every day
ROLLOUT_DAYS = 10
_FIXTURE_SERIAL = "165292300000"


@dataclass
class _Host:
    number: int
    is_flaky: bool
    is_noisy: bool
    fault: str | None = None
    boards: list[int] = field(default_factory=lambda: [0] * 8)  # how often each was replaced
    errors: int = 0
    booted_on: int = 0
    kernel: int = 0


@cache
def _audited(driver: str, kernel: int, fault: str | None) -> Report:
    node = Nvidia(8, driver=driver)
    node.run_kernel(f"6.8.0-{85 + kernel}-generic")
    snapshot = Snapshot("node", error="unreachable: No route to host")
    if fault != "unreachable":
        if fault:
            FAULTS[fault](node)
        snapshot = node.snapshot()
    policies = audit.load_policies([str(demo.FOLDER / "policies/h100.yaml")])
    return audit.evaluate([snapshot], policies, as_of=date(2026, 12, 1))


def _live_one_day(host: _Host, day: int, chance: random.Random) -> None:
    """Let a host break, be mended, get the month's kernel and count errors."""
    if host.fault and chance.random() < MENDED_A_DAY:
        if host.fault in ("uncorrectable error", "off the bus") and not host.is_flaky:
            host.boards[1] += 1
        host.fault = None
        host.booted_on = day
    elif not host.fault and chance.random() < BREAKS_A_DAY * (10 if host.is_flaky else 1):
        host.fault = chance.choice(list(FAULTS))
    kernel = max(day - host.number % ROLLOUT_DAYS, 0) // 30
    if kernel != host.kernel:
        host.kernel = kernel
        host.booted_on = day
    if host.booted_on == day:
        host.errors = 0
    elif host.is_noisy:
        host.errors += chance.randint(0, 4000 if chance.random() < 0.002 else 20)


def _host_report(host: _Host, day: int, started: int) -> HostReport:
    name = f"gpu{host.number:04}"
    driver = OLD_DRIVER if host.kernel % 3 == 1 else DRIVER
    (audited,) = _audited(driver, host.kernel, host.fault).hosts
    if audited.error:
        return replace(audited, host=name)
    text = audited.inventory.text
    for slot, replaced in enumerate(host.boards):
        text = text.replace(f"{_FIXTURE_SERIAL}{slot}", f"16529{host.number:05}{replaced:02}{slot}")
        text = text.replace(f"GPU-0000000{slot}", f"GPU-{host.number:05}{replaced:02}{slot}")
    booted_at = seconds_since_1970(FIRST_DAY) + host.booted_on * DAY_S
    counters = _counters(audited.counters, host, booted_at)
    collected_at = timestamp(started + host.number // 30)
    return replace(audited, host=name, inventory=Packed(text), collected_at=collected_at, counters=counters)


def _counters(read: Counters, host: _Host, booted_at: int) -> Counters:
    counters = replace(read, boot_id=f"{host.number:016x}{booted_at:016x}", booted_at=booted_at)
    if not host.errors:
        return counters
    group_id, _, still_zero = read.all_zero.partition(" ")
    group = CounterGroup(group_id, "0000:13:00.0", {"corrected ECC errors": host.errors})
    return replace(counters, groups=(*read.groups, group), all_zero=still_zero)


def reports(host_count: int, day_count: int) -> Iterator[Report]:
    """Yield a report for each day. The policy is edited every six weeks, and the tables are new every month."""
    chance = random.Random(host_count)
    hosts = []
    for number in range(1, host_count + 1):
        hosts.append(_Host(number, chance.random() < FLAKY_SHARE, chance.random() < NOISY_SHARE))
    healthy = _audited(DRIVER, 0, None)
    for day in range(day_count):
        started = seconds_since_1970(FIRST_DAY) + day * DAY_S + 6 * 3600
        for host in hosts:
            _live_one_day(host, day, chance)
        tables_day = timestamp(started - day % 30 * DAY_S).partition("T")[0]
        yield replace(
            healthy,
            started_at=timestamp(started),
            as_of=timestamp(started).partition("T")[0],
            scope=Scope("inventory"),
            policies=(replace(healthy.policies[0], sha256=f"{day // 42:064}"),),
            bulletins_until=dict.fromkeys(healthy.bulletins_until, tables_day),
            hosts=tuple(_host_report(host, day, started) for host in hosts),
        )
