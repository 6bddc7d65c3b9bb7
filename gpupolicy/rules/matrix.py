"""matrix.supported and golden.current: versions, judged together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.model.units import count_of
from gpupolicy.rules import matrix_match
from gpupolicy.rules.base import Context, Finding, rule


@rule(
    "matrix.supported",
    title="The node matches one whole row of the matrix",
    why="Kernel, driver, firmware and runtime are qualified together. Each can be acceptable alone while the "
    "combination was never tested. A failure names the row that the fewest changes reach; among equals, the one "
    "with the fewest downgrades and then the least disruptive changes.",
    fix="Make the changes that the finding lists, or add the combination as a row once it is qualified.",
    reads="os-release, the kernel release, the loaded module, firmware, packages and runtimes",
    confirm="gpupolicy facts",
    keys=("matrix",),
    on_request=True,
    images=True,
)
def supported(context: Context) -> Iterator[Finding]:
    matrix, note = matrix_match.matrix_of(context)
    found = matrix_match.nearest(matrix, matrix_match.running(context))
    broken = f"no row matches; the nearest is {found.row.name}, {count_of(len(found.changes), 'change')} away"
    finding = matrix_match.verdict(found, f"row {found.row.name} matches{note}", broken + note)
    unloaded = any(change.column == "driver" and change.verb == "install" for change in found.changes)
    yield replace(finding, key=f"matrix.{found.index}", causes=("gpu.bound_driver", "boot.driver") * unloaded)


@rule(
    "golden.current",
    title="The golden versions are running",
    why="A node on another supported row works, but it is not what a fresh image would give.",
    fix="Install the golden versions and reboot.",
    reads="the kernel release, the loaded module, packages and runtimes",
    confirm="gpupolicy facts",
    severity="low",
    warning_only=True,
    keys=("golden",),
    on_request=True,
    images=True,
)
def golden(context: Context) -> Iterator[Finding]:
    found = matrix_match.compare(0, context.policy.golden.as_row(), matrix_match.running(context))
    finding = matrix_match.verdict(
        found, "the golden versions are running", "the node does not run the golden versions"
    )
    yield replace(finding, causes=("matrix.supported",) * bool(found.changes))
