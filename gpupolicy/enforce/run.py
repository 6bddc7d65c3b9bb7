"""Runs the roles on each host with its policy's variables."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpupolicy import audit
from gpupolicy.collector import playbook
from gpupolicy.collector.inventory import SIZE_LIMIT
from gpupolicy.collector.source import Source
from gpupolicy.enforce import events, variables
from gpupolicy.files import read_limited, shipped_folder
from gpupolicy.model.changes import Changes, HostChanges
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import Report
from gpupolicy.model.version import natural_order


@dataclass(frozen=True)
class Options:
    check: bool = False
    reboot: bool = False
    image_mode: bool = False
    seal: bool = False
    extra_vars: tuple[str, ...] = ()
    packages_only: bool = False
    host_variables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Assignment:
    policies: Mapping[str, Policy]  # by host
    left_out: Mapping[str, str]  # host: why


def validate(source: Source, policies: Sequence[Policy], options: Options) -> None:
    local = source.kind == "local"
    files = [text[1:] for text in options.extra_vars if text.startswith("@")]
    mistakes = {
        "enforce changes running hosts; for an image, run it inside with --image-mode": source.kind
        in ("image", "snapshots"),
        "enforce runs through Ansible; leave out --transport": source.transport not in (None, "ansible"),
        "--reboot would end this very run; leave it out, or enforce from another host with -i": options.reboot
        and local,
        "--image-mode runs inside the image; for Packer's Ansible provisioner see `gpupolicy vars`": options.image_mode
        and not local,
        "--image-mode takes one policy, since an image has no hardware to match": options.image_mode
        and len(policies) > 1,
        "--seal needs --image-mode": options.seal and not options.image_mode,
        "enforce needs root; use sudo or --become": local and os.geteuid() != 0 and not source.become,
        **{f"{path}: no such file": not os.path.isfile(path) for path in files},
        **{
            f"-e {text}: give NAME=VALUE, JSON or @FILE": "=" not in text and text[:1] not in "@{"
            for text in options.extra_vars
        },
    }
    if problems := [text for text, made in mistakes.items() if made]:
        raise InputError(*problems)
    for path in files:
        read_limited(path, SIZE_LIMIT)
    for policy in policies:
        if policy.match or len(policies) == 1:
            variables.compile_policy(policy)


def assign(source: Source, policies: Sequence[Policy], options: Options) -> Assignment:
    """The hosts are read first, so that none gets another vendor's driver, or a policy that is not for it."""
    if options.image_mode:
        return Assignment({os.uname().nodename: policies[0]}, {})
    return assignment_of(audit.evaluate(source, policies, only=["gpu.count"]), policies)


def assignment_of(report: Report, policies: Sequence[Policy]) -> Assignment:
    named = {policy.name: policy for policy in policies}
    chosen, left_out = {}, {}
    for host in report.hosts:
        if host.policy is None:
            left_out[host.host] = str(host.error)
            continue
        vendor = variables.vendor_to_install(named[host.policy])
        found = {gpu["vendor"] for gpu in (host.inventory or {}).get("gpus") or ()}
        if vendor and found and vendor not in found:
            left_out[host.host] = f"{host.policy} is for {vendor} devices, and it has {' and '.join(sorted(found))}"
        else:
            chosen[host.host] = named[host.policy]
    return Assignment(chosen, left_out)


def run(source: Source, assignment: Assignment, options: Options, listener: events.Listener) -> Changes:
    log = events.Log(assignment.policies, listener)
    complaints: list[str] = []
    if assignment.policies and not source.stop.is_set():
        with tempfile.TemporaryDirectory(prefix="gpupolicy-") as name:
            folder = Path(name)
            _prepare(folder, source, assignment, options)
            arguments = ["--diff", *["--check"] * options.check]
            arguments += [f"--extra-vars={text}" for text in (*options.extra_vars, json.dumps(_switches(options)))]
            job = playbook.Job(
                folder, source.inventories, assignment.policies, source.forks or 32, source.stop, arguments
            )
            job.environment["ANSIBLE_ROLES_PATH"] = str(shipped_folder("roles"))
            complaints = playbook.run(job, log.take)
    unfinished = (
        "it was interrupted" if source.stop.is_set() else f"Ansible: {(complaints or ['it gave no result'])[-1]}"
    )
    hosts = [*log.hosts(unfinished), *(HostChanges(host, why) for host, why in assignment.left_out.items())]
    return Changes(tuple(sorted(hosts, key=lambda host: natural_order(host.host))))


def _switches(options: Options) -> dict[str, bool]:
    """The flags alone decide these, whatever an inventory says."""
    return {"gpupolicy_reboot": options.reboot, "gpupolicy_image_mode": options.image_mode, "golden_seal": options.seal}


def _prepare(folder: Path, source: Source, assignment: Assignment, options: Options) -> None:
    compiled = {policy.name: policy for policy in assignment.policies.values()}
    shared = {name: variables.compile_policy(policy) for name, policy in compiled.items()}
    texts: dict[tuple[str, str], str] = {}  # hosts with the same variables share a file
    files: dict[str, str] = {}
    for host, policy in assignment.policies.items():
        own = options.host_variables.get(host, {})
        if (key := (policy.name, json.dumps(own))) not in texts:
            texts[key] = str(folder / f"policy-{len(texts)}.yml")
            Path(texts[key]).write_text(variables.as_yaml({**shared[policy.name], **own}), "utf-8")
        files[host] = texts[key]
    parts = [("golden", "plan"), ("gpupolicy", "packages")] if options.packages_only else [("golden", "main")]
    tasks: list[dict[str, Any]] = [
        {"include_vars": {"file": "{{ gpupolicy_policy_files[inventory_hostname] }}"}},
        *({"include_role": {"name": role, "tasks_from": part}} for role, part in parts),
        {"meta": "flush_handlers"},
        {"name": events.LAST_TASK, "debug": {"msg": "{{ gpupolicy_reboot_reasons | default([]) | join('; ') }}"}},
    ]
    play = {
        "hosts": "all",
        "gather_facts": False,
        "force_handlers": True,
        "vars": {"gpupolicy_policy_files": files},
        "tasks": tasks,
        **({"become": True} if source.become else {}),
    }
    (folder / playbook.PLAYBOOK).write_text(json.dumps([play]))
    # The system's own Python has dnf, and is still there at the next boot.
    python = next(filter(os.path.exists, ("/usr/libexec/platform-python", "/usr/bin/python3", sys.executable)))
    here = {"ansible_connection": "local", "ansible_python_interpreter": python}
    hosts = dict.fromkeys(assignment.policies, here if source.kind == "local" else None)
    (folder / playbook.HOSTS).write_text(json.dumps({"all": {"hosts": hosts}}))
