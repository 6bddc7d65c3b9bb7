"""`gpupolicy init`: write a first policy from a node."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source
    from gpupolicy.model.facts import Facts
    from gpupolicy.model.policy import Policy
    from gpupolicy.model.snapshot import Snapshot

# The settings that all devices of a good node have in common.
_UNIFORM_SETTINGS = ("gpus.power_limit", "gpus.ecc", "gpus.persistence", "gpus.firmware")


@click.command("init", short_help="Write a first policy from a known-good node.")
@options.source
@options.output
def command(source: Source, output: str | None) -> None:
    """Write a short, commented policy that describes one known-good node.

    If that node has faults of its own, you get a warning for each.

    \b
    Examples:
      sudo gpupolicy init > h100.yaml
      gpupolicy init --hosts gpu017 --become -o h100.yaml
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import note, write
    from gpupolicy.collector.source import each_host
    from gpupolicy.model.report import EXIT_CODES

    if output and os.path.isfile(output) and os.path.getsize(output):
        raise InputError(
            f"{output}: already exists; init does not overwrite a policy, because it may have been edited by hand"
        )
    snapshots = list(each_host(source, (), lambda snapshot: snapshot))
    if len(snapshots) != 1:
        raise InputError(f"init reads one node, but {len(snapshots)} were given; choose one with --limit or --hosts")

    host, text, error = audit.with_facts(_draft, snapshots[0])
    if text is None:
        note(f"{host}: {error}")
        raise SystemExit(EXIT_CODES["incomplete"])
    for warning in _warnings(snapshots[0], _load_policy(text)):
        note(f"warning: {host} may not be a good model for a policy: {warning}")
    write(text, output)


def _draft(snapshot: Snapshot, facts: Facts) -> str:
    """Return the text of a policy that describes the node."""
    from gpupolicy.draft_policy import draft

    return draft(facts, _policy_name(facts) or "nodes")


def _policy_name(facts: Facts) -> str:
    """Return a name such as nvidia-h100-80gb-hbm3, or an empty text if the hardware is not known."""
    hardware = facts.gpus[0].model if facts.gpus else facts.driver.vendor
    if not isinstance(hardware, str):
        return ""
    return re.sub(r"[^a-z0-9]+", "-", hardware.lower()).strip("-")[:60]


def _load_policy(text: str) -> Policy:
    import tempfile

    from gpupolicy import audit

    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(text)
        file.flush()
        return audit.load_policy(file.name)


def _warnings(snapshot: Snapshot, policy: Policy) -> list[str]:
    """Audit the node against its own policy, and return the reasons not to copy this node."""
    from gpupolicy import audit

    warnings = []
    unchecked_rules = []
    for result in audit.evaluate([snapshot], [policy]).hosts[0].results:
        if result.cause:  # it only follows from another result
            continue
        warning = f"{result.rule} fails: {result.message}"
        if result.status == "fail" and warning not in warnings:
            warnings.append(warning)
        is_unchecked = result.leaves_gap and result.reason != "not_collected"
        if is_unchecked and result.rule not in unchecked_rules:
            unchecked_rules.append(result.rule)

    warnings += _mixed_settings(snapshot)
    if policy.gpus.count == 0:
        warnings.append("it has no accelerator")
    if unchecked_rules:
        lead = "these rules could not be checked"
        if not snapshot.privileged:
            lead += " without root"
        warnings.append(f"{lead}: {', '.join(unchecked_rules)}")
    return warnings


def _mixed_settings(snapshot: Snapshot) -> list[str]:
    """Return a warning for each setting in which the node's devices differ from each other."""
    from gpupolicy import audit
    from gpupolicy.compare.profile import profile

    _, settings, _ = audit.with_facts(lambda _, facts: profile(facts).settings, snapshot)
    if not settings:
        return []
    warnings = []
    for name in _UNIFORM_SETTINGS:
        value = settings.get(name) or ""
        if " + " in value:  # a profile joins the different values of a setting with this
            warnings.append(f"its devices differ in {name}: {value}")
    return warnings
