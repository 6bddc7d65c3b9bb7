"""The probe as one script, for a Python that has nothing installed, and the shell line that finds such a Python."""

from __future__ import annotations

import base64
import json
import shlex
import sys
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from gpupolicy import probe

DEFAULT_TIMEOUT = 25.0
STARTUP_TIMEOUT_S = 15.0  # beyond the probe's own deadline: for connecting, starting up and stopping hung tools
NO_PYTHON = "gpupolicy: no Python 3.6 or later was found"
_PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python", "python3", "python")
_FOR_IMAGES = ("credentials", "jupyter_config")
_ABOUT = (
    "gpupolicy's probe. It reads this node, changes nothing, and prints a snapshot for `gpupolicy audit --snapshots`."
)
_SCRIPT = '''\
"""{about}"""
import sys

if sys.version_info < (3, 6):
    sys.exit({no_python!r})

import gc

gc.disable()  # it is short-lived, and drops little

import base64, importlib.machinery, json, zlib

REQUEST = json.loads({request!r})
SOURCES = json.loads(zlib.decompress(base64.b64decode({sources!r})).decode())
REQUEST["pynvml"] = {pynvml!r}


class Embedded:
    def find_spec(self, name, path=None, target=None):
        if name in SOURCES:
            is_package = any(other.startswith(name + ".") for other in SOURCES)
            return importlib.machinery.ModuleSpec(name, self, is_package=is_package)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), module.__dict__)

    def get_source(self, name):
        return SOURCES[name]


sys.meta_path.insert(0, Embedded())
from {entry} import main

main(REQUEST)
'''


def _packed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(), 3)).decode()


@cache
def _sources() -> str:
    folder = Path(probe.__file__).parent
    files = {".".join(file.relative_to(folder).with_suffix("").parts): file for file in sorted(folder.rglob("*.py"))}
    sources = {name: file.read_text("utf-8") for name, file in files.items() if name not in _FOR_IMAGES}
    return _packed(json.dumps({f"gpupolicy_probe.{name}".removesuffix(".__init__"): s for name, s in sources.items()}))


@cache
def _pynvml() -> str | None:
    """nvidia-ml-py's one file. It is found by path, since a package from the project `pynvml` can shadow it."""
    paths = (Path(folder, "pynvml.py") for folder in sys.path if folder and Path(folder) != Path.cwd())
    return next((_packed(path.read_text("utf-8")) for path in paths if path.is_file()), None)


def timeout_of(request: Mapping[str, Any]) -> float:
    return float(request.get("timeout") or DEFAULT_TIMEOUT)


def build(request: Mapping[str, Any], with_nvml: bool = True) -> bytes:
    text = json.dumps({**request, "timeout": timeout_of(request)})
    return _script(_ABOUT, "gpupolicy_probe.main", text, _sources(), _pynvml() if with_nvml else None)


def bundle(about: str, entry: str, sources: Mapping[str, str], request: Mapping[str, Any]) -> bytes:
    """Another program that travels as the probe does. `sources` is by module, and `entry` has `main(request)`."""
    return _script(about, entry, json.dumps(request), _packed(json.dumps(sources)), None)


def _script(about: str, entry: str, request: str, sources: str, pynvml: str | None) -> bytes:
    parts = {"about": about, "entry": entry, "request": request, "sources": sources, "pynvml": pynvml}
    return _SCRIPT.format(no_python=NO_PYTHON, **parts).encode()


def shell_line(python: str | None = None) -> str:
    """For `sh -c`. The script comes on standard input. Nothing is written on the node."""
    if python and not python.startswith("auto"):  # as in Ansible, it may be several words: /usr/bin/env python3
        return f"exec {shlex.join(shlex.split(python))} -I -S -B -"
    search = f'for p in {" ".join(_PYTHONS)}; do command -v "$p" >/dev/null && exec "$p" -I -S -B -; done'
    return f"{search}; echo {NO_PYTHON} >&2; exit 127"
