"""Finds out whether an image's Jupyter configuration turns authentication off.

Python files are parsed, and never run. This module reads only images, so it runs on the controller
and is not sent to nodes.
"""

import ast
import json
import re
import warnings
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from .credentials import Search, moved_paths
from .node import Node, ReadError


class Setting(NamedTuple):
    """What is kept of one setting. Its value is never kept."""

    state: str  # empty, set or computed
    path: str  # of the file that has the setting


class Finding(NamedTuple):
    """Why a server may not ask for a token or password, and the file at fault."""

    kind: str  # open, open_on_6, computed or own_provider
    path: str


Settings = Dict[Tuple[str, str], Setting]  # by class and trait, such as ServerApp and token
Assignment = Tuple[str, str, str]  # a class, a trait and a state

_SYSTEM_FOLDERS = ("/etc/jupyter", "/usr/local/etc/jupyter")
_PYTHON_PREFIXES = (
    "/usr",
    "/opt/*",
    "/opt/*/*",
    "/opt/*/envs/*",
    "~/*",
    "~/*/*",
    "~/*/envs/*",
    "~/.pyenv/versions/*",
)
_UNIT_FOLDERS = (
    "/etc/systemd/system",
    "/etc/systemd/user",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "~/.config/systemd/user",
)
_EXTENSIONS = ("py", "json")
# The files that each application loads, in order: "lab_" stands for jupyter_lab_config.py and
# .json. The files in jupyter_server_config.d cannot set authentication.
_FILES_OF_APPLICATIONS = (
    ("", "server_"),
    ("", "server_", "notebook_", "lab_"),
    ("", "server_", "notebook_"),
    ("", "server_", "nbclassic_"),
)
_FILES_OF_NOTEBOOK_6 = ("", "notebook_")

_PROVIDERS = ("PasswordIdentityProvider", "IdentityProvider")
_APPS = ("ServerApp", "LabApp", "JupyterNotebookApp", "NotebookApp")
_CLASSES = _PROVIDERS + _APPS
# The traits that matter, and the classes that have them. Jupyter ignores a trait on other classes.
_CLASSES_BY_TRAIT = {
    "token": _CLASSES,
    "identity_provider_class": _CLASSES,
    "login_handler_class": _CLASSES,
    "hashed_password": _PROVIDERS,
    "password": _APPS,
}

# In the output of ast.dump: `x.token = `, `token=` or "token" anywhere, or load_subconfig.
_MAY_SET_TOKEN = re.compile(r"attr='token', ctx=Store|(?:arg|value)='token'|id='load_subconfig'")
# --ServerApp.token="abc"
_FLAG = re.compile(r"""--(\w+)\.(\w+)(?:=|[ \t]+)(?:\\?["'])*([^\s"'\\;&|]*)""")
# A file that a unit names: --config=/etc/lab.py, EnvironmentFile=/etc/lab, or a script.
_NAMED_FILE = re.compile(
    r"""(?:--config[= ]|EnvironmentFile=-?)["']?(/[^\s"';]+)"""
    r"""|[\s="'](/[^\s"';]+\.sh|/usr/local/s?bin/[^\s"';]+)"""
)
# A program that is not one of the site's scripts.
_KNOWN_PROGRAM = re.compile(r"/(?:python[\d.]*|jupyter|jupyter-(?:lab|notebook|server)|uv|conda)$")


def collect(node: Node) -> Dict[str, Any]:
    """Return the files that open a server or contain a token, and what could not be searched."""
    search = Search(node)
    config_files = _find_config_files(search)
    files_of_units = {}
    for unit in _find_units(search):
        files_of_units[unit] = [*_files_named_by(search, unit), unit]

    paths = list(config_files)
    for unit_files in files_of_units.values():
        paths += unit_files
    settings_by_path = {path: _read_settings(search, path) for path in paths}

    # A server can be started by hand with any configuration folder, or by a unit with arguments.
    findings = []
    for folder in sorted({path.rpartition("/")[0] for path in config_files}):
        findings += _check_applications(settings_by_path, folder, {})
    for unit, unit_files in files_of_units.items():
        arguments = _merge([settings_by_path[path] for path in unit_files])
        if arguments:
            folder = _config_folder_of(search, unit)
            findings += _check_applications(settings_by_path, folder, arguments)

    found = []
    for path, kind in _one_kind_for_each_file(findings).items():
        found.append({"kind": kind, **search.describe(path)})
    for path in _files_with_tokens(settings_by_path):
        found.append({"kind": "token", **search.describe(path)})
    return {"found": found, "gaps": search.gaps}


