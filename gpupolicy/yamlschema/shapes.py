"""The shapes that a YAML value can be asked to have.

One declaration reads a value, reports its mistakes, merges layers and describes itself as JSON Schema, so these
four cannot drift apart. `read` gives dicts and final leaf values, `merge` joins two of those, and `build` makes the
frozen model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.model.origin import Origin
from gpupolicy.yamlschema.document import Node

PROBLEM_LIMIT = 100
INVALID: Any = object()
Schema = dict[str, Any]


@dataclass
class Reader:
    """What is learnt while one file is read."""

    file: str
    problems: list[tuple[int, str]] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    rejected: set[str] = field(default_factory=set)  # the keys at which there was a problem

    def messages(self) -> list[str]:
        return [
            f"{self.file}:{line}: {text}" for line, text in sorted(dict.fromkeys(self.problems), key=lambda p: p[0])
        ]

    def reject(self, node: Node, path: str, why: str) -> Any:
        self.problems.append((node.line, f"{path}: {why}" if path else why))
        self.rejected.add(path)
        if len(self.problems) > PROBLEM_LIMIT:
            raise InputError(
                *self.messages()[:PROBLEM_LIMIT], f"{self.file}:{node.line}: stopped after {PROBLEM_LIMIT} mistakes"
            )
        return INVALID


class Shape:
    def read(self, node: Node, path: str, reader: Reader) -> Any:
        raise NotImplementedError

    def schema(self) -> Schema:
        raise NotImplementedError

    def merge(self, below: Any, above: Any) -> Any:
        return above

    def build(self, value: Any) -> Any:
        return value


@dataclass
class Scalar(Shape):
    """`parse` raises ValueError with a message for the user."""

    parse: Callable[[str], Any]
    json: Schema
    may_be_blank: bool = False
    verbatim: bool = False  # keep the white space around it

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        if node.text is None:
            return reader.reject(node, path, f"expected one value, found {node.describe()}")
        if not (node.text.strip() or self.may_be_blank) or node.is_null:
            return reader.reject(node, path, "has no value")
        try:
            return self.parse(node.text if self.verbatim else node.text.strip())
        except ValueError as error:
            return reader.reject(node, path, str(error))

    def schema(self) -> Schema:
        return self.json


@dataclass
class Many(Shape):
    """A list. One item needs no brackets. With `adds`, layers add up; with `key`, they merge by that key."""

    item: Shape
    finish: Callable[[list[Any]], Any] = tuple
    may_be_empty: bool = False
    adds: bool = False
    key: str | None = None
    may_be_blank: bool = False

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        nodes = [] if self.may_be_blank and node.is_blank else [node] if node.items is None else node.items
        if not nodes and not self.may_be_empty:
            return reader.reject(node, path, "is an empty list, which nothing could meet; write null to drop the key")
        values: list[Any] = []
        names: dict[str, int] = {}
        for index, child in enumerate(nodes):
            name = next((value.text for key, value in child.pairs or () if self.key and key.text == self.key), None)
            if name and names.setdefault(name, index) != index:
                reader.reject(child, path, f"{self.key} '{name}' is already used on line {nodes[names[name]].line}")
            own = f"{path}.{name or index}" if isinstance(self.item, Section) else path
            if own != path:
                reader.origins[own] = Origin(reader.file, child.line)
            values.append(self.item.read(child, own, reader))
        if any(value is INVALID for value in values):
            return INVALID
        try:
            self.finish(values)
        except ValueError as error:
            return reader.reject(node, path, str(error))
        return values

    def merge(self, below: Any, above: Any) -> Any:
        if self.key:
            merged = {item.get(self.key): item for item in below}
            for item in above:
                merged[item.get(self.key)] = self.item.merge(merged.get(item.get(self.key), {}), item)
            return list(merged.values())
        return [*below, *(item for item in above if item not in below)] if self.adds else above

    def build(self, value: Any) -> Any:
        return self.finish([self.item.build(item) for item in value])

    def schema(self) -> Schema:
        array = {"type": "array", "items": self.item.schema(), **({} if self.may_be_empty else {"minItems": 1})}
        return {"anyOf": [array, self.item.schema()]}


class _Mapping(Shape):
    """A null value stays as None until `build`, so that it can cancel a lower layer's."""

    nullable = True

    def child(self, key: str) -> Shape:
        raise NotImplementedError

    def name(self, key: str) -> str:
        """The key as it is stored. Raises ValueError."""
        raise NotImplementedError

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        if node.pairs is None and not node.is_blank:
            return reader.reject(node, path, f"expected keys and values, found {node.describe()}")
        values = {}
        for name, key, value in self._pairs(node, path, reader):
            own = f"{path}.{name}" if path else name
            reader.origins[own] = Origin(reader.file, key.line)
            values[name] = None if value.is_null and self.nullable else self.child(name).read(value, own, reader)
        return values

    def _pairs(self, node: Node, path: str, reader: Reader) -> Iterator[tuple[str, Node, Node]]:
        lines: dict[str, int] = {}
        for key, value in node.pairs or ():
            try:
                name = self.name((key.text or key.describe())[:200])
            except ValueError as error:
                reader.reject(key, path, str(error))
                continue
            if name in lines:
                reader.reject(key, path, f"duplicate key '{key.text}'; it is already on line {lines[name]}")
            lines.setdefault(name, key.line)
            yield name, key, value

    def merge(self, below: Any, above: Any) -> Any:
        merged = dict(below)
        for key, value in above.items():
            both = all(side is not None and side is not INVALID for side in (value, merged.get(key)))
            merged[key] = self.child(key).merge(merged[key], value) if both else value
        return merged

    def build(self, value: Any) -> Any:
        return {
            key: self.child(key).build(item) for key, item in value.items() if item is not None and item is not INVALID
        }


