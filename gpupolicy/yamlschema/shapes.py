"""The shapes that a YAML value can be asked to have.

One declaration reads a value, reports its mistakes, merges layers and describes itself as JSON Schema, so these
four cannot drift apart. A value passes through three steps:

1. `read` turns a node into dicts, lists and parsed scalars.
2. `merge` lays one such value over another, when one file extends another.
3. `build` makes the frozen model from the result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.model.origin import Origin
from gpupolicy.yamlschema.document import Node

PROBLEM_LIMIT = 100
_KEY_LENGTH_LIMIT = 200
# What `read` returns for a value with a mistake. Reading goes on, so that all mistakes are reported at once.
INVALID: Any = object()
Schema = dict[str, Any]


@dataclass
class Reader:
    """Collects the mistakes and the line of each key while one file is read."""

    file: str
    problems: list[tuple[int, str]] = field(default_factory=list)  # the line and the message
    origins: dict[str, Origin] = field(default_factory=dict)  # dotted key: where it was written
    rejected: set[str] = field(default_factory=set)  # the dotted keys that have a mistake

    def messages(self) -> list[str]:
        """Return the mistakes in the order of their lines. One that an alias repeats is given once."""
        distinct = dict.fromkeys(self.problems)
        by_line = sorted(distinct, key=itemgetter(0))
        return [f"{self.file}:{line}: {message}" for line, message in by_line]

    def locate(self, path: str, node: Node) -> None:
        """Record where a dotted key was written."""
        self.origins[path] = Origin(self.file, node.line)

    def reject(self, node: Node, path: str, message: str) -> Any:
        """Record a mistake and return INVALID. Raises InputError when there are too many to go on."""
        if path:
            message = f"{path}: {message}"
        self.problems.append((node.line, message))
        self.rejected.add(path)
        if len(self.problems) > PROBLEM_LIMIT:
            stopped = f"{self.file}:{node.line}: stopped after {PROBLEM_LIMIT} mistakes"
            raise InputError(*self.messages()[:PROBLEM_LIMIT], stopped)
        return INVALID


class Shape:
    """The base class of all shapes."""

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        """Return the node's value, or INVALID. `path` is its dotted key, such as `gpus.count`."""
        raise NotImplementedError

    def merge(self, below: Any, above: Any) -> Any:
        """Return what two layers give together. Unless a shape says otherwise, the later layer wins."""
        return above

    def build(self, value: Any) -> Any:
        """Return the final form of a value that was read and merged."""
        return value

    def schema(self) -> Schema:
        """Return the shape as JSON Schema."""
        raise NotImplementedError

    def show(self, value: Any) -> str:
        """Return a built value as a user would write it. The documentation shows defaults with this."""
        return str(value)

    def words(self) -> tuple[str, ...]:
        """Return the words that a user may choose from, if the shape is a choice."""
        return ()


@dataclass
class Scalar(Shape):
    """A single value. `parse` raises ValueError with a message for the user, and `spell` is its inverse."""

    parse: Callable[[str], Any]
    json: Schema
    may_be_blank: bool = False
    verbatim: bool = False  # keep the white space around it
    spell: Callable[[Any], str] = str
    choices: tuple[str, ...] = ()

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        """Return what `parse` makes of the node's text."""
        if node.text is None:
            return reader.reject(node, path, f"expected one value, found {node.describe()}")
        text = node.text.strip()
        if node.is_null or not (text or self.may_be_blank):
            return reader.reject(node, path, "has no value")
        if self.verbatim:
            text = node.text
        try:
            return self.parse(text)
        except ValueError as error:
            return reader.reject(node, path, str(error))

    def schema(self) -> Schema:
        """Return the schema that the scalar was declared with."""
        return self.json

    def show(self, value: Any) -> str:
        """Return what `spell` makes of the value."""
        return self.spell(value)

    def words(self) -> tuple[str, ...]:
        """Return the choices, if there are any."""
        return self.choices


