"""Finds the rows that a bulletin should have, by its own descriptions and its other rows, and does not have."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gpupolicy.csaf import names
from gpupolicy.csaf.fixes import driver_branch, unread_row
from gpupolicy.csaf.rows import Row
from gpupolicy.csaf.vulnerabilities import Vulnerability
from gpupolicy.knowledge.bulletins import NVIDIA_TOOLS

_IN_VGPU_MANAGER = re.compile(r"\b(?:virtual gpu manager|vgpu manager|vgpu plugin|host driver)\b")


def rows_of(vulnerabilities: Sequence[Vulnerability], title_components: Sequence[str]) -> Iterator[Row]:
    """Yield an unread row for each CVE that may concern a component for which it lists nothing."""
    tesla_branches = _linux_branches(vulnerabilities, "driver")
    for vulnerability in vulnerabilities:
        if not (vulnerability.listed or vulnerability.missing_ids or vulnerability.ambiguous):
            for component in title_components:
                yield unread_row(vulnerability, component, "no product is listed")
            continue
        if "driver" in title_components:
            for row in (*_omitted_tesla(vulnerability, tesla_branches), *_omitted_manager(vulnerability)):
                yield replace(row, omitted=True)
        yield from _omitted_tools(vulnerability, title_components)


def _linux_branches(vulnerabilities: Iterable[Vulnerability], kind: str) -> set[int]:
    branches = set()
    for vulnerability in vulnerabilities:
        for product in vulnerability.products(kind):
            if product.platform.is_linux and (branch := driver_branch(product)):
                branches.add(branch)
    return branches


def _subject(vulnerability: Vulnerability) -> str:
    """Return what a description is about: the words before `contains a vulnerability`."""
    return re.split(r" contains? |\. ", vulnerability.description, maxsplit=1)[0]


def _omitted_tesla(vulnerability: Vulnerability, tesla_branches: set[int]) -> Iterator[Row]:
    """Tesla, desktop and guest drivers of one branch are built from the same code, so they usually share a flaw."""
    subject = _subject(vulnerability)
    desktop = _linux_branches([vulnerability], names.DESKTOP)
    names_linux_driver = "linux" in subject and "driver" in subject
    if "guest" in subject or not (names_linux_driver or desktop):
        return
    tesla = _linux_branches([vulnerability], "driver")
    guest = _linux_branches([vulnerability], "vgpu_guest")
    # A branch that has no Tesla row in the whole bulletin is for desktops only, unless no branch has one.
    shared_desktop = desktop & tesla_branches if tesla_branches else desktop
    if omitted := (guest | shared_desktop) - tesla:
        yield unread_row(vulnerability, "driver", "guest or desktop drivers have a row, and Tesla has none", [*omitted])
    elif not (tesla or desktop or vulnerability.products("vgpu_manager")):
        yield unread_row(vulnerability, "driver", "the description names the Linux driver, and Tesla has no row")


def _omitted_manager(vulnerability: Vulnerability) -> Iterator[Row]:
    if _IN_VGPU_MANAGER.search(vulnerability.description) and not vulnerability.products("vgpu_manager"):
        yield unread_row(vulnerability, "vgpu_manager", "the description names the vGPU Manager, which has no row")


def _omitted_tools(vulnerability: Vulnerability, title_components: Sequence[str]) -> Iterator[Row]:
    subject = _subject(vulnerability)
    for component in names.components_in(subject):
        if component not in NVIDIA_TOOLS or component not in title_components:
            continue
        # DCGM Exporter is also a product, with rows of its own.
        if not vulnerability.products(component) and not names.optional_part(component, subject):
            yield unread_row(vulnerability, component, "the description names this component, which has no row")
