"""What the hosts of one audit are checked against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from gpupolicy.model.policy import Policy
from gpupolicy.model.waiver import Waiver
from gpupolicy.rules.base import Rule


@dataclass(frozen=True)
class Criteria:
    """The inputs that are the same for every host of an audit."""

    policies: Sequence[Policy]
    rules: Mapping[str, Sequence[Rule]]  # a policy's name: the rules that are selected for it
    waivers: Sequence[Waiver]
    today: date
    with_bills: bool = False  # each host's report gets its bill of materials, as that of an image always does

    def policies_that_run(self, rule: Rule) -> list[Policy]:
        """Return the policies for which a rule is selected and not turned off."""
        selected = [policy for policy in self.policies if rule in self.rules[policy.name]]
        return [policy for policy in selected if policy.rules.get(rule.id) != "off"]
