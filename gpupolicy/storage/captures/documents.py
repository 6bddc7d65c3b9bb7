"""Finds every document in a text by its content: one, or many that `cat` has joined."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gpupolicy.probe import frame
from gpupolicy.storage.captures import bug_report_sections, json_documents, nvidia_smi, nvidia_smi_text

_JSON = r'\{\s*"|\[\s*\{'
_JSON_START = re.compile(_JSON)
# What nvidia-smi, a shell, ssh, pssh and kubectl print in place of a host's output; and a report without its banner.
_COMPLAINTS = (
    r"NVIDIA-SMI (?:has failed|couldn't find)|Failed to initialize NVML|No devices were found"
    r"|(?:[-\w/]+: (?:line \d+: |\d+: )?)?(?:nvidia|amd|rocm)-smi: (?:command )?not found|Command '\w+-smi' not found"
    r"|ssh: |(?:\S+@\S+: )?Permission denied \(|Host key verification failed|\[\d+\] \S+ \[FAILURE\]"
    r"|Error from server|Attached GPUs +:"
)
# Each alternative starts with a fixed character, which lets the search skip quickly. The group names the kind.
_START = re.compile(
    rf"{frame.BEGIN}(?P<frame>)"
    rf"|{re.escape(bug_report_sections.START)}(?P<bug_report>)"
    rf"|{nvidia_smi.XML_START}(?P<xml>)"
    rf"|{nvidia_smi_text.BANNER}(?P<text>)"
    r'|\{"format": ?"gpupolicy(?P<snapshot>)'
    rf"|\n(?:[ \t]*(?P<json>{_JSON})"
    rf"|(?P<lost_gpus>{nvidia_smi.LOST_GPU.pattern}(?:\s*{nvidia_smi.LOST_GPU.pattern})*)"
    rf"|(?P<complaint>(?:{_COMPLAINTS}).*))"
)
_OF_A_LINE = ("json", "lost_gpus", "complaint")
_FIRST_AND_LAST_WORDS = {
    "frame": (frame.BEGIN, frame.END),
    "xml": (nvidia_smi.XML_START, nvidia_smi.XML_END),
    "bug_report": (bug_report_sections.START, bug_report_sections.END),
}
_LINE_AT_THE_MARGIN = re.compile(r"\n(?![ \t\n]|WARNING)")
# Two words or more, that are no prompt, warning or start of XML.
_WORDS = re.compile(r"(?m)^(?![$#]|<[?!]|WARNING|\S+[$#] )[ \t]*\S+[ \t]+\S")


@dataclass(frozen=True)
class Document:
    """`kind` is a group's name in `_START`, `damaged`, or `other` for text that is no evidence."""

    kind: str
    text: str = ""
    value: Any = None  # of JSON, what it decodes to
    problem: str = ""  # what is wrong with it, to follow the file's path
    lost_gpus: str = ""  # nvidia-smi's lines about the GPUs that this report leaves out


def first_start(text: str) -> int:
    """Return the place just after the first words of the first document, or the end of a text that has none."""
    for start in _START.finditer(f"\n{text}"):
        if start.lastgroup != "complaint":
            return start.end() - 1
    return len(text)


def has_first_words(text: str) -> bool:
    """Whether a document seems to start somewhere in this text."""
    return any(map(_opens_evidence, _START.finditer(f"\n{text}")))


def _opens_evidence(start: re.Match[str]) -> bool:
    """False for an error message, and for JSON of another program."""
    if start.lastgroup == "json":
        return json_documents.starts_as_evidence(start.string[start.start() : start.start() + 200])
    return start.lastgroup not in _OF_A_LINE


def find(text: str) -> Iterator[Document]:
    """Yield the documents in order, and what lies between them."""
    text = f"\n{text}"
    position = 0
    while start := _JSON_START.match(text, position) or _START.search(text, position):
        kind = start.lastgroup or "json"
        begin = _begin(start)
        yield from _between(text[position:begin])
        if kind in ("json", "snapshot"):
            document, position = _json(text, begin)
            yield document
        else:
            position = _end(kind, text, start)
            yield Document(kind, text[begin:position])
    yield from _between(text[position:])


def _begin(start: re.Match[str]) -> int:
    if start.lastgroup in _OF_A_LINE:
        return start.start(start.lastgroup)
    return start.start()


def _between(text: str) -> Iterator[Document]:
    if "\0" in text:
        yield Document("damaged", problem=": has data that is not text, such as a compressed file, after a document")
    elif _WORDS.search(text):
        yield Document("other")


def _end(kind: str, text: str, start: re.Match[str]) -> int:
    """Return where a document ends. One that was cut short ends where the next starts."""
    if kind == "text":
        return _end_of_text_report(text, start.end())
    if kind not in _FIRST_AND_LAST_WORDS:
        return start.end()
    first_words, last_words = _FIRST_AND_LAST_WORDS[kind]
    found = re.compile(f"{re.escape(first_words)}|{re.escape(last_words)}").search(text, start.end())
    if found and found[0] == last_words:
        return found.end()
    if found:
        limit = found.start()
    else:
        limit = len(text)
    if kind == "bug_report":
        return _end_of_cut_bug_report(text, start.end(), limit)
    following = _START.search(text, start.end(), limit)
    if following:
        return following.start()
    return limit


def _end_of_cut_bug_report(text: str, position: int, limit: int) -> int:
    """Another document can start only in its last section. A report under nvidia-smi's command line is its own."""
    last_section = text.rfind(bug_report_sections.DIVIDER, position, limit)
    for start in _START.finditer(text, max(last_section, position), limit):
        line_before = text[max(start.start() - 200, 0) : start.start()].rstrip().rpartition("\n")[2]
        is_its_own = start.lastgroup == "text" and "/nvidia-smi " in line_before
        if _opens_evidence(start) and not is_its_own:
            return start.start()
    return limit


def _end_of_text_report(text: str, position: int) -> int:
    """The text has no last line. It ends at the first line at the margin after its last GPU's heading."""
    end = len(text)
    for start in _START.finditer(text, position):
        is_its_own = start.lastgroup == "lost_gpus" or (start["complaint"] or "").startswith("Attached GPUs")
        if not is_its_own:
            end = start.start()
            break
    last_gpu = text.rfind("\nGPU 0", position, end)
    if last_gpu >= 0:
        following = _LINE_AT_THE_MARGIN.search(text, last_gpu + 1, end)
    else:
        following = None
    if following:
        return following.start()
    return end


def _json(text: str, begin: int) -> tuple[Document, int]:
    """Return the JSON that starts here, and where it ends."""
    try:
        value, end = json.JSONDecoder().raw_decode(text, begin)
    except json.JSONDecodeError as error:
        problem = f":{error.lineno - 1}: is cut short or is not JSON: {error.msg}"
    except (RecursionError, ValueError):
        problem = ": is nested too deeply or holds an enormous number"
    else:
        if json_documents.kind_of(value):
            return Document("json", value=value), end
        return Document("other", value=value), end
    if json_documents.starts_as_evidence(text[begin : begin + 200]):
        kind = "damaged"
    else:
        kind = "other"
    for start in _START.finditer(text, begin + 1):
        is_a_part_of_it = start.lastgroup == "json" and start[0].startswith(("\n ", "\n\t"))
        if not is_a_part_of_it:
            return Document(kind, problem=problem), start.start()
    return Document(kind, problem=problem), len(text)
