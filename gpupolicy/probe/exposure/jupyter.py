"""Recognises a Jupyter server by its command or its runtime file. No configuration is read."""

import contextlib
import json
from typing import Any, Dict, Iterator, List, Optional, Sequence

from .. import accounts
from . import namespaces, request
from .candidate import Candidate, group_by_port
from .processes import Process
from .sockets import Listener

Settings = Dict[str, Any]  # with the keys of a runtime file: base_url, token, secure and others

COMMAND = (
    # jupyter lab, or .jupyter-lab-wrapped
    r"\.?jupyter[- ](?:lab|labhub|notebook|nbclassic|server|kernelgateway|enterprisegateway)"
    r"(?:-wrapped)?"
    r"|jupyterhub[-.]singleuser"
    # python -c "from jupyterlab.labapp import main; main()"
    r"|-c .*\b(?:jupyterlab\.lab|jupyter_server\.server|notebook\.(?:notebook)?)app\b.*"
    # python -m jupyterlab
    r"|(?:jupyterlab|notebook|nbclassic|jupyter_server)(?:\.(?:\w*app|__main__)|/__main__\.py)?"
)
_ANSWERS = (
    {"status": "200", "holds": r'(?s)\A(?=.*"started"\s*:)(?=.*"kernels"\s*:)', "means": "open"},
    {"status": "401", "means": "protected"},
    {"status": "403", "means": "protected"},
)
_BELOW_HOME = "/.local/share/jupyter/runtime"
# The variables that can move the runtime folder, and the folder's path below each.
_RUNTIME_FOLDERS = (
    ("JUPYTER_RUNTIME_DIR", ""),
    ("JUPYTER_DATA_DIR", "/runtime"),
    ("XDG_DATA_HOME", "/jupyter/runtime"),
    ("HOME", _BELOW_HOME),
    ("XDG_RUNTIME_DIR", "/jupyter"),
)
_MIN_TOKEN_LENGTH = 12
_MIN_DIFFERENT_CHARACTERS = 5


def identify(process: Process, listeners: Sequence[Listener]) -> List[Candidate]:
    """Return a candidate for each port of a Jupyter server, and none for another process."""
    settings = _runtime_file(process, listeners)
    if settings:
        listeners = _listeners_named_in(settings, listeners)
    elif process.runs(COMMAND):
        on_tcp = [listener for listener in listeners if listener.port]
        listeners = on_tcp or listeners
        settings = _settings_from_arguments(process)
    else:
        return []

    text = request.http_get("/api/status", str(settings.get("base_url") or ""))
    question = request.Question(text, _ANSWERS, needs_tls=bool(settings.get("secure")))
    notes = _notes_on_token(process, settings)
    groups = group_by_port(listeners)
    return [Candidate("jupyter", process, group, notes, question) for group in groups]


def _notes_on_token(process: Process, settings: Settings) -> List[str]:
    """Return what is wrong with the server's token. The token itself is never kept."""
    token = settings.get("token")
    has_password = settings.get("password") or any(_given(process, "(?:hashed_)?password"))
    notes = []
    if token == "" and not has_password:
        notes.append("empty_token")
    if any(_given(process, "token")):
        notes.append("token_in_arguments")
    if token and isinstance(token, str) and _is_weak(token):
        notes.append("weak_token")
    return notes


def _is_weak(token: str) -> bool:
    return len(token) < _MIN_TOKEN_LENGTH or len(set(token)) < _MIN_DIFFERENT_CHARACTERS


def _runtime_folders(process: Process) -> Iterator[str]:
    """Yield the folders in which the process may have written its runtime file."""
    environment = process.environment()
    for variable, below in _RUNTIME_FOLDERS:
        if environment.get(variable):
            yield environment[variable] + below
    account = accounts.find_by_uid(namespaces.read(process, "/etc/passwd"), process.uid)
    if account:
        yield account.home + _BELOW_HOME


def _runtime_file(process: Process, listeners: Sequence[Listener]) -> Optional[Settings]:
    """Return the server's runtime file, such as `{"port": 8888, "base_url": "/", "token": ""}`.

    The file outlives a killed server. So it counts only if it names one of the process's sockets.
    """
    for folder in _runtime_folders(process):
        for name in ("jpserver", "nbserver"):
            text = namespaces.read(process, f"{folder}/{name}-{process.inner_pid}.json")
            with contextlib.suppress(ValueError, RecursionError):
                settings = json.loads(text)
                if isinstance(settings, dict) and _listeners_named_in(settings, listeners):
                    return settings
    return None


def _listeners_named_in(settings: Settings, listeners: Sequence[Listener]) -> List[Listener]:
    """Return the listeners on the Unix socket or the port that a runtime file gives."""
    named = []
    for listener in listeners:
        if settings.get("sock"):
            is_named = not listener.port and listener.address == settings["sock"]
        else:
            is_named = bool(listener.port) and listener.port == settings.get("port")
        if is_named:
            named.append(listener)
    return named


def _given(process: Process, setting: str) -> List[str]:
    """Return the values of options such as `--token` or `--ServerApp.token`, without quotes."""
    values = process.option_values(r"--(?:\w+\.)?" + setting)
    return [value.strip("'\"") for value in values]


def _settings_from_arguments(process: Process) -> Settings:
    """Return what the arguments and the environment say, for a server without a runtime file."""
    environment = process.environment()
    base_url = environment.get("JUPYTERHUB_SERVICE_PREFIX")
    base_urls = _given(process, "base.url")
    if base_urls and base_urls[-1]:
        base_url = base_urls[-1]
    token = environment.get("JUPYTER_TOKEN") or None
    tokens = _given(process, "token")
    if tokens:
        token = max(tokens, key=len)
    return {"base_url": base_url, "secure": any(_given(process, "certfile")), "token": token}
