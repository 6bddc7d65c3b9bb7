"""Tells a Jupyter server by its command or its runtime file, and what to ask it. No configuration is read."""

import contextlib
import json
from typing import Any, Dict, Iterator, List, Optional, Sequence

from . import namespaces, owners, request
from .candidate import Candidate, by_port
from .processes import Process
from .sockets import Listener

COMMAND = (
    r"\.?jupyter[- ](?:lab|labhub|notebook|nbclassic|server|kernelgateway|enterprisegateway)(?:-wrapped)?"
    r"|jupyterhub[-.]singleuser|-c .*\b(?:jupyterlab\.lab|jupyter_server\.server|notebook\.(?:notebook)?)app\b.*"
    r"|(?:jupyterlab|notebook|nbclassic|jupyter_server)(?:\.(?:\w*app|__main__)|/__main__\.py)?"
)
_ANSWERS = (
    {"status": "200", "holds": r'(?s)\A(?=.*"started"\s*:)(?=.*"kernels"\s*:)', "means": "open"},
    {"status": "401", "means": "protected"},
    {"status": "403", "means": "protected"},
)


def is_weak(token: str) -> bool:
    return bool(token) and (len(token) < 12 or len(set(token)) < 5)


def _folders(process: Process, environment: Dict[str, str]) -> Iterator[str]:
    places = (
        (environment.get("JUPYTER_RUNTIME_DIR"), ""),
        (environment.get("JUPYTER_DATA_DIR"), "/runtime"),
        (environment.get("XDG_DATA_HOME"), "/jupyter/runtime"),
        (environment.get("HOME"), "/.local/share/jupyter/runtime"),
        (environment.get("XDG_RUNTIME_DIR"), "/jupyter"),
    )
    yield from (base + below for base, below in places if base)
    yield from (
        entry[5] + places[3][1] for entry in owners.accounts(namespaces.read(process, "/etc/passwd"), process.uid)
    )


def _runtime_file(process: Process, held: Sequence[Listener]) -> Optional[Dict[str, Any]]:
    """The file outlives a killed server, so it counts only where the process holds the socket that it names."""
    for folder in _folders(process, process.environment()):
        for name in ("jpserver", "nbserver"):
            text = namespaces.read(process, "{}/{}-{}.json".format(folder, name, process.inner_pids[-1]))
            with contextlib.suppress(ValueError, RecursionError):
                found = json.loads(text)
                if isinstance(found, dict) and _named(found, held):
                    return found
    return None


def _named(runtime: Dict[str, Any], held: Sequence[Listener]) -> List[Listener]:
    if runtime.get("sock"):
        return [listener for listener in held if not listener.port and listener.address == runtime["sock"]]
    return [listener for listener in held if listener.port and listener.port == runtime.get("port")]


def _given(process: Process, setting: str) -> List[str]:
    return [value.strip("'\"") for value in process.values(r"--(?:\w+\.)?" + setting)]


def _from_arguments(process: Process) -> Dict[str, Any]:
    environment, tokens = process.environment(), _given(process, "token")
    return {
        "base_url": "".join(_given(process, "base.url")[-1:]) or environment.get("JUPYTERHUB_SERVICE_PREFIX"),
        "secure": any(_given(process, "certfile")) or None,
        "token": max(tokens, key=len) if tokens else environment.get("JUPYTER_TOKEN") or None,
    }


def identify(process: Process, held: Sequence[Listener]) -> List[Candidate]:
    runtime = _runtime_file(process, held)
    if runtime:
        held = _named(runtime, held)
    elif process.runs(COMMAND):
        held = [listener for listener in held if listener.port] or held
    else:
        return []
    settings = runtime or _from_arguments(process)
    token, tls = settings.get("token"), settings.get("secure")
    has_password = settings.get("password") or any(_given(process, "(?:hashed_)?password"))
    notes = {
        "token_in_arguments": any(_given(process, "token")),
        "weak_token": isinstance(token, str) and is_weak(token),
        "empty_token": token == "" and not has_password,
    }
    text = request.get("/api/status", str(settings.get("base_url") or ""))
    question = request.Question(text, _ANSWERS, True if tls else None)
    noted = [note for note in sorted(notes) if notes[note]]
    return [Candidate("jupyter", process, group, question, None, noted) for group in by_port(held)]
