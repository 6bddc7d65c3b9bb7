"""security.mining: passive indicators of mining. Their weights are model-labelled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge import table
from gpupolicy.model.exposure import Suspect
from gpupolicy.model.reading import need
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, fail, missing, not_collected, ok

_STRONG = 2
_MEDIUM = 1
_WEAK = 0
# The probe's name for a sign: its weight and its text.
_SIGNS = {
    "pool": (_STRONG, "an argument is a mining pool's address"),
    "name": (_STRONG, "it has a known miner's name"),
    "disguise": (_STRONG, "it uses an accelerator under a kernel thread's name"),
    "options": (_MEDIUM, "it has a miner's options"),
    "scratch": (_MEDIUM, "it uses an accelerator and runs from a temporary folder or from memory"),
    "deleted": (_WEAK, "it uses an accelerator and its executable is deleted"),
}


@rule(
    "security.mining",
    title="No process shows a sign of mining",
    why="An open notebook is often used to start a miner. The rule looks for indicators, which are no "
    "proof. A strong indicator fails: a pool's address, a miner's name, or a kernel thread's name on "
    "a process that uses an accelerator. There are two medium indicators: a miner's options, and "
    "using an accelerator from a temporary folder. One of them gives a warning, and both together "
    "fail. A deleted executable does not count, because any upgrade leaves one behind.",
    fix="Ask the process's user before you act, and keep /proc/PID/exe as evidence. If the process "
    "is a miner, treat the account as compromised.",
    reads="each process's name, executable, arguments and open devices",
    confirm="ls -l /proc/PID/exe /proc/PID/fd; ps -ww -p PID",
    controls=("SI-3", "SI-4", "CM-7(2)"),
)
def mining(context: Context) -> Iterator[Finding]:
    """Weigh the signs of each process that the probe found suspect."""
    search = need(context.facts.exposure.mining)
    for suspect in search.suspects:
        yield from _check_suspect(suspect)
    for gap in search.gaps:
        yield missing(gap)
    yield from not_collected(table("mining")["miners"], search.sought, "mining")
    message = "no process shows an indicator of mining"
    if search.suspects:
        message += ", beyond a deleted executable"
    yield ok(message + context.pid_namespace_note)


def _check_suspect(suspect: Suspect) -> Iterator[Finding]:
    total_weight = 0
    texts = []
    for sign in suspect.signs:
        weight, text = _SIGNS.get(sign, (_MEDIUM, sign))
        total_weight += weight
        texts.append(text)
    owner = suspect.owner
    finding = fail(
        f"indicator of mining: {'; '.join(texts)}",
        "no indicator",
        str(owner),
        f"/proc/{owner.pid}",
        subject=f"{owner.process} of {owner.user}",
    )
    if total_weight >= _STRONG:
        yield finding
    elif total_weight >= _MEDIUM:
        yield replace(finding, status="warn", severity="medium")
