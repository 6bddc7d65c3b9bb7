"""The stream gives what the json module gives, wherever its pieces end."""

import io
import json
import random

import pytest

from gpupolicy.storage import json_stream
from gpupolicy.storage.json_stream import JsonStream, NotJsonError, ValueTooLongError

READERS = {"a": list, "b": {"a": list}}
SCALARS = [
    None,
    True,
    False,
    0,
    -12345678901234567890123,
    1.5e-300,
    float("-inf"),
    "",
    "\ud83d",
    "😀 é",
    '"{[,\\\n' * 9,
]


def value(chance, depth):
    kind = chance.randrange(3) if depth else 0
    if kind == 0:
        return chance.choice(SCALARS)
    if kind == 1:
        return [value(chance, depth - 1) for _ in range(chance.randrange(4))]
    return {name: value(chance, depth - 1) for name in chance.sample("abcd", chance.randrange(4))}


def text_of_an_object(chance):
    document = {name: value(chance, 5) for name in chance.sample("abcd", 3)}
    separators = chance.choice([(",", ":"), (" ,\n", "\t: ")])
    indent = chance.choice([None, 1])
    return json.dumps(document, indent=indent, separators=separators, ensure_ascii=chance.random() < 0.5)


def parse(text, readers=READERS, only=None, limit=1 << 20):
    parser = JsonStream(io.StringIO(text).read, limit)
    assert parser.skip_to("{")
    return parser.object(readers, only)


@pytest.mark.parametrize("piece_length", [1, 2, 7, 64, 10_000])
def test_any_layout_gives_the_same_values(monkeypatch, piece_length):
    monkeypatch.setattr(json_stream, "PIECE_LENGTH", piece_length)
    chance = random.Random(piece_length)
    for _ in range(150):
        text = text_of_an_object(chance)
        expected = json.loads(text)
        assert parse(text) == expected
        assert json_stream.with_lists_read(expected, READERS) == expected
        assert parse(text, only={"b"}) == {name: expected[name] if name == "b" else None for name in expected}


@pytest.mark.parametrize("piece_length", [1, 7, 10_000])
@pytest.mark.parametrize("only", [None, ()])
def test_a_mistake_is_found_where_the_json_module_finds_it(monkeypatch, piece_length, only):
    monkeypatch.setattr(json_stream, "PIECE_LENGTH", piece_length)
    chance = random.Random(piece_length)
    refused = 0
    for _ in range(300):
        text = text_of_an_object(chance)
        place = chance.randrange(1, len(text))
        text = text[:place] + chance.choice(["", text[place + 1 :], chance.choice(',:"]}x\\') + text[place:]])
        try:
            json.JSONDecoder().raw_decode(text)
        except json.JSONDecodeError as error:
            expected = (error.msg, error.lineno)
        else:
            parse(text, only=only)
            continue
        with pytest.raises(NotJsonError) as found:
            parse(text, only=only)
        if "trailing comma" not in expected[0]:  # the words of Python 3.13
            assert (str(found.value), found.value.line) == expected
        refused += 1
    assert refused > 150


def test_the_rest_of_a_list_is_checked_after_its_reader_stops():
    assert parse('{"a": [1, 2, 3], "c": 4}', {"a": next}) == {"a": 1, "c": 4}
    with pytest.raises(NotJsonError):
        parse('{"a": [1, 2 3], "c": 4}', {"a": next})


def test_the_limit_is_for_one_value():
    text = json.dumps({"a": ["x" * 98] * 50})
    assert len(parse(text, limit=100)["a"]) == 50
    with pytest.raises(ValueTooLongError):
        parse(text, readers={}, limit=100)


def test_an_early_mistake_is_not_taken_for_a_long_value():
    with pytest.raises(NotJsonError):
        parse('{"c": [1 2' + ", 3" * 1000 + "]}", limit=100)