@dataclass
class Many(Shape):
    """A list. A single item needs no brackets. A later layer replaces the list, unless `adds` or `key` is set."""

    item: Shape
    finish: Callable[[list[Any]], Any] = tuple  # makes the final value, and may raise ValueError
    may_be_empty: bool = False
    adds: bool = False  # a later layer adds its items
    key: str | None = None  # the items are mappings, and layers merge those that have the same value for this key
    may_be_blank: bool = False  # nothing after the colon means an empty list

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        """Return the values of the items."""
        children = self._children(node)
        if not children and not self.may_be_empty:
            return reader.reject(node, path, "is an empty list, which nothing could meet; write null to drop the key")
        values = self._read_items(children, path, reader)
        if INVALID in values:
            return INVALID
        try:
            self.finish(values)  # only for its mistakes, while their line is known
        except ValueError as error:
            return reader.reject(node, path, str(error))
        return values

    def _children(self, node: Node) -> list[Node]:
        if self.may_be_blank and node.is_blank:
            return []
        if node.items is None:
            return [node]
        return node.items

    def _read_items(self, children: list[Node], path: str, reader: Reader) -> list[Any]:
        values = []
        first_lines: dict[str, int] = {}
        for index, child in enumerate(children):
            name = self._name_of(child)
            if name in first_lines:
                reader.reject(child, path, f"{self.key} '{name}' is already used on line {first_lines[name]}")
            elif name:
                first_lines[name] = child.line
            item_path = path
            if isinstance(self.item, Section):
                item_path = f"{path}.{name or index}"
                reader.locate(item_path, child)
            values.append(self.item.read(child, item_path, reader))
        return values

    def _name_of(self, child: Node) -> str:
        """Return the item's value for `key`, or "" if it has none."""
        if not self.key or not child.pairs:
            return ""
        for key, value in child.pairs:
            if key.text == self.key:
                return value.text or ""
        return ""

    def merge(self, below: Any, above: Any) -> Any:
        """Return the items of both layers as `key` or `adds` asks, or else those of the later layer."""
        if self.key:
            by_name = {item.get(self.key): item for item in below}
            for item in above:
                name = item.get(self.key)
                by_name[name] = self.item.merge(by_name.get(name, {}), item)
            return list(by_name.values())
        if self.adds:
            return below + [item for item in above if item not in below]
        return above

    def build(self, value: Any) -> Any:
        """Return what `finish` makes of the built items."""
        return self.finish([self.item.build(item) for item in value])

    def schema(self) -> Schema:
        """Return a schema that allows a list, or one item alone."""
        array = {"type": "array", "items": self.item.schema()}
        if not self.may_be_empty:
            return {"anyOf": [array | {"minItems": 1}, self.item.schema()]}
        return {"anyOf": [array, self.item.schema()]}

    def show(self, value: Any) -> str:
        """Return the items in brackets."""
        items = ", ".join(self.item.show(item) for item in value)
        return f"[{items}]"

    def words(self) -> tuple[str, ...]:
        """Return the choices for an item."""
        return self.item.words()


def _has_value(value: Any) -> bool:
    return value is not None and value is not INVALID


def _or_null(shape: Shape) -> Schema:
    return {"anyOf": [shape.schema(), {"type": "null"}]}


class _Mapping(Shape):
    """Keys and values. A null value stays as None until `build`, so that it can cancel a lower layer's value."""

    nullable = True

    def child(self, key: str) -> Shape:
        """Return the shape of this key's value."""
        raise NotImplementedError

    def name(self, key: str) -> str:
        """Return the key as it is stored. Raises ValueError if the key is not allowed."""
        raise NotImplementedError

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        """Return a dict of the values, in which a value with a mistake is INVALID."""
        if node.is_blank:
            return {}
        if node.pairs is None:
            return reader.reject(node, path, f"expected keys and values, found {node.describe()}")
        values: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        for key, value in node.pairs:
            written = key.text or key.describe()
            try:
                name = self.name(written[:_KEY_LENGTH_LIMIT])
            except ValueError as error:
                reader.reject(key, path, str(error))
                continue
            if name in first_lines:
                reader.reject(key, path, f"duplicate key '{key.text}'; it is already on line {first_lines[name]}")
            else:
                first_lines[name] = key.line
            child_path = f"{path}.{name}" if path else name
            reader.locate(child_path, key)
            if value.is_null and self.nullable:
                values[name] = None
            else:
                values[name] = self.child(name).read(value, child_path, reader)
        return values

    def merge(self, below: Any, above: Any) -> Any:
        """Return the keys of both layers. Where both have a value, that key's shape merges them."""
        merged = dict(below)
        for key, value in above.items():
            if _has_value(value) and _has_value(merged.get(key)):
                merged[key] = self.child(key).merge(merged[key], value)
            else:
                merged[key] = value
        return merged

    def build(self, value: Any) -> Any:
        """Return a dict of the built values, without those that are null or have a mistake."""
        built = {}
        for key, item in value.items():
            if _has_value(item):
                built[key] = self.child(key).build(item)
        return built