@dataclass
class Section(_Mapping):
    """Fixed keys, each with its shape and its line of documentation."""

    make: Callable[..., Any]
    keys: Mapping[str, tuple[Shape, str]]
    required: tuple[str, ...] = ()
    nullable: bool = True

    def child(self, key: str) -> Shape:
        return self.keys[key][0]

    def name(self, key: str) -> str:
        if key in self.keys:
            return key
        nested = [
            f"{outer}.{inner}" for outer, (s, _) in self.keys.items() if isinstance(s, Section) for inner in s.keys
        ]
        misplaced = next((f"; did you mean '{path}'?" for path in nested if key in (path, path.partition(".")[2])), "")
        raise ValueError(
            f"unknown key '{key}'"
            + (misplaced or did_you_mean(key, self.keys) or f"; the keys are {', '.join(self.keys)}")
        )

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        values = super().read(node, path, reader)
        missing = [] if values is INVALID else [key for key in self.required if values.get(key) is None]
        if missing:
            return reader.reject(node, path, f"needs {' and '.join(map(repr, missing))}")
        return INVALID if values is not INVALID and any(values[key] is INVALID for key in self.required) else values

    def build(self, value: Any) -> Any:
        return self.make(**super().build(value))

    def schema(self) -> Schema:
        properties = {
            key: {"description": text, "anyOf": [shape.schema(), {"type": "null"}]}
            for key, (shape, text) in self.keys.items()
        }
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": properties, "additionalProperties": False, **required}


@dataclass
class Table(_Mapping):
    """Keys of the user's choosing, all with one shape."""

    key: Callable[[str], str]
    value: Shape
    key_json: Schema

    def child(self, key: str) -> Shape:
        return self.value

    def name(self, key: str) -> str:
        return self.key(key)

    def schema(self) -> Schema:
        values = {"anyOf": [self.value.schema(), {"type": "null"}]}
        return {"type": "object", "propertyNames": self.key_json, "additionalProperties": values}


@dataclass
class WordOr(Shape):
    """One shape for a mapping and another for anything else. The value is replaced whole by a later layer."""

    word: Shape
    mapping: Shape
    finish: Callable[[Any], Any] = lambda value: value  # for the mapping; may raise ValueError

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        shape, before = self.word if node.pairs is None else self.mapping, len(reader.problems)
        value = shape.read(node, path, reader)
        if len(reader.problems) > before:
            return INVALID
        try:
            return shape.build(value) if node.pairs is None else self.finish(shape.build(value))
        except ValueError as error:
            return reader.reject(node, path, str(error))

    def schema(self) -> Schema:
        return {"anyOf": [self.word.schema(), self.mapping.schema()]}
