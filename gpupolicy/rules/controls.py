"""The titles of the NIST SP 800-53 r5 controls that rules name in their `controls`.

A rule is evidence towards a control, and never satisfies a control by itself. The titles are from
NIST's catalogue in usnistgov/oscal-content. Which rule has which controls is model-labelled.
"""

from __future__ import annotations

from collections.abc import Iterable

from gpupolicy.model.report import RuleText
from gpupolicy.model.version import natural_order

TITLES = {
    "AC-3": "Access Enforcement",
    "AC-6": "Least Privilege",
    "AC-14": "Permitted Actions Without Identification or Authentication",
    "CA-7": "Continuous Monitoring",
    "CM-2": "Baseline Configuration",
    "CM-2(2)": "Automation Support for Accuracy and Currency",
    "CM-3": "Configuration Change Control",
    "CM-6": "Configuration Settings",
    "CM-7": "Least Functionality",
    "CM-7(1)": "Periodic Review",
    "CM-7(2)": "Prevent Program Execution",
    "CM-8": "System Component Inventory",
    "CM-8(3)": "Automated Unauthorized Component Detection",
    "CM-14": "Signed Components",
    "IA-2": "Identification and Authentication (Organizational Users)",
    "IA-5": "Authenticator Management",
    "IA-5(6)": "Protection of Authenticators",
    "IA-5(7)": "No Embedded Unencrypted Static Authenticators",
    "RA-5": "Vulnerability Monitoring and Scanning",
    "SA-22": "Unsupported System Components",
    "SC-4": "Information in Shared System Resources",
    "SC-7": "Boundary Protection",
    "SC-12": "Cryptographic Key Establishment and Management",
    "SC-39": "Process Isolation",
    "SI-2": "Flaw Remediation",
    "SI-3": "Malicious Code Protection",
    "SI-4": "System Monitoring",
    "SI-7": "Software, Firmware, and Information Integrity",
    "SI-7(1)": "Integrity Checks",
    "SI-7(9)": "Verify Boot Process",
    "SI-13": "Predictable Failure Prevention",
}


def titles(rules: Iterable[RuleText]) -> dict[str, str]:
    """Return the controls of these rules, in order, each with its title.

    A site's check may name a control that has no title here.
    """
    controls: set[str] = set()
    for text in rules:
        controls.update(text.controls)
    return {control: TITLES.get(control, "") for control in sorted(controls, key=natural_order)}