# Finding the files.


def _find_config_files(search: Search) -> List[str]:
    folders = list(_SYSTEM_FOLDERS)
    for prefix in _PYTHON_PREFIXES:
        folders.append(f"{prefix}/etc/jupyter")
    folders.append("~/.jupyter")
    folders += moved_paths(search, {"JUPYTER_CONFIG_DIR": [""]})
    patterns = []
    for folder in folders:
        for extension in _EXTENSIONS:
            patterns.append(f"{folder}/jupyter_*config.{extension}")
    return list(search.files(patterns))


def _find_units(search: Search) -> List[str]:
    patterns = []
    for folder in _UNIT_FOLDERS:
        patterns += [f"{folder}/*.service", f"{folder}/*.service.d/*.conf"]
    return list(search.files(patterns))


def _files_named_by(search: Search, unit: str) -> List[str]:
    """Return the scripts, files of variables and --config files that a unit about Jupyter names."""
    text = search.text(unit)
    if not re.search("(?i)jupyter|notebook", unit + text):
        return []
    paths = []
    for settings_file, script in _NAMED_FILE.findall(text):
        path = settings_file or script
        if not _KNOWN_PROGRAM.search(path):
            paths.append(path)
    return list(search.files(paths))


def _config_folder_of(search: Search, unit: str) -> str:
    """Return the ~/.jupyter of the user that a unit runs as."""
    users = re.findall(r"(?m)^\s*User\s*=\s*(\S+)", search.text(unit))
    user = users[-1] if users else "root"
    passwd = search.node.read_if_present("/etc/passwd")
    if "/.config/" in unit:  # a user's own unit
        return unit.partition("/.config/")[0] + "/.jupyter"
    home = re.search("(?m)^" + re.escape(user) + r":(?:[^:]*:){4}([^:]*)", passwd)
    if not home:
        return "/.jupyter"
    return home.group(1) + "/.jupyter"


# Parsing one file.


def _read_settings(search: Search, path: str) -> Settings:
    """Return the settings of a file that bear on authentication."""
    settings: Settings = {}
    with search.noting_gaps(path):
        for class_name, trait, state in _parse(path, search.text(path)):
            if class_name in _CLASSES_BY_TRAIT.get(trait, ()):
                settings[class_name, trait] = Setting(state, path)
    return settings


def _parse(path: str, text: str) -> List[Assignment]:
    try:
        if path.endswith(".py"):
            return list(_parse_python(text))
        if path.endswith(".json"):
            return list(_parse_json(text))
        return list(_parse_flags(text))
    except (SyntaxError, ValueError, AttributeError, RecursionError, MemoryError):
        raise ReadError("malformed", "could not be parsed") from None


def _state_of(value: object) -> str:
    return "empty" if value == "" else "set"


