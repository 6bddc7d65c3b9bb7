"""What the manifest's ConfigMap holds: `settings.json`, and the policies, waivers and tables that it names.

Sites keep their manifests, and change only the image. So a later release must read what an earlier one wrote.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

import msgspec

from gpupolicy import audit
from gpupolicy.files import decode, read_limited
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy
from gpupolicy.nodecheck import hold_limit
from gpupolicy.nodecheck.kubernetes import names
from gpupolicy.nodecheck.node_audit import NodeAudit
from gpupolicy.policy import loader
from gpupolicy.rules import RULES
from gpupolicy.yamlschema.checked_file import SIZE_LIMIT

SETTINGS_FILE = "settings.json"
_NOT_IN_A_KEY = re.compile(r"[^A-Za-z0-9._-]|^\.")
_LONGEST_KEY = 200


class PolicyFiles(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One policy, as the files that it merges, in order. Its own file is last."""

    name: str
    layers: tuple[str, ...]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How the nodes are checked. Each file is a key of the ConfigMap."""

    format: Literal["gpupolicy.node-check/1"] = "gpupolicy.node-check/1"
    policies: tuple[PolicyFiles, ...] = ()
    waivers: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    timeout_s: float | None = None
    interval_s: float
    startup_taint: str = names.STARTUP_TAINT
    hold_taint: str = names.HOLD_TAINT
    taint_failing: bool = False
    max_held: str = hold_limit.DEFAULT
    node_selector: dict[str, str] = {}


@dataclass
class _Files:
    """The files of a ConfigMap so far."""

    texts: dict[str, str] = field(default_factory=dict)  # by key

    def add(self, path: str, text: str) -> str:
        """Add a file, and return its key. That is the file's name, with a number if another file has it already."""
        name = _NOT_IN_A_KEY.sub("_", os.path.basename(path)[-_LONGEST_KEY:])
        key = name
        number = 1
        while key == SETTINGS_FILE or self.texts.setdefault(key, text) != text:
            number += 1
            key = f"{number}-{name}"
        return key

    def add_policy(self, policy: Policy) -> PolicyFiles:
        """Add a policy's file and all that it extends."""
        return PolicyFiles(policy.name, tuple(self.add(path, text) for path, text in policy.texts))


def pack(
    settings: Settings,
    policies: Sequence[Policy],
    waivers: Sequence[tuple[str, str]],
    tables: Sequence[tuple[str, str]],
) -> dict[str, str]:
    """Return the data of the ConfigMap. `waivers` and `tables` have the path and the text of each file."""
    files = _Files()
    with_files = msgspec.structs.replace(
        settings,
        policies=tuple(files.add_policy(policy) for policy in policies),
        waivers=tuple(files.add(path, text) for path, text in waivers),
        tables=tuple(files.add(path, text) for path, text in tables),
    )
    text = msgspec.json.format(msgspec.json.encode(with_files), indent=2).decode()
    return {SETTINGS_FILE: f"{text}\n", **files.texts}


def read_text(path: str) -> str:
    """Return the text of a policy, of waivers or of a table. Raises InputError."""
    return decode(read_limited(path, SIZE_LIMIT), path)


def revision(folder: str) -> str:
    """Return a text that changes whenever a mounted ConfigMap does. The kubelet links each state from a new folder."""
    return os.path.realpath(os.path.join(folder, SETTINGS_FILE))


@contextmanager
def mounted(folder: str) -> Iterator[tuple[Settings, NodeAudit]]:
    """Load a mounted ConfigMap, and use its tables inside the `with`. Raises InputError."""
    settings = _load_settings(os.path.join(folder, SETTINGS_FILE))
    with audit.site_tables([os.path.join(folder, key) for key in settings.tables]):
        policies = [_load_policy(files, folder) for files in settings.policies]
        waivers = audit.load_waivers([os.path.join(folder, key) for key in settings.waivers])
        yield settings, NodeAudit(policies, waivers, settings.only, settings.timeout_s)


def _load_settings(path: str) -> Settings:
    try:
        settings = msgspec.json.decode(read_text(path), type=Settings)
        hold_limit.parse(settings.max_held)
    except (msgspec.DecodeError, ValueError) as error:
        advice = "Make the manifest with the release of gpupolicy that the image has"
        raise InputError(f"{path}: {error}. {advice}") from None
    return settings


def _load_policy(files: PolicyFiles, folder: str) -> Policy:
    paths = [os.path.join(folder, key) for key in files.layers]
    policy = loader.from_texts([(path, read_text(path)) for path in paths], RULES)
    return replace(policy, name=files.name)
