"""Parses a JSON document one value at a time, so that its text is never in memory as a whole.

Only the punctuation of the outer objects and lists is read here. Python's `json` parses each value, so this takes
what `json.loads` takes, such as half a surrogate pair, and names a mistake in the same words.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

# For the name of a list, a function that gets its items one by one and returns what to keep in its place.
# For the name of an object, the same for the fields of that object.
ListReaders = Mapping[str, "Callable[[Iterator[Any]], Any] | ListReaders"]

PIECE_LENGTH = 1 << 20
# Text that ends inside a number, an escape or `-Infinity` stops the parser at most this far from its end.
_LONGEST_TOKEN = 16
_SKIPPED_LEVELS = 4  # down to one observation of OSCAL, the deepest of the long lists that gpupolicy writes
_SPACE = re.compile(r"[ \t\n\r]*")
_DECODER = json.JSONDecoder()


class NotJsonError(Exception):
    """The text has a mistake in this line."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class ValueTooLongError(Exception):
    """A value that must be parsed at once is over the limit."""


def with_lists_read(document: Mapping[str, Any], list_readers: ListReaders) -> dict[str, Any]:
    """Return what `JsonStream.object` would, for a document that is already parsed."""
    fields = dict(document)
    for name, reader in list_readers.items():
        value = fields.get(name)
        if isinstance(value, dict) and isinstance(reader, Mapping):
            fields[name] = with_lists_read(value, reader)
        elif isinstance(value, list) and callable(reader):
            fields[name] = reader(iter(value))
    return fields


class JsonStream:
    """JSON text that `read` returns in pieces of at most a given length, and then as an empty string."""

    def __init__(self, read: Callable[[int], str], value_limit: int) -> None:
        self._read = read
        self._value_limit = value_limit
        self._text = ""
        self._position = 0
        self._lines_dropped = 0

    def skip_to(self, character: str) -> bool:
        """Pass over any text before the next such character. Return False if there is none."""
        while (found := self._text.find(character, self._position)) < 0:
            self._position = len(self._text)
            if not self._read_more():
                return False
        self._position = found
        return True

    def object(self, list_readers: ListReaders, only: Container[str] | None = None) -> dict[str, Any]:
        """Return the object that starts here. The lists that have a reader are replaced by what it returns.

        If `only` names some fields, the others are checked, but have the value None.
        """
        fields: dict[str, Any] = {}
        for _ in self._entries(closer="}"):
            name = self._name()
            if only is None or name in only:
                fields[name] = self._field(list_readers.get(name))
            else:
                self._skip(_SKIPPED_LEVELS)
                fields[name] = None
        return fields

    def _name(self) -> str:
        """Return a field's name, and pass over the colon after it."""
        if self._next_character() != '"':
            raise self._mistake("Expecting property name enclosed in double quotes", self._position)
        name: str = self._value()
        self._expect(":")
        return name

    def _skip(self, levels: int) -> None:
        """Pass over a value. Only what is more than `levels` deep in it is parsed at once."""
        opener = self._next_character()
        if levels and opener == "{":
            for _ in self._entries(closer="}"):
                self._name()
                self._skip(levels - 1)
        elif levels and opener == "[":
            for _ in self._entries(closer="]"):
                self._skip(levels - 1)
        else:
            self._value()

    def _field(self, reader: Callable[[Iterator[Any]], Any] | ListReaders | None) -> Any:
        opener = self._next_character()
        if opener == "{" and isinstance(reader, Mapping):
            return self.object(reader)
        if opener == "[" and callable(reader):
            items = (self._value() for _ in self._entries(closer="]"))
            kept = reader(items)
            for _ in items:  # a reader may stop early
                pass
            return kept
        return self._value()

    def _entries(self, closer: str) -> Iterator[None]:
        """Pass over the brackets and commas of the object or list that starts here, and pause before each entry."""
        self._position += 1
        if self._next_character() != closer:
            yield
            while self._next_character() != closer:
                self._expect(",")
                yield
        self._position += 1

    def _expect(self, delimiter: str) -> None:
        if self._next_character() != delimiter:
            raise self._mistake(f"Expecting '{delimiter}' delimiter", self._position)
        self._position += 1

    def _next_character(self) -> str:
        """Pass over white space, and return the character after it, or an empty string at the end."""
        while True:
            space = _SPACE.match(self._text, self._position)
            assert space
            self._position = space.end()
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def _value(self) -> Any:
        """Parse the next value. If the end of the text so far may have cut it, read more and parse it again."""
        self._next_character()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                may_be_cut = self._is_near_the_end(error.pos) or error.msg.startswith("Unterminated string")
                if not may_be_cut or not self._read_more():
                    raise self._mistake(error.msg, error.pos) from None
                continue
            if not self._is_near_the_end(end) or not self._read_more():
                self._position = end
                return value

    def _is_near_the_end(self, position: int) -> bool:
        return len(self._text) - position <= _LONGEST_TOKEN

    def _read_more(self) -> bool:
        """Drop the text that is done with, and add a piece. At the end, change nothing and return False.

        The text of a long value doubles each time, so that parsing it again and again takes linear time.
        """
        waiting = len(self._text) - self._position
        room = self._value_limit + _LONGEST_TOKEN + 1 - waiting
        if room <= 0:
            raise ValueTooLongError
        piece = self._read(min(max(PIECE_LENGTH, waiting), room))
        if not piece:
            return False
        self._lines_dropped += self._text.count("\n", 0, self._position)
        self._text = self._text[self._position :] + piece
        self._position = 0
        return True

    def _mistake(self, message: str, position: int) -> NotJsonError:
        return NotJsonError(message, self._lines_dropped + self._text.count("\n", 0, position) + 1)
