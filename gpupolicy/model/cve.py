"""A CVE as it concerns one component of one host."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

CVE_ID = re.compile(r"CVE-\d{4}-\d{4,19}")
CveState = Literal["affected", "unknown", "fixed", "not_applicable"]
STATES_WORST_FIRST: tuple[CveState, ...] = ("affected", "unknown", "fixed", "not_applicable")
_SUBJECTS = {"vgpu_guest": "driver", "vgpu_manager": "driver", "amdgpu": "driver_release"}
_NAMES = {"vgpu_guest": "vGPU guest driver", "vgpu_manager": "vGPU manager", "amdgpu": "driver_release"}


@dataclass(frozen=True)
class Cve:
    """What one bulletin means for one installed version. A result lists those that are affected or unknown."""

    id: str
    state: CveState
    score: float | None  # the CVSS base score that the vendor gives
    severity: str | None  # of the score
    bulletin: str  # such as "NVIDIA 5821"
    component: str  # such as driver, vgpu_guest or container_toolkit
    fixed: str | None  # the first version of the host's branch that has the fix, if there is one
    note: str | None = None  # why the state is what it is, where the version does not say
    fails: bool = False  # it is affected, and severe enough to fail under the host's policy


def severity_of_score(score: float | None) -> str | None:
    """Return the severity of a CVSS base score, on the scale of CVSS 3 and 4."""
    if score is None:
        return None
    if score >= 9:
        return "critical"
    if score >= 7:
        return "high"
    if score >= 4:
        return "medium"
    return "low"


def name_of_component(component: str) -> str:
    """Return a component of the table as a message names it."""
    return _NAMES.get(component, component)


def subject_of_component(component: str) -> str:
    """Return the subject of the finding that has a component's CVEs."""
    return _SUBJECTS.get(component, component)


def spelt_as_usual(text: str) -> str:
    """Return a CVE in capitals and with plain hyphens. NVIDIA's pages have hyphens that do not break."""
    return text.strip().upper().replace("\N{NON-BREAKING HYPHEN}", "-")
