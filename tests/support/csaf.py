"""Made-up CSAF documents, shaped like NVIDIA's."""

import json
import re
from dataclasses import dataclass, field

DRIVER_TITLE = "Security Bulletin: NVIDIA GPU Display Driver - November 2026"
CUDA_TITLE = "Security Bulletin: NVIDIA CUDA Toolkit - November 2026"
HYPERVISORS = "XenServer, VMware vSphere, Red Hat Enterprise Linux KVM, Ubuntu"
LINUX_DRIVER = "The GPU driver for Linux contains a made-up flaw, where nothing happens."


@dataclass
class Line:
    """A line of a bulletin's table of updates."""

    product: str
    platform: str
    affected: str | None
    fixed: str | None


@dataclass
class Flaw:
    cve: str
    lines: list[Line] = field(default_factory=list)
    description: str = LINUX_DRIVER
    score: float | None = 7.8


def tesla(fixed, product="Tesla", system="Linux"):
    return Line(product, f"{system}(R{fixed[:3]})", f"All driver versions prior to {fixed}", fixed)


def guest(last_affected, fixed, platform=None, product="Guest driver"):
    platform = platform or f"Linux(R{last_affected[:3]} vGPU 19)"
    affected = f"{last_affected}(All versions prior to and including vGPU 19.6)"
    return Line(product, platform, affected, f"{fixed}(vGPU 19.7)")


def manager(last_affected, fixed, platform=None):
    return guest(last_affected, fixed, platform or f"{HYPERVISORS}(vGPU 19)", "Virtual GPU Manager")


def tool(product, fixed, platform="Windows, Linux"):
    return Line(product, platform, f"All versions prior to {fixed}", fixed)


def _vulnerability(flaw, leaves):
    """Return a vulnerability, and add its products to `leaves`, by platform."""
    statuses = {}
    for line in flaw.lines:
        for status, versions in (("known_affected", line.affected), ("fixed", line.fixed)):
            if versions is None:
                continue
            product_id = re.sub(r"\W+", "_", f"{line.platform} {line.product} {versions}".lower())
            product = {"name": versions, "product_id": product_id}
            leaf = {"category": "product_version", "name": line.product, "product": product}
            if leaf not in leaves.setdefault(line.platform, []):
                leaves[line.platform].append(leaf)
            if product_id not in statuses.setdefault(status, []):
                statuses[status].append(product_id)

    entry = {"cve": flaw.cve, "notes": [{"category": "summary", "text": flaw.description}]}
    if statuses:
        entry["product_status"] = statuses
    if flaw.score is not None and "known_affected" in statuses:
        cvss = {"version": "3.1", "baseScore": flaw.score}
        entry["scores"] = [{"cvss_v3": cvss, "products": list(statuses["known_affected"])}]
    return entry


def document(*flaws, number="9001", title=DRIVER_TITLE, day="2026-11-10", revision="1.0.0"):
    leaves = {}
    vulnerabilities = [_vulnerability(flaw, leaves) for flaw in flaws]
    unversioned = {"category": "product_name", "name": "Tesla", "product": {"name": "Tesla", "product_id": "tesla"}}
    branches = [{"category": "product_family", "name": "Family", "branches": [unversioned]}]
    for platform, products in leaves.items():
        branches.append({"category": "architecture", "name": platform, "branches": products})
    return {
        "document": {
            "category": "csaf_security_advisory",
            "csaf_version": "2.0",
            "publisher": {"category": "vendor", "name": "NVIDIA", "namespace": "https://www.nvidia.com/security"},
            "title": title,
            "tracking": {
                "id": number,
                "version": revision,
                "status": "final",
                "initial_release_date": f"{day}T00:00:00Z",
                "current_release_date": f"{day}T00:00:00Z",
                "revision_history": [{"date": day, "number": revision, "summary": "First"}],
            },
        },
        "product_tree": {"branches": [{"category": "vendor", "name": "NVIDIA", "branches": branches}]},
        "vulnerabilities": vulnerabilities,
    }


def driver_bulletin(fixed="580.200.01", **options):
    """Return a bulletin whose fix the simulated NVIDIA node does not have."""
    lines = [tesla(fixed), tesla("582.90", system="Windows"), guest("580.178.04", fixed)]
    return document(Flaw("CVE-2026-90001", lines), **options)


def sample_repository():
    """Return the text of each file of a small copy of NVIDIA's repository. One fix is misprinted."""
    misprinted = Flaw("CVE-2026-90002", [tesla("580.200.01"), guest("580.178.04", "508.200.01")], score=5.5)
    driver = document(Flaw("CVE-2026-90001", [tesla("580.200.01"), guest("580.178.04", "580.200.01")]), misprinted)
    other = Flaw("CVE-2026-90003", [tool("NeMo", "3.1")], "NeMo contains a made-up flaw.")
    files = {
        "2026/9001/9001.json": driver,
        "2026/9001/CVE-2026-90001.json": {"dataType": "CVE_RECORD"},
        "2026/9002/9002.json": document(other, number="9002", title="NeMo - November 2026", day="2026-11-17"),
    }
    return {name: json.dumps(content, indent=4) + "\n" for name, content in files.items()}


def places(value, path=()):
    """Yield the path of every value inside some JSON."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(inner, (*path, key))


def changed(content, path, value):
    """Return a copy of some JSON with another value at this path. `...` removes the value."""
    copy = json.loads(json.dumps(content))
    parent = copy
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return copy
