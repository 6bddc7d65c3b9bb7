"""containerd's settings are read in each spelling that TOML allows, and through imports."""

import pytest

from tests.support.helpers import audited, worst
from tests.support.nodes import Nvidia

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
    """Return the worst result of runtime.containers on a node with these files in /etc/containerd."""
    node = Nvidia(1)
    node.put({f"/etc/containerd/{name}": text for name, text in files.items()})
    return worst(audited(node, only=["runtime.containers"]), "runtime.containers")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_missing_runtime_fails_in_any_spelling(spelling):
    result = verdict({"config.toml": SPELLINGS[spelling].replace("PATH", "/opt/nvidia-runtime")})
    assert result.status == "fail"
    assert result.observed == "/opt/nvidia-runtime"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_installed_runtime_passes_in_any_spelling(spelling):
    result = verdict({"config.toml": SPELLINGS[spelling].replace("PATH", "/usr/bin/nvidia-container-runtime")})
    assert result.status == "pass"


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


def test_an_import_in_a_comment_is_not_followed():
    assert verdict({"config.toml": 'imports = [\n# "a.toml"\n]', "a.toml": MISSING}).status == "pass"


def test_a_docker_file_with_a_byte_order_mark_is_read():
    node = Nvidia(1)
    node.put({"/etc/docker/daemon.json": '\ufeff{"default-runtime": "gone"}'})
    assert worst(audited(node, only=["runtime.containers"]), "runtime.containers").observed == "gone"
