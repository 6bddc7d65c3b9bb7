"""`gpupolicy init`: write a first policy from a node."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
@click.option("--name", metavar="NAME", help="The policy's name. By default it says what hardware the node has.")
@click.option(
    "--match-hosts",
    "host_patterns",
    metavar="PATTERN",
    multiple=True,
    help="Make the policy match only hosts of this name, such as 'gpu[001-064]'. May be repeated.",
)
@click.option(
    "--match-group",
    "groups",
    metavar="GROUP",
    multiple=True,
    help="Make the policy match only hosts in this inventory group. May be repeated.",
)
@options.output
def command(
    source: Source, name: str | None, host_patterns: tuple[str, ...], groups: tuple[str, ...], output: str | None
) -> None:
    """Write a short, commented policy that describes one known-good node.

    If that node has faults of its own, you get a warning for each. The policy has a `match`, so write one for each
    class of nodes into a folder, and give that folder to `audit -p`. `-o` makes the folder if it is missing.

    \b
    Examples:
      sudo gpupolicy init > h100.yaml
      gpupolicy init -i hosts.ini --limit gpu017 --become -o policies/h100.yaml
      gpupolicy init --hosts inf01 --become --match-hosts 'inf*' -o policies/inference.yaml
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import note, write
    from gpupolicy.collector.source import each_host
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.policy.values import GROUP, HOST_PATTERN
    from gpupolicy.yamlschema.scalars import NAME

    if name is not None:
        _check_option("--name", NAME.parse, name)
    for pattern in host_patterns:
        _check_option("--match-hosts", HOST_PATTERN.parse, pattern)
    for group in groups:
        _check_option("--match-group", GROUP.parse, group)
    if output and os.path.isfile(output) and os.path.getsize(output):
        raise InputError(
            f"{output}: already exists; init does not overwrite a policy, because it may have been edited by hand"
        )
    others = _drafts_beside(output)
    for other in others:
        if other.name == name:
            raise InputError(f"--name: '{name}' is also used by {other.path}")
    snapshots = list(each_host(source, (), lambda snapshot: snapshot))
    if len(snapshots) != 1:
        raise InputError(f"init reads one node, but {len(snapshots)} were given; choose one with --limit or --hosts")

    snapshot = snapshots[0]
    host, text, error = audit.with_facts(partial(_draft, name, host_patterns, groups, others), snapshot)
    if text is None:
        note(f"{host}: {error}")
        raise SystemExit(EXIT_CODES["incomplete"])
    policy = _load_policy(text)
    for warning in _warnings(snapshot, policy):
        note(f"warning: {host} may not be a good model for a policy: {warning}")
    for warning in _match_warnings(snapshot, policy, others):
        note(f"warning: {warning}")
    if output and output != "-":
        _make_folder_of(output)
    write(text, output)


def _make_folder_of(output: str) -> None:
    """Make the output file's folder, which does not exist before a site's first policy."""
    try:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{output}: cannot make its folder: {(error.strerror or '').lower()}") from None


def _check_option(option: str, parse: Callable[[str], Any], text: str) -> None:
    """Raise InputError unless the text is a value that the policy's key accepts."""
    if not text.strip():
        raise InputError(f"{option}: is empty")
    try:
        parse(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def _drafts_beside(output: str | None) -> list[Policy]:
    """Return the policies that `init` wrote into the folder of the output file."""
    from gpupolicy import audit
    from gpupolicy.cli.output import note
    from gpupolicy.draft_policy import HEADING
    from gpupolicy.files import read_limited
    from gpupolicy.yamlschema.checked_file import SIZE_LIMIT, yaml_files_in

    if not output:
        return []
    drafts = []
    for path in yaml_files_in(Path(output).parent):
        try:
            is_draft = os.path.isfile(path) and HEADING.encode() in read_limited(path, SIZE_LIMIT)
        except InputError:  # the folder may hold any other YAML, of any size and owner
            continue
        if not is_draft:
            continue
        try:
            drafts.append(audit.load_policy(path))
        except InputError:
            note(f"warning: {path} does not load, so the new policy is not compared with it")
    return drafts


def _draft(
    name: str | None,
    host_patterns: Sequence[str],
    groups: Sequence[str],
    others: Sequence[Policy],
    snapshot: Snapshot,
    facts: Facts,
) -> str:
    """Return the text of a policy that describes the node."""
    from gpupolicy.draft_policy import draft, node_class

    if not host_patterns and not groups:
        host_patterns = node_class.default_hosts(facts, snapshot.host)
    name = name or node_class.name_of(facts, taken=[other.name for other in others])
    return draft(facts, name, host_patterns, groups)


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
    for result in audit.evaluate([snapshot], [replace(policy, match=None)]).hosts[0].results:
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


def _match_warnings(snapshot: Snapshot, policy: Policy, others: Sequence[Policy]) -> list[str]:
    """Return the reasons why hosts may not get the new policy, or may get it by mistake."""
    from gpupolicy import audit

    if snapshot.is_image:
        return []
    alone = audit.evaluate([snapshot], [policy], only=["gpu.count"]).hosts[0]
    if alone.policy is None:
        return [f"{alone.host} {alone.error}; {_outside_own_match_advice(snapshot, policy)}"]
    advice = "tell the classes apart with --match-hosts or --match-group, or under `match`"
    host = audit.evaluate([snapshot], [*others, policy], only=["gpu.count"]).hosts[0]
    if host.policy is None:
        return [f"{host.host} {host.error}; {advice}"]
    if host.policy != policy.name:
        return [f"{host.host} gets the policy {host.policy} from the same folder; {advice}"]
    if policy.gpus.count == 0 and policy.match and policy.match.hosts == (snapshot.host,):
        return [f"the policy matches only {host.host}; add the other nodes of its class to `match.hosts`"]
    warnings = []
    for other in others:
        if other.match == policy.match and other.gpus.model == policy.gpus.model:
            warnings += _count_warnings(policy, other, advice)
    return warnings


def _outside_own_match_advice(snapshot: Snapshot, policy: Policy) -> str:
    """Return what to check if a node does not match the policy that was written from it."""
    if policy.match and policy.match.groups and not set(policy.match.groups) & set(snapshot.groups):
        if not snapshot.groups:
            return "it was read without an inventory group, so check --match-group yourself, or give -i"
        return f"check --match-group: its groups are {', '.join(snapshot.groups)}"
    return "check --match-hosts, or the policy's `match`"


def _count_warnings(policy: Policy, other: Policy, advice: str) -> list[str]:
    """Return a warning if only the number of devices tells two policies apart."""
    fewer, more = sorted((policy, other), key=lambda each: each.gpus.count or 0)
    if fewer.gpus.count == more.gpus.count or fewer.gpus.bound_driver != more.gpus.bound_driver:
        return []
    return [f"a node of {more.name} that boots with only {fewer.gpus.count} of its devices gets {fewer.name}; {advice}"]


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
