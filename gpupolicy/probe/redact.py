"""Takes secrets out of evidence, both on a node and when a saved file is read.

Other filters are arguments.py, grub_filter.py, smoke_output.py and vendors/log_lines.py.
"""

import re
from typing import Sequence

from .arguments import ArgumentFilter

# The name, the value and the rest of the line in: ID="ubuntu" # comment
# A quoted value may go on over several lines.
_OS_RELEASE_FIELD = re.compile(r"""(?m)^(\w+)=((?:"(?:\\.|[^"\\])*"|'[^']*'|\\\n|\S)*)(.*\n?)""")
_ONE_WORD = re.compile(r"""(["']?)[\w.+-]+\1""")  # ubuntu, or "24.04"


def kernel_arguments(text: str, named: Sequence[str]) -> str:
    """Return what may be kept of /proc/cmdline. `named` are the arguments that a policy names."""
    return ArgumentFilter(named).line(text) + "\n"


def os_release(text: str) -> str:
    """Return the two fields that name the system, such as `VERSION_ID="24.04"`.

    Image builders add other fields, which can be secret.
    """
    kept = ""
    for name, value, rest in _OS_RELEASE_FIELD.findall(text):
        if name in ("ID", "VERSION_ID") and _ONE_WORD.fullmatch(value):
            kept += f"{name}={value}"
            if rest.endswith("\n"):  # a line without its end may be cut short
                kept += "\n"
    return kept


def output(text: str) -> str:
    """Return the saved output of any command, without what looks like a secret."""
    # Its patterns take time to compile, and an audit has no use for them.
    from . import smoke_output

    return smoke_output.reduce(text, {})


def nvidia_xml(text: str) -> str:
    """Return the output of `nvidia-smi -q -x` without its process lists and its clock tables.

    Users choose the name in `<process_name>python train.py</process_name>`, and nvidia-smi does
    not escape it. So the name can contain any tag.
    """
    marked = re.sub(r"(?m)^(?=[ \t]*<gpu id=)", "\0", text.replace("\0", ""))
    kept = "".join(_without_processes(section) for section in marked.split("\0"))
    return re.sub(r"(?s)<supported_clocks>.*?(?:</supported_clocks>|\Z)", "", kept)


def _without_processes(section: str) -> str:
    """Cut the process lists out of one GPU's section of the XML."""
    start = re.search(r"<(?:accounted_)?processes>", section)
    if not start:
        return section
    if section.count("<gpu id=") > 1:  # the XML was saved without line breaks
        return re.sub(r"(?s)<((?:accounted_)?processes)>.*?(?:</\1>|\Z)", "", section)

    before = section[: start.start()]
    ends = list(re.finditer(r"</(?:accounted_)?processes>", section))
    if not ends:
        return before
    after = section[ends[-1].end() :]
    if "</gpu>" not in after or re.search(r"</?process_", after):
        return before  # the XML is cut short, and that end tag may be part of a name
    return before + after
