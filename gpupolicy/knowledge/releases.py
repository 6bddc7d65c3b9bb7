"""The branches of NVIDIA's driver, and when their support ends."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

from gpupolicy.knowledge import table


@dataclass(frozen=True)
class Branch:
    """A branch of NVIDIA's driver, such as 570."""

    number: int
    kind: str | None  # None: it is not in the table
    ends: str | None  # the last month of support, as YYYY-MM

    def has_ended(self, today: date) -> bool:
        """Say whether support has ended. An unlisted branch has ended if it is older than the newest listed one."""
        if self.kind is None:
            return self.number < max(_listed_nvidia_branches())
        if self.ends is None:
            return False
        this_month = today.isoformat()[:7]
        return this_month > self.ends


def _listed_nvidia_branches() -> list[int]:
    return sorted(int(number) for number in table("lifecycles")["nvidia"])


def nvidia_branch(number: int) -> Branch:
    """Return what the table says about a branch of NVIDIA's driver."""
    entry = table("lifecycles")["nvidia"].get(str(number), {})
    return Branch(number, entry.get("kind"), entry.get("ends"))


def supported_nvidia_branches(today: date) -> list[int]:
    """Return the branches that NVIDIA supports. New-feature branches are not for production, and are left out."""
    supported = []
    for number in _listed_nvidia_branches():
        branch = nvidia_branch(number)
        if branch.kind != "new-feature" and not branch.has_ended(today):
            supported.append(number)
    return supported
