"""YAML as a tree of text with line numbers. No scalar is given a type here: stock loading makes 550.120 into 550.12."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml.reader import ReaderError

from gpupolicy.model.errors import InputError

NODE_LIMIT = 50_000
DEPTH_LIMIT = 32
_NO_BREAK_SPACE = "\xa0"
_TAGS = (None, *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "seq", "map")))


@dataclass
class Node:
    line: int
    text: str | None = None
    quoted: bool = False
    items: list[Node] | None = None
    pairs: list[tuple[Node, Node]] | None = None
    size: int = 1  # with aliases expanded

    @property
    def is_blank(self) -> bool:
        return self.text == "" and not self.quoted

    @property
    def is_null(self) -> bool:
        return self.text in ("null", "Null", "NULL", "~") and not self.quoted

    def describe(self) -> str:
        return "a list" if self.items is not None else "a mapping" if self.pairs is not None else repr(self.text)[:60]


@dataclass
class _Builder:
    path: str
    events: Iterator[Any]
    anchors: dict[str, Node] = field(default_factory=dict)
    size: int = 0
    quoted_spans: list[tuple[int, int]] = field(default_factory=list)  # where each quoted or block value is

    def refuse(self, event: Any, why: str) -> InputError:
        return InputError(f"{self.path}:{event.start_mark.line + 1}: {why}")

    def node(self, event: Any, depth: int) -> Node:
        if depth > DEPTH_LIMIT:
            raise self.refuse(event, f"is nested more than {DEPTH_LIMIT} levels deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(event, f"*{event.anchor} names no earlier anchor; quote a value that starts with '*'")
            return self.count(event, self.anchors[event.anchor])
        if event.tag not in _TAGS:
            raise self.refuse(event, f"the tag {event.tag} is not supported; quote a value that starts with '!'")
        node = self.count(event, Node(event.start_mark.line + 1))
        if isinstance(event, yaml.ScalarEvent):
            node.text, node.quoted = event.value, bool(event.style or event.tag)
            if event.style and event.start_mark and event.end_mark:
                self.quoted_spans.append((event.start_mark.index, event.end_mark.index))
        else:
            children = []
            while not isinstance(child := next(self.events), yaml.CollectionEndEvent):
                children.append(self.node(child, depth + 1))
            node.size += sum(child.size for child in children)
            if isinstance(event, yaml.SequenceStartEvent):
                node.items = children
            else:
                node.pairs = _with_merges(list(zip(children[::2], children[1::2], strict=True)))
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def count(self, event: Any, node: Node) -> Node:
        self.size += node.size
        if self.size > NODE_LIMIT:
            raise self.refuse(event, f"has more than {NODE_LIMIT} values once its aliases are expanded")
        return node


def _with_merges(pairs: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    """Resolves `<<: *anchor`, where the mapping's own keys win."""
    own: list[tuple[Node, Node]] = []
    inherited: list[tuple[Node, Node]] = []
    for key, value in pairs:
        sources = value.items or [value]
        if key.text == "<<" and not key.quoted and all(source.pairs is not None for source in sources):
            inherited += [pair for source in sources for pair in source.pairs or ()]
        else:
            own.append((key, value))
    seen = {key.text for key, _ in own}
    for key, value in inherited:
        if key.text not in seen:
            seen.add(key.text)
            own.append((key, value))
    return own


def parse(text: str, path: str) -> Node:
    """Returns the one document of a YAML file.

    Text that is copied from a web page has no-break spaces, which count as spaces. A quoted or block value keeps its
    own, unless the copy left no ordinary space in the whole file.
    """
    spaced = text.replace(_NO_BREAK_SPACE, " ")
    root, quoted_spans = _parse(spaced, path)
    if spaced != text and " " in text:
        root, _ = _parse(_with_original_values(spaced, text, quoted_spans), path)
    return root


def _with_original_values(spaced: str, original: str, spans: list[tuple[int, int]]) -> str:
    """Returns `spaced` with the no-break spaces of `original` inside each span, apart from those that indent."""
    characters = list(spaced)
    for start, end in spans:
        # An anchor, a tag or a block's header comes before the value's first quote or line break.
        for run in re.compile(r"""["'].*|\n\s*(.*)""").finditer(spaced, start, end):
            first, last = run.span(run.lastindex or 0)
            characters[first:last] = original[first:last]
    return "".join(characters)


def _parse(text: str, path: str) -> tuple[Node, list[tuple[int, int]]]:
    builder = _Builder(path, iter(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))))
    try:
        nodes = [
            builder.node(next(builder.events), 0) for e in builder.events if isinstance(e, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(error, text, path)) from None
    except ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        raise InputError(f"{path}:{line}: holds a control character") from None
    nodes = [node for node in nodes if not node.is_blank]
    if not nodes:
        raise InputError(f"{path}:1: is empty")
    if len(nodes) > 1:
        raise InputError(f"{path}:{nodes[1].line}: starts a second YAML document; keep one in each file")
    return nodes[0], builder.quoted_spans


def _explain(error: yaml.MarkedYAMLError, text: str, path: str) -> str:
    lines = text.split("\n")
    number = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    hint = ""
    if "\t" in lines[number][: len(lines[number]) - len(lines[number].lstrip())]:
        hint = "; indent with spaces, not tabs"
    elif re.search(r"(?:[:,-]\s+|\[\s*)[>!*]", lines[number]):
        hint = "; quote a value that starts with '>', '!' or '*', as in \">=580\""
    elif lines[number].startswith("```"):
        hint = "; remove the Markdown fence"
    elif error.context_mark and error.context_mark.line != number:
        hint = f" {error.context} that starts on line {error.context_mark.line + 1}"
    return f"{path}:{number + 1}: is not valid YAML: {error.problem}{hint}"
