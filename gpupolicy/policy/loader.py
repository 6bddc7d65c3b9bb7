"""From a file, a folder or a shipped name to a Policy, with every mistake reported at once."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpupolicy.files import decode, read_limited, shipped_folder
from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.model.origin import Origin
from gpupolicy.model.policy import Match, Policy
from gpupolicy.policy import consistency
from gpupolicy.policy.keys import policy_shape
from gpupolicy.yamlschema import document
from gpupolicy.yamlschema.checked_file import SIZE_LIMIT
from gpupolicy.yamlschema.shapes import INVALID, Reader, Section

LAYER_LIMIT = 64
_SUFFIXES = (".yaml", ".yml")
_NOT_INHERITED = ("name", "description")


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder("policies").glob("*.yaml"))}


def shipped_smoke() -> dict[str, Path]:
    """Layers that hold one smoke command each."""
    return {f"smoke/{path.stem}": path for path in sorted(shipped_folder("policies").glob("smoke/*.yaml"))}


def locate(source: str, beside: str | None = None) -> list[str]:
    """The files that an argument stands for. `beside` is the policy that names it in `extends`."""
    path = Path(beside).parent / source if beside else Path(source)
    try:
        if stat.S_ISDIR(os.stat(path).st_mode):
            os.listdir(path)
    except PermissionError:
        if source not in shipped():
            raise InputError(f"{path}: permission denied") from None
    except OSError:
        pass  # it may be a shipped name
    neighbours = [f"{path}{suffix}" for suffix in _SUFFIXES] if beside else []
    for file in (str(path), *neighbours):
        # A site's baseline.yaml may extend the shipped policy of the same name.
        itself = beside and file in neighbours and os.path.realpath(file) == os.path.realpath(beside)
        if os.path.exists(file) and not os.path.isdir(file) and not itself:
            return [file]
    if os.path.isdir(path) and source and not beside:
        files = sorted(str(file) for file in path.glob("[!.]*") if file.suffix.lower() in _SUFFIXES)
        if files:
            return files
        if source not in shipped():
            raise InputError(f"{source}: the folder holds no .yaml or .yml file")
    if source.lower() in (names := shipped() | shipped_smoke()):
        return [str(names[source.lower()])]
    nearby = [file.name for file in path.parent.glob("*.y*ml")] if os.path.isdir(path.parent) else []
    hint = did_you_mean(path.name, [*nearby, *names]) or f"; those are {', '.join(names)}"
    raise InputError(f"{source}: is not a file or the name of a shipped policy{hint}")


@dataclass
class _Loader:
    shape: Section
    problems: list[str] = field(default_factory=list)
    hashes: dict[str, tuple[str, str]] = field(default_factory=dict)  # real path: path as given, hash
    rejected: set[str] = field(default_factory=set)
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    texts: list[tuple[str, str]] = field(default_factory=list)

    def add(self, path: str, chain: tuple[str, ...] = ()) -> None:
        """Merge in what the file extends, then the file. One that was reached before is not applied again."""
        real = os.path.realpath(path)
        if real in self.hashes:
            return
        data = read_limited(path, SIZE_LIMIT)
        self.hashes[real] = (path, hashlib.sha256(data).hexdigest())
        self.merge(path, decode(data, path), chain)

    def merge(self, path: str, text: str, chain: tuple[str, ...] | None) -> None:
        """Without a `chain`, what it extends is merged already."""
        reader = Reader(path)
        values = self.shape.read(document.parse(text, path), "", reader)
        self.problems += reader.messages()
        self.rejected |= reader.rejected
        if values is INVALID:
            return
        bases = values.pop("extends", None)
        for base in () if bases is None or bases is INVALID or chain is None else bases:
            try:
                self._extend(base, (*(chain or ()), path), reader.origins["extends"])
            except InputError as error:
                self.problems += error.problems
                self.rejected.add("extends")
        inherited = {key: value for key, value in self.values.items() if key not in _NOT_INHERITED}
        self.values = self.shape.merge(inherited, values)
        self.origins |= reader.origins
        self.texts.append((path, text))

    def _extend(self, base: str, chain: tuple[str, ...], origin: Origin) -> None:
        try:
            (file,) = locate(base, beside=chain[-1])
        except InputError as error:
            raise InputError(f"{origin}: extends: {error}") from None
        if os.path.realpath(file) in map(os.path.realpath, chain):
            raise InputError(f"{origin}: extends: forms a cycle: {' -> '.join((*chain, file))}")
        if not os.path.isfile(file):
            raise InputError(f"{origin}: extends: {file} is not a regular file")
        if len(self.hashes) >= LAYER_LIMIT:
            raise InputError(f"{origin}: extends: reaches more than {LAYER_LIMIT} files")
        self.add(file, chain)


def load(path: str, rule_ids: Collection[str]) -> Policy:
    loader = _Loader(policy_shape(rule_ids))
    loader.add(path)
    own, *layers = loader.hashes.values()
    return replace(_built(loader, path), sha256=own[1], layers=tuple(layers))


def from_texts(texts: Sequence[tuple[str, str]], rule_ids: Collection[str]) -> Policy:
    """The policy whose `texts` these are, whatever has become of its files."""
    loader = _Loader(policy_shape(rule_ids))
    for path, text in texts:
        loader.merge(path, text, None)
    return _built(loader, texts[-1][0])


def _built(loader: _Loader, path: str) -> Policy:
    keys = {"name": Path(path).stem} | loader.shape.build(loader.values)
    keys.pop("version", None)
    policy = Policy(path=path, origins=loader.origins, texts=tuple(loader.texts), **keys)
    rows = tuple(replace(row, name=row.name or f"#{number}") for number, row in enumerate(policy.matrix, 1))
    problems = loader.problems
    for first, text, *others in consistency.problems(replace(policy, matrix=rows), loader.rejected):
        # Of two keys that clash, the one in the user's own file is the one to change.
        key = next((other for other in others if getattr(policy.origin_of(other), "file", "") == path), first)
        problems.append(f"{policy.origin_of(key) or path}: {key}: {text}")
    if problems:
        raise InputError(*problems)
    return replace(policy, matrix=rows, match=None if policy.match == Match() else policy.match)


def in_repository(policies: Sequence[Policy]) -> dict[str, str]:
    """Each file's path from the top of the Git work tree that we are in, or else from the working folder.

    Files elsewhere are left out, and so are those of an installed gpupolicy.
    """
    try:
        here = Path.cwd()
    except OSError:  # it was deleted
        return {}
    top = next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)
    files = {file: (here / file).resolve() for one in policies for file in (one.path, *dict(one.layers))}
    return {
        file: real.relative_to(top).as_posix()
        for file, real in files.items()
        if real.is_relative_to(top) and not real.is_relative_to(Path(__file__).resolve().parent.parent)
    }