class Key(NamedTuple):
    """One key of a Section: the shape of its value, and what the documentation says about it."""

    shape: Shape
    description: str = ""


@dataclass
class Section(_Mapping):
    """A mapping with fixed keys. `make` is called with the keys that are set, as keyword arguments."""

    make: Callable[..., Any]
    keys: Mapping[str, Key]
    required: tuple[str, ...] = ()
    nullable: bool = True

    def child(self, key: str) -> Shape:
        """Return the shape that was declared for this key."""
        return self.keys[key].shape

    def name(self, key: str) -> str:
        """Return the key, or raise ValueError with the key that was probably meant."""
        if key not in self.keys:
            raise ValueError(f"unknown key '{key}'{self._hint(key)}")
        return key

    def _hint(self, unknown: str) -> str:
        """Suggest a key one level down, as `power.cap` for `cap`, or else a key that is spelt alike."""
        for outer, (shape, _) in self.keys.items():
            if not isinstance(shape, Section):
                continue
            for inner in shape.keys:
                if unknown in (inner, f"{outer}.{inner}"):
                    return f"; did you mean '{outer}.{inner}'?"
        return did_you_mean(unknown, self.keys) or f"; the keys are {', '.join(self.keys)}"

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        """Return a dict of the values, or INVALID if a required key is missing or has a mistake."""
        values = super().read(node, path, reader)
        if values is INVALID:
            return INVALID
        missing = [f"'{key}'" for key in self.required if values.get(key) is None]
        if missing:
            return reader.reject(node, path, f"needs {' and '.join(missing)}")
        for key in self.required:
            if values[key] is INVALID:
                return INVALID
        return values

    def build(self, value: Any) -> Any:
        """Return what `make` makes of the built values."""
        return self.make(**super().build(value))

    def schema(self) -> Schema:
        """Return a schema that allows only the declared keys."""
        properties = {}
        for name, key in self.keys.items():
            properties[name] = {"description": key.description, **_or_null(key.shape)}
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        if self.required:
            schema["required"] = list(self.required)
        return schema


@dataclass
class Table(_Mapping):
    """A mapping whose keys the user chooses, and whose values all have one shape."""

    key: Callable[[str], str]  # returns the key as it is stored, or raises ValueError
    value: Shape
    key_json: Schema

    def child(self, key: str) -> Shape:
        """Return the one shape of all values."""
        return self.value

    def name(self, key: str) -> str:
        """Return the key in its stored spelling."""
        return self.key(key)

    def schema(self) -> Schema:
        """Return a schema that allows any key that fits `key_json`."""
        return {"type": "object", "propertyNames": self.key_json, "additionalProperties": _or_null(self.value)}


def _unchanged(value: Any) -> Any:
    return value


@dataclass
class WordOrMapping(Shape):
    """One shape for a mapping, and another for anything else. A later layer replaces the whole value."""

    word: Shape
    mapping: Shape
    finish: Callable[[Any], Any] = _unchanged  # makes the final value of a mapping, and may raise ValueError

    def read(self, node: Node, path: str, reader: Reader) -> Any:
        """Return the value already built, since there is nothing to merge."""
        shape, finish = self.mapping, self.finish
        if node.pairs is None:
            shape, finish = self.word, _unchanged
        problems_before = len(reader.problems)
        value = shape.read(node, path, reader)
        if len(reader.problems) > problems_before:
            return INVALID
        try:
            return finish(shape.build(value))
        except ValueError as error:
            return reader.reject(node, path, str(error))

    def schema(self) -> Schema:
        """Return a schema that allows either shape."""
        return {"anyOf": [self.word.schema(), self.mapping.schema()]}
