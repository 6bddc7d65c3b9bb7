"""The parts of the demo's tour. Each runs the commands that it prints, and shows some lines of their output."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpupolicy import audit
from gpupolicy.cli.demo import shell
from gpupolicy.demo import AS_OF
from gpupolicy.model.report import Verdict
from gpupolicy.nodecheck import hold_limit
from gpupolicy.nodecheck.decision import wanted_standing
from gpupolicy.report.phrases import paragraphs
from gpupolicy.report.screen import Screen, fold_names
from gpupolicy.report.summary import VERDICTS

_HISTORY = "gpupolicy history fleet.db"
_SWEEP = "gpupolicy sweep --results simulated-runs.csv"
_REPORT = "reports/audit.json"
_HEADLINE = "^(COMPLIANT|NON-COMPLIANT|INCOMPLETE) "
_FATE_OF_NEW_NODE = {"new": "waits", "in_service": "starts to take jobs"}
_FATE_IN_SERVICE = {"in_service": "stays", "held": "is held back"}
_MARGIN = len("NON-COMPLIANT  ")
_PAGE_NOTICE = "<p><strong>This page shows simulated data. No real machine was read.</strong></p>"


@dataclass(frozen=True)
class _Guide:
    """Writes the lines of a part."""

    screen: Screen
    is_terminal: bool

    def say(self, text: str) -> list[str]:
        return self.screen.entry("", text, 0)

    def run(self, command_line: str, *patterns: str) -> list[str]:
        """Run a command. Return its line, and those lines of its output in which a pattern is found."""
        output = shell.run(command_line, self.is_terminal)
        return [self.screen.paint(f"$ {command_line}"), *shell.excerpt(output, patterns)]


def render(screen: Screen, is_terminal: bool, kept_in: str | None) -> str:
    """Take the tour in the current folder, and return its text. `kept_in` names that folder if it stays."""
    guide = _Guide(screen, is_terminal)
    blocks = [list(_opening(guide))]
    for number, (title, part) in enumerate(_PARTS.items(), 1):
        heading = f"== {number}. {title} ".ljust(screen.width, "=")
        blocks.append([screen.paint(heading, "waived"), *part(guide)])
    blocks.append([screen.paint("== Your turn ".ljust(screen.width, "="), "waived"), *_closing(guide, kept_in)])
    return paragraphs(blocks)


def pages() -> dict[str, str]:
    """Return the pages of the history and of the sweep by name, each marked as simulated."""
    found = {}
    for name, command_line in (("history", f"{_HISTORY} --host 'gpu*'"), ("sweep", _SWEEP)):
        page = shell.run(f"{command_line} --format html")
        found[name] = page.replace("<header>", f"<header>{_PAGE_NOTICE}", 1)
    return found


def _opening(guide: _Guide) -> Iterator[str]:
    yield guide.screen.paint("A tour of gpupolicy")
    yield from guide.say(
        "Every host, file and reading here is simulated, and no real machine was read. "
        "The commands are real: each has just run, and you see the main lines of its output."
    )


def _audit_a_fleet(guide: _Guide) -> Iterator[str]:
    yield from guide.say("Some hosts work today, but would lose their GPUs at the next reboot.")
    yield from guide.run(
        f"gpupolicy audit -p policies --snapshots fleet --waivers waivers.yaml --as-of {AS_OF} --save json",
        _HEADLINE,
        "^FAIL +boot.driver",
        "not assessed:",
    )


def _check_site_packages(guide: _Guide) -> Iterator[str]:
    yield from guide.say("The same check covers what your site adds, such as Lustre or OFED.")
    yield from guide.run(
        "gpupolicy audit -p lustre.yaml --snapshots gpu08.json.gz", "^FAIL +boot.matrix", "^WARN +boot.modules"
    )


def _judge_a_bug_report(guide: _Guide) -> Iterator[str]:
    yield from guide.say("You need no access to the machine, and no policy.")
    yield from guide.run("gpupolicy audit --snapshots nvidia-bug-report.log.gz", _HEADLINE)
    yield ""
    yield from guide.run(
        "gpupolicy ticket --snapshots nvidia-bug-report.log.gz",
        "^# ",
        r"\*\*(Model|Serial number):",
        "Fault: ",
    )


def _find_a_cve(guide: _Guide) -> Iterator[str]:
    yield from guide.say("These snapshots are from the middle of a driver's rollout.")
    yield from guide.run(
        "gpupolicy advisories affected CVE-2026-24187 --snapshots mid-rollout", "^CVE-", "^AFFECTED", "^FIXED"
    )


def _look_back(guide: _Guide) -> Iterator[str]:
    yield from guide.say("`audit --history fleet.db` remembers each audit. This file has one for each week.")
    yield from guide.run(_HISTORY, "^Findings", "^Trend", "^FAIL +pcie.link", "^Repeat offenders", "^Board")


def _gate_nodes(guide: _Guide) -> Iterator[str]:
    yield from guide.say("With this manifest, each Kubernetes node audits itself. `slurm setup` does that for Slurm.")
    yield from guide.run("gpupolicy kubernetes manifest -p policies --container-image gpupolicy -o gate.yaml")
    yield ""
    yield from guide.say("There is no cluster here. For the verdicts of part 1, the nodes would decide:")

    hosts = audit.load_report(_REPORT).hosts
    names_by_verdict: dict[Verdict, list[str]] = {}
    for host in hosts:
        if not host.error:  # a node that is down checks nothing
            names_by_verdict.setdefault(host.verdict, []).append(host.host)
    for verdict, names in names_by_verdict.items():
        word, status = VERDICTS[verdict]
        if_new = _FATE_OF_NEW_NODE[wanted_standing("new", verdict)]
        if_in_service = _FATE_IN_SERVICE[wanted_standing("in_service", verdict)]
        yield from guide.screen.entry(word, fold_names(names), _MARGIN, status)
        yield from guide.screen.entry("", f"a new node {if_new}, and one in service {if_in_service}", _MARGIN)
    most_held = hold_limit.parse(hold_limit.DEFAULT).among(len(hosts))
    yield from guide.say(
        f"By default only {most_held} of these {len(hosts)} nodes can be held back at a time, "
        "so a wrong policy cannot take them all out of service."
    )


def _measure_energy(guide: _Guide) -> Iterator[str]:
    yield from guide.say("On your own fleet, `gpupolicy energy` reads the devices, a log or Prometheus.")
    yield from guide.run("gpupolicy demo --energy", _HEADLINE, "^FAIL")


def _choose_a_cap(guide: _Guide) -> Iterator[str]:
    yield from guide.say("One workload ran at several caps. With --caps, gpupolicy makes such runs itself.")
    yield from guide.run(_SWEEP, "^BEST CAP", "Cap +Time", "% #")


def _export_for_a_review(guide: _Guide) -> Iterator[str]:
    yield from guide.say("A reviewer gets the audit as OSCAL, and a bill of materials as CycloneDX.")
    yield from guide.run(
        "gpupolicy audit -p policies/h100.yaml --snapshots fleet/gpu05.json.gz --save oscal,cyclonedx", "^Saved"
    )
    (results,) = _read_json("reports/audit.oscal.json")["assessment-results"]["results"]
    states = [finding["target"]["status"]["state"] for finding in results["findings"]]
    components = _read_json("reports/audit.cdx.json")["components"]
    yield ""
    yield from guide.say(
        f"The first file has evidence for {len(states)} NIST controls, and {states.count('not-satisfied')} of them "
        f"are not satisfied. The second lists {len(components)} components, from packages to firmware."
    )


def _sign_a_report(guide: _Guide) -> Iterator[str]:
    yield from guide.say("The key was made for this tour. edited.json is the report, with its verdict changed.")
    edited = Path(_REPORT).read_bytes().replace(b'"noncompliant"', b'"compliant"', 1)
    Path("edited.json").write_bytes(edited)
    yield from guide.run(f"gpupolicy sign {_REPORT} --key demo-key.pem -o audit.sig", "^SIGNED")
    yield from guide.run(f"gpupolicy verify {_REPORT} --signature audit.sig --key demo-key.pub", "VERIFIED")
    yield from guide.run("gpupolicy verify edited.json --signature audit.sig --key demo-key.pub", "VERIFIED")


def _closing(guide: _Guide, kept_in: str | None) -> Iterator[str]:
    yield "To try the commands above, and to see their whole output:"
    if kept_in:
        yield f"  cd {shlex.quote(kept_in)}"
    else:
        yield "  gpupolicy demo --files tour && cd tour"
    yield "Then:"
    yield "  gpupolicy demo --save html    # the audit, energy, history and sweep as pages"
    yield "  sudo gpupolicy audit          # check this machine; nothing is changed"
    yield "  gpupolicy --help              # every command, also for images and rollouts"


def _read_json(path: str) -> Any:
    return json.loads(Path(path).read_bytes())


_PARTS = {
    "Audit a fleet": _audit_a_fleet,
    "Check your own packages against the next kernel": _check_site_packages,
    "Judge a bug report, and write the repair ticket": _judge_a_bug_report,
    "Find who has a CVE": _find_a_cve,
    "Look back over twelve weeks": _look_back,
    "Keep jobs off bad nodes": _gate_nodes,
    "Measure energy, and check power budgets": _measure_energy,
    "Choose a power cap": _choose_a_cap,
    "Export for a security review": _export_for_a_review,
    "Sign a report, and verify it": _sign_a_report,
}
