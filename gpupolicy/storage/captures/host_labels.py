"""Takes apart the output of several hosts, as pdsh, clush, srun, kubectl and Ansible label it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from gpupolicy.model import hostlist
from gpupolicy.model.errors import InputError

# `gpu01: LINE` from pdsh and clush, ` 3: LINE` from `srun -l`, and `[pod/probe-x7k2/probe] LINE` from kubectl.
_PREFIX = r"(?: *(?P<host>[\w.@-]{1,253}):(?: |$)|\[(?P<pod>pod/[^\]\s]{1,253})\] )"
_PREFIXED_LINE = re.compile(_PREFIX)
# Programs start their own messages in the same way.
_NOT_HOSTS = ("warning", "error", "note", "srun", "salloc", "slurmstepd", "clush", "ssh", "sudo", "bash", "-bash", "sh")
_FIRST_WORDS = r"-----BEGIN |<\?xml|<nvidia_smi_log|=+NVSMI|Start of NVIDIA|[{\[]|Unable to |NVIDIA-SMI"
_PREFIXED_START = re.compile(rf"(?m)^{_PREFIX}(?:\S+Z )?(?:{_FIRST_WORDS})")  # kubectl may add the time
_HEADING = re.compile(
    r"(?m)^(?:-{15,16}\n(?P<folded>\S+?)(?: \(\d+\))?\n-{15,16}"  # clush -b, dshbak
    r"|==> (?P<file>.{1,500}) <=="  # head, tail
    r"|(?P<host>[\w.-]{1,253}) \| (?P<outcome>(?:CHANGED|SUCCESS|FAILED|UNREACHABLE)\b.*))\n"  # ansible -a
)
# What pdsh and clush say themselves: `pdsh@head: gpu03: ssh exited with exit code 255`.
_RUNNER_SAYS = re.compile(r"(?m)^(?:pdsh@[\w.-]+|clush|srun: error): (\S+?)(?: \(\d+\))?: (.*)\n?")
_LOOK_AHEAD = 1 << 20


@dataclass
class Labelled:
    outputs: dict[str, str] = field(default_factory=dict)  # by host. The lines of no host are under ""
    failures: dict[str, str] = field(default_factory=dict)  # by host, what the runner says went wrong


def split(text: str, first_start: int) -> Labelled:
    """Return each host's own output, or nothing if no label comes before the first document has started."""
    end = min(first_start, _LOOK_AHEAD)
    has_headings = _HEADING.search(text, 0, end) is not None
    if not has_headings and not _PREFIXED_START.search(text, 0, end):
        return Labelled()
    labelled = Labelled()
    for folded, said in _RUNNER_SAYS.findall(text):
        labelled.failures.update(dict.fromkeys(_names(folded), said))
        _check_number_of_hosts(labelled)
    text = _RUNNER_SAYS.sub("", text)
    if has_headings:
        _add_by_heading(labelled, text)
    else:
        _add_by_prefix(labelled, text)
    for name in labelled.failures:
        labelled.outputs.setdefault(name, "")
    return labelled


def pod_of(label: str) -> str:
    """Return `pod/probe-x7k2` for one of that pod's containers, and any other label as it is."""
    if label.startswith("pod/"):
        return label.rpartition("/")[0]
    return label


def _add_by_prefix(labelled: Labelled, text: str) -> None:
    """The lines of different hosts may alternate."""
    lines: dict[str, list[str]] = {}
    for line in text.split("\n"):
        prefix = _PREFIXED_LINE.match(line)
        name = prefix and (prefix["host"] or prefix["pod"])
        if prefix and name and name.lower() not in _NOT_HOSTS:
            lines.setdefault(name, []).append(line[prefix.end() :])
        else:
            lines.setdefault("", []).append(line)
    labelled.outputs = {name: "\n".join(own) + "\n" for name, own in lines.items()}
    _check_number_of_hosts(labelled)


def _add_by_heading(labelled: Labelled, text: str) -> None:
    headings = list(_HEADING.finditer(text))
    ends = [heading.start() for heading in headings] + [len(text)]
    labelled.outputs[""] = text[: ends[0]]
    for heading, end in zip(headings, ends[1:], strict=True):
        output = text[heading.end() : end]
        if heading["folded"]:
            names = _names(heading["folded"])
        else:
            names = [heading["host"] or heading["file"]]
        for name in names:
            labelled.outputs[name] = labelled.outputs.get(name, "") + output
        if (heading["outcome"] or "").startswith(("FAILED", "UNREACHABLE")):
            labelled.failures[heading["host"]] = heading["outcome"].rstrip(" >={")
        _check_number_of_hosts(labelled)


def _check_number_of_hosts(labelled: Labelled) -> None:
    if len(labelled.outputs) + len(labelled.failures) > hostlist.HOST_LIMIT:
        raise InputError(f"a saved file names more than {hostlist.HOST_LIMIT} hosts, which is the limit")


def _names(folded: str) -> list[str]:
    try:
        return hostlist.expand(folded)
    except ValueError:
        return [folded]
