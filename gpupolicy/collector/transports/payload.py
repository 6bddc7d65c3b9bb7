"""The probe as one script, for a Python that has nothing installed, and the shell line that finds such a Python."""

from __future__ import annotations

import ast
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
_FOR_IMAGES = ("credentials", "first_boot", "jupyter_config")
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


def timeout_of(request: Mapping[str, Any]) -> float:
    """Return the seconds after which the probe gives up on whatever it still waits for."""
    return float(request.get("timeout") or DEFAULT_TIMEOUT)


def build(request: Mapping[str, Any], with_nvml: bool = True) -> bytes:
    """Return the probe with this request, as one script.

    Without NVML's bindings it must fit on a command line, so it then has no docstrings either.
    """
    pynvml = None
    if with_nvml:
        pynvml = _pynvml()
    request = {**request, "timeout": timeout_of(request)}
    return _script(_ABOUT, "gpupolicy_probe.main", request, _probe_sources(with_docstrings=with_nvml), pynvml)


def bundle(
    about: str, entry: str, sources: Mapping[str, str], request: Mapping[str, Any], with_nvml: bool = False
) -> bytes:
    """Return another program as one script. `sources` is by module name, and module `entry` has `main(request)`."""
    pynvml = None
    if with_nvml:
        pynvml = _pynvml()
    return _script(about, entry, request, _packed(json.dumps(sources)), pynvml)


def shell_line(python: str | None = None) -> str:
    """Return a line for `sh -c` that starts Python on the script from standard input. It writes no file."""
    if python and not python.startswith("auto"):  # as in Ansible, it may be several words: /usr/bin/env python3
        return f"exec {shlex.join(shlex.split(python))} -I -S -B -"
    search = f'for p in {" ".join(_PYTHONS)}; do command -v "$p" >/dev/null && exec "$p" -I -S -B -; done'
    return f"{search}; echo {NO_PYTHON} >&2; exit 127"


def _script(about: str, entry: str, request: Mapping[str, Any], sources: str, pynvml: str | None) -> bytes:
    text = _SCRIPT.format(
        about=about,
        no_python=NO_PYTHON,
        entry=entry,
        request=json.dumps(request),
        sources=sources,
        pynvml=pynvml,
    )
    return text.encode()


def _packed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode())).decode()


@cache
def _probe_sources(with_docstrings: bool) -> str:
    """Return the probe's modules, packed. Those that only an image needs are left out."""
    folder = Path(probe.__file__).parent
    sources = {}
    for file in sorted(folder.rglob("*.py")):
        name = ".".join(file.relative_to(folder).with_suffix("").parts)
        if name.partition(".")[0] in _FOR_IMAGES:
            continue
        source = file.read_text("utf-8")
        if not with_docstrings:
            source = _without_docstrings(source)
        sources[f"gpupolicy_probe.{name}".removesuffix(".__init__")] = source
    return _packed(json.dumps(sources))


def _without_docstrings(source: str) -> str:
    """Return a module with empty docstrings. Every line keeps its number, for tracebacks."""
    lines = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            docstring = node.body[0]
            first, last = docstring.lineno - 1, docstring.end_lineno or docstring.lineno
            lines[first:last] = [" " * docstring.col_offset + '""'] + [""] * (last - first - 1)
    return "\n".join(lines)


@cache
def _pynvml() -> str | None:
    """Return nvidia-ml-py's one file, packed."""
    path = pynvml_path()
    if path is None:
        return None
    return _packed(Path(path).read_text("utf-8"))


def pynvml_path() -> str | None:
    """Return the path of nvidia-ml-py's one file. It is found by path, because the project `pynvml` can shadow it."""
    for folder in sys.path:
        if not folder or Path(folder) == Path.cwd():
            continue
        path = Path(folder, "pynvml.py")
        if path.is_file():
            return str(path)
    return None
