"""The probe's TOML reader against Python's own."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy.probe import toml
from gpupolicy.probe.node import ReadError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TEXT = st.text("ab .#=,[]{}\"'\\\n\té", max_size=6)
STRINGS = st.one_of(
    TEXT.map(json.dumps),
    TEXT.map("'{}'".format),
    TEXT.map("'''{}'''".format),
    TEXT.map('"""{}"""'.format),
    st.sampled_from(['"""\na \\  \n\n  b"""', '"\\U0001F600"', '"""a"""""', "'''\n[a]\nb = 1\n''''"]),
)
KEYS = st.lists(st.sampled_from(["a", "b", "c-1", "2", '"a"', "'a.b'", '""', '"\\u0062"']), min_size=1, max_size=3)
KEY = st.builds(str.join, st.sampled_from([".", " . "]), KEYS)
SCALARS = ["true", "false", "1_000", "-0", "0xff", "1.5e3", "-inf", "1979-05-27 07:32:00Z", "07:32:00", "1979-05-27"]
GAPS = st.sampled_from(["", " ", "\n", " # ] ' \n"])


def pairs(values):
    return st.builds("{} = {}".format, KEY, values)


def array(items, gap, last_comma):
    return "[" + gap + f",{gap}".join(items) + last_comma + gap + "]"


def inline_table(items):
    return "{ " + ", ".join(items) + " }"


def nested(values):
    arrays = st.builds(array, st.lists(values, max_size=3), GAPS, st.sampled_from(["", ","]))
    return arrays | st.lists(pairs(values), max_size=3).map(inline_table)


LINES = st.one_of(
    pairs(st.recursive(STRINGS | st.sampled_from(SCALARS), nested, max_leaves=4)),
    KEY.map("[{}]".format),
    KEY.map("[[ {} ]] # a = 1".format),
)


def as_the_probe_reads(value):
    """Return tomllib's value with None in place of each float and date."""
    if isinstance(value, dict):
        return {key: as_the_probe_reads(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_the_probe_reads(item) for item in value]
    return value if isinstance(value, str | int) else None


@settings(max_examples=600)
@given(st.lists(LINES, max_size=5), st.sampled_from(["\n", "\r\n"]))
def test_it_reads_and_refuses_what_tomllib_does(lines, newline):
    text = "\n".join(lines).replace("\n", newline)
    try:
        expected = as_the_probe_reads(tomllib.loads(text))
    except tomllib.TOMLDecodeError:
        with pytest.raises(ReadError, match="is not valid TOML at line"):
            toml.loads(text)
    else:
        assert toml.loads(text) == expected