def _parse_python(text: str) -> Iterator[Assignment]:
    """Yield the assignments such as `c.ServerApp.token = ""` at the top level of a Python file.

    Any other statement that could set a token makes the token computed.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(text)
    for statement in tree.body:
        traits = _assigned_traits(statement)
        if traits:
            value = getattr(statement, "value", None)
            state = "computed"
            if isinstance(value, ast.Constant):
                state = _state_of(value.value)
            for class_name, trait in traits:
                yield class_name, trait, state
        elif _MAY_SET_TOKEN.search(ast.dump(statement)):
            yield "IdentityProvider", "token", "computed"


def _assigned_traits(statement: ast.stmt) -> List[Tuple[str, str]]:
    """Return the class and trait of each target, or none unless all look like `c.Class.trait`."""
    if hasattr(statement, "targets"):  # a = b = value
        targets = statement.targets
    elif hasattr(statement, "target"):  # a += value
        targets = [statement.target]
    else:
        return []
    traits = []
    for target in targets:
        section, trait = _split_access(target)
        _, class_name = _split_access(section)
        if not isinstance(class_name, str):
            return []
        traits.append((class_name, str(trait)))
    return traits


def _split_access(expression: Optional[ast.AST]) -> Tuple[Optional[ast.AST], object]:
    """Return `a` and "b" for both `a.b` and `a["b"]`."""
    if isinstance(expression, ast.Attribute):
        return expression.value, expression.attr
    if isinstance(expression, ast.Subscript):
        return expression.value, getattr(expression.slice, "value", None)
    return None, None


def _parse_json(text: str) -> Iterator[Assignment]:
    """Yield the assignments in a file such as `{"IdentityProvider": {"token": ""}}`."""
    for class_name, traits in json.loads(text.strip() or "{}").items():
        if isinstance(traits, dict):
            for trait, value in traits.items():
                yield class_name, trait, _state_of(value)


def _parse_flags(text: str) -> Iterator[Assignment]:
    """Yield the flags such as `--ServerApp.token=` in a unit, a script or a file of variables."""
    without_comments = re.sub(r"(?m)^\s*[#;].*", "", text)
    for class_name, trait, value in _FLAG.findall(without_comments.replace("\\\n", " ")):
        if value.startswith(("$", "`")):
            yield class_name, trait, "computed"
        else:
            yield class_name, trait, _state_of(value)


# What a server would do with the settings.


def _merge(layers: Sequence[Settings]) -> Settings:
    """Return the settings of all layers. A later layer wins."""
    merged: Settings = {}
    for layer in layers:
        merged.update(layer)
    return merged


def _load(settings_by_path: Dict[str, Settings], folder: str, names: Sequence[str]) -> Settings:
    """Return the settings that an application loads from the system's folders and from one more."""
    layers = []
    for name in names:
        for place in (*_SYSTEM_FOLDERS, folder):
            for extension in _EXTENSIONS:
                path = f"{place}/jupyter_{name}config.{extension}"
                layers.append(settings_by_path.get(path, {}))
    return _merge(layers)


def _check_applications(
    settings_by_path: Dict[str, Settings],
    folder: str,
    arguments: Settings,
) -> List[Finding]:
    """Return the findings for every application that is started with this folder and arguments."""
    findings = []
    for names in _FILES_OF_APPLICATIONS:
        loaded = _load(settings_by_path, folder, names)
        finding = _check_server(_merge([loaded, arguments]), _CLASSES)
        if finding:
            findings.append(finding)
    loaded = _load(settings_by_path, folder, _FILES_OF_NOTEBOOK_6)
    finding = _check_server(_merge([loaded, arguments]), ["NotebookApp"])
    if finding and finding.kind == "open":
        findings.append(Finding("open_on_6", finding.path))
    return findings


def _check_server(settings: Settings, classes: Sequence[str]) -> Optional[Finding]:
    """Return None if a server that has these classes would ask for a token or a password."""
    own_settings = {}
    password_states = set()
    for (class_name, trait), setting in settings.items():
        if class_name not in classes:
            continue
        own_settings[class_name, trait] = setting
        if trait.endswith("_class"):
            return Finding("own_provider", setting.path)
        if trait.endswith("password"):
            password_states.add(setting.state)

    tokens = _tokens_in_effect(own_settings)
    doubtful = [token for token in tokens if token.state != "set"]
    if "set" in password_states or not doubtful:
        return None
    if "computed" not in password_states and all(token.state == "empty" for token in tokens):
        return Finding("open", doubtful[0].path)
    return Finding("computed", doubtful[0].path)


def _tokens_in_effect(settings: Settings) -> List[Setting]:
    """Return the token of the identity provider, or else those of all applications."""
    for provider in _PROVIDERS:
        if (provider, "token") in settings:
            return [settings[provider, "token"]]
    return [settings[app, "token"] for app in _APPS if (app, "token") in settings]


def _one_kind_for_each_file(findings: Sequence[Finding]) -> Dict[str, str]:
    """Return `open` for a file that opens any server, and the first finding's kind for the rest."""
    kinds = {}
    for finding in findings:
        if finding.kind == "open" or finding.path not in kinds:
            kinds[finding.path] = finding.kind
    return kinds


def _files_with_tokens(settings_by_path: Dict[str, Settings]) -> List[str]:
    paths = set()
    for settings in settings_by_path.values():
        for (_, trait), setting in settings.items():
            if trait == "token" and setting.state == "set":
                paths.add(setting.path)
    return sorted(paths)
