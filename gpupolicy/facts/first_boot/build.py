"""How the kernel that boots was built."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpupolicy.model import evidence
from gpupolicy.model.reading import Reading, Reason, known, lacks, need
from gpupolicy.model.snapshot import Snapshot


@dataclass(frozen=True)
class Build:
    """A kernel's architecture, and its options without their `CONFIG_`."""

    is_arm: bool = False
    options: frozenset[str] | None = None  # None: the image does not have them


def parse(snapshot: Snapshot, release: Reading[str]) -> Build:
    """Return the build of a kernel. Without its options, its release or the image's C library shows an Arm system."""
    if not lacks(release, Reason.ABSENT, Reason.UNDETERMINED):
        options = snapshot.extract(evidence.kernel_config(need(release)))
        if not lacks(options, Reason.ABSENT, Reason.NOT_COLLECTED):
            return Build("ARM64" in need(options), frozenset(need(options)))
    is_arm_release = bool(re.search("aarch64|arm64|64k", known(release) or ""))
    return Build(is_arm_release or need(snapshot.extract(evidence.IS_FOR_ARM)))
