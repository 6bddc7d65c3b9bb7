"""Pure functions from facts and a policy to results. One file for each family; each rule carries its own text."""

from __future__ import annotations

from gpupolicy.rules import driver, fabric, host, kernel, matrix, pcie, power, rdma, runtime, scheduler
from gpupolicy.rules.base import Rule
from gpupolicy.rules.boot import driver as boot
from gpupolicy.rules.boot import next_boot, persistence
from gpupolicy.rules.gpu import health, inventory
from gpupolicy.rules.security import advisories, credentials, mining, servers
from gpupolicy.rules.security import host as security

_FAMILIES = (
    inventory,
    health,
    matrix,
    driver,
    runtime,
    fabric,
    boot,
    next_boot,
    persistence,
    kernel,
    pcie,
    rdma,
    host,
    power,
    scheduler,
    servers,
    mining,
    advisories,
    security,
    credentials,
)
RULES = {rule.id: rule for family in _FAMILIES for rule in vars(family).values() if isinstance(rule, Rule)}
