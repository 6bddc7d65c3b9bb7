"""The probe's TOML reader against Python's own, and containerd's settings in each spelling that TOML allows."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy.probe import toml
from gpupolicy.probe.node import ReadError
from tests.support.helpers import audited, worst
from tests.support.nodes import Nvidia

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TEXT = st.text("ab .#=,[]{}\"'\\\n\té", max_size=6)
STRINGS = st.one_of(
    TEXT.map(json.dumps),
    *(TEXT.map(lambda text, quote=quote: quote + text + quote) for quote in ("'", "'''", '"""')),
    st.sampled_from(['"""\na \\  \n\n  b"""', '"\\U0001F600"', '"""a"""""', "'''\n[a]\nb = 1\n''''"]),
)
KEYS = st.lists(st.sampled_from(["a", "b", "c-1", "2", '"a"', "'a.b'", '""', '"\\u0062"']), min_size=1, max_size=3)
KEY = st.builds(str.join, st.sampled_from([".", " . "]), KEYS)
SCALARS = ["true", "false", "1_000", "-0", "0xff", "1.5e3", "-inf", "1979-05-27 07:32:00Z", "07:32:00", "1979-05-27"]
GAPS = st.sampled_from(["", " ", "\n", " # ] ' \n"])


def pairs(values):
    return st.builds("{} = {}".format, KEY, values)


def nested(values):
    arrays = st.builds(
        lambda items, gap, comma: "[" + gap + f",{gap}".join(items) + comma + gap + "]",
        st.lists(values, max_size=3),
        GAPS,
        st.sampled_from(["", ","]),
    )
    return arrays | st.lists(pairs(values), max_size=3).map(lambda items: "{ " + ", ".join(items) + " }")


LINES = st.one_of(
    pairs(st.recursive(STRINGS | st.sampled_from(SCALARS), nested, max_leaves=4)),
    KEY.map("[{}]".format),
    KEY.map("[[ {} ]] # a = 1".format),
)


def as_the_probe_reads(value):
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


CRI = 'plugins."io.containerd.grpc.v1.cri".containerd'
SPELLINGS = {
    "table": f'[{CRI}.runtimes.nvidia.options]\nBinaryName = "PATH"',
    "inline table": f'[{CRI}.runtimes.nvidia]\noptions = {{ BinaryName = "PATH" }}',
    "nested inline tables": f"[{CRI}]\nruntimes = {{nvidia = {{options = {{BinaryName = 'PATH'}}}}}}",
    "dotted keys": f'{CRI}.runtimes.nvidia.options.BinaryName = "PATH"',
    "quoted keys and spaces": f'[ {CRI} . "runtimes" . \'nvidia.cdi\' . options ]\n"Binary\\u004eame" = "PATH"',
    "long string": f'[{CRI}.runtimes.nvidia.options]\nBinaryName = """\nPATH\\\n   """',
    "array of arrays": f'[{CRI}.runtimes.nvidia.options]\nx = [\n  ["a"],\n]\nBinaryName = "PATH"',
    "settings in a string": f"[{CRI}.runtimes.nvidia.options]\nBinaryName = 'PATH'\nx = '''\nBinaryName = 'runc'\n'''",
    "as Windows saves it": f'\ufeff[{CRI}.runtimes.nvidia.options]\r\nbinaryname = "PATH"\r',
}


def verdict(files):
    node = Nvidia(1)
    node.put({f"/etc/containerd/{name}": text for name, text in files.items()})
    return worst(audited(node, only=["runtime.containers"]), "runtime.containers")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_missing_runtime_fails_in_any_spelling(spelling):
    result = verdict({"config.toml": SPELLINGS[spelling].replace("PATH", "/opt/nvidia-runtime")})
    assert result.status == "fail"
    assert result.observed == "/opt/nvidia-runtime"
    present = verdict({"config.toml": SPELLINGS[spelling].replace("PATH", "/usr/bin/nvidia-container-runtime")})
    assert present.status == "pass"


MISSING = SPELLINGS["table"].replace("PATH", "/opt/nvidia-runtime")


@pytest.mark.parametrize(
    ("files", "status", "says"),
    [
        ({"config.toml": '"imports" = [ # ]\n "a.toml" ]', "a.toml": MISSING}, "fail", "does not exist"),
        (
            {"config.toml": "imports = ['d/*']", "d/a": "imports = ['../config.toml', '../b']", "b": MISSING},
            "fail",
            "does not exist",
        ),
        ({"config.toml": 'imports = [\n# "a.toml"\n]', "a.toml": MISSING}, "pass", ""),
        ({"config.toml": f"{CRI} = {{default_runtime_name = 'nvidia'}}"}, "fail", "is not defined"),
        ({"config.toml": "imports = ['a.toml']"}, "unknown", "imports /etc/containerd/a.toml, which does not exist"),
        ({"config.toml": "imports = ['a']", "a": "\npassword = hunter2"}, "unknown", "is not valid TOML at line 2"),
        ({"config.toml": f"{MISSING}\nBinaryName = 'runc'"}, "unknown", "is not valid TOML at line 3"),
        ({"config.toml": f"[{CRI}.runtimes.nvidia.options]\nBinaryName = 1"}, "unknown", "wrong type"),
        ({"config.toml": "a = " + "[" * 5000}, "unknown", "could not be parsed"),
    ],
)
def test_imports_and_faults(files, status, says):
    result = verdict(files)
    assert result.status == status
    assert says in result.message
    assert "hunter2" not in result.message


def test_a_docker_file_with_a_byte_order_mark_is_read():
    node = Nvidia(1)
    node.put({"/etc/docker/daemon.json": '\ufeff{"default-runtime": "gone"}'})
    assert worst(audited(node, only=["runtime.containers"]), "runtime.containers").observed == "gone"
