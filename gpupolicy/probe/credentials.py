"""Finds credentials and machine identity in an image.

No value, part, length or hash of a secret is kept: only the path, owner and mode of its file.
"""

import base64
import binascii
import contextlib
import glob
import hashlib
import os
import re
from typing import Any, Dict, Iterator, List, Mapping, Sequence, Set

from . import accounts
from .node import Node, ReadError, failure

Row = Mapping[str, Any]  # one kind of credential, from the table of credentials

_SHELL_PROFILES = (
    "/etc/environment",
    "/etc/profile",
    "/etc/profile.d/*.sh",
    "~/.bashrc",
    "~/.profile",
    "~/.bash_profile",
)
_AUTHORIZED_KEYS = ("~/.ssh/authorized_keys", "~/.ssh/authorized_keys2")
# The home of a system account: /usr/sbin, or / with its slash removed.
_SYSTEM_HOME = re.compile(r"$|/(?:s?bin|usr|dev|proc|run)\b")
# The key in `no-pty ssh-ed25519 AAAAC3Nz ana@laptop`, unless the line is a comment.
_PUBLIC_KEY = re.compile(r"(?m)^(?!\s*#)(?:.*?\s)?(?:ssh|ecdsa|sk)-\S+\s+(AAAA[\w+/]+=*)")


def collect(node: Node, rows: Sequence[Row]) -> Dict[str, Any]:
    """Return the files with credentials, the authorised SSH keys, and the gaps in the search."""
    search = Search(node)
    found = []
    found_targets: Set[str] = set()
    for row in rows:
        for path in search.files(_places(search, row)):
            target = node.resolve(path)
            if row.get("catch_all") == "yes" and target in found_targets:
                continue
            if _has_credential(search, row, path):
                found_targets.add(target)
                found.append({"kind": row["name"], **search.describe(path)})
    keys = []
    for path in search.files(_AUTHORIZED_KEYS):
        for fingerprint in _fingerprints(search.text(path)):
            keys.append({"fingerprint": fingerprint, **search.describe(path)})
    kinds = [row["key"] for row in rows]
    return {"kinds": kinds, "found": found, "keys": keys, "gaps": search.gaps}


def patterns(rows: Sequence[Row]) -> List[str]:
    """Return the patterns of the files that `collect` reads. `~` stands for any home."""
    found = [*_SHELL_PROFILES, *_AUTHORIZED_KEYS]
    for row in rows:
        found += row["paths"]
        if "named_in" in row:
            found += row["named_in"]["files"]
    return found


class Search:
    """Finds files by pattern, and notes in `gaps` where it could not look."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.gaps: Dict[str, Dict[str, str]] = {}
        in_home: List[str] = []
        with self.noting_gaps("/home"):
            in_home = node.glob("/home/*")
        self._homes = _homes(node, in_home)

    @contextlib.contextmanager
    def noting_gaps(self, path: str) -> Iterator[None]:
        """Catch a failed read, and note it as a gap at this path. An absent file is no gap."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ReadError) as error:
            self.gaps.setdefault(path, failure(error))

    def files(self, patterns: Sequence[str]) -> Iterator[str]:
        """Yield each file that matches a pattern, once. `~` stands for every home."""
        seen = {"/dev/null"}
        for pattern in patterns:
            for home in self._homes_for(pattern):
                for path in self._matching_files(home, pattern):
                    target = self.node.resolve(path)
                    if target not in seen:
                        seen.add(target)
                        yield path

    def text(self, path: str) -> str:
        """Return a file's text, or an empty text if it cannot be read."""
        with self.noting_gaps(path):
            return self.node.read(path, encoding="utf-8-sig").replace("\r\n", "\n")
        return ""

    def describe(self, path: str) -> Dict[str, Any]:
        """Return a file's path, owner and mode."""
        uid, mode = self.node.ownership(path)
        return {"path": path, "owner": accounts.user_name(self.node, uid), "mode": mode}

    def _homes_for(self, pattern: str) -> List[str]:
        """Return the folders to put in place of the pattern's `~`."""
        if not pattern.startswith("~"):
            return [""]
        if pattern.startswith("~/*"):
            # System accounts have / or /usr/bin for a home. That is too much to search by wildcard.
            return [home for home in self._homes if not _SYSTEM_HOME.match(home)]
        return self._homes

    def _matching_files(self, home: str, pattern: str) -> List[str]:
        with self.noting_gaps(home or pattern):
            paths = self.node.glob(glob.escape(home) + pattern.lstrip("~"))
            return [path for path in paths if self._is_file(path)]
        return []

    def _is_file(self, path: str) -> bool:
        with self.noting_gaps(path):
            return os.path.isfile(self.node.real(path))
        return False


def _homes(node: Node, in_home: Sequence[str]) -> List[str]:
    """Return every home folder, and /etc/skel, from which new homes are copied."""
    passwd = node.read_if_present("/etc/passwd")
    homes = ["/root", "/etc/skel", *in_home]
    for account in accounts.parse_passwd(passwd):
        if account.home.startswith("/"):
            homes.append(account.home)
    return sorted({home.rstrip("/") for home in homes})


def _places(search: Search, row: Row) -> List[str]:
    """Return the patterns of the files that may hold one kind of credential."""
    places = [*row["paths"], *moved_paths(search, row.get("moved_by", {}))]
    if "named_in" in row:
        places += _named_paths(search, row["named_in"])
    return places


def _named_paths(search: Search, named_in: Mapping[str, Any]) -> Iterator[str]:
    """Yield a pattern for each path in a setting such as `mok_signing_key="/root/$kernelver.key"`.

    DKMS puts each kernel's release in place of $kernelver. Any other path that is computed or relative is a gap.
    """
    for settings in search.files(named_in["files"]):
        for value in re.findall(named_in["setting"], search.text(settings), re.MULTILINE):
            pattern = re.sub(r"\$kernelver\b|\$\{kernelver\}", "*", glob.escape(value.strip("\"'")))
            if pattern.startswith("/") and not re.search(r"[$`]", pattern):
                yield pattern
            else:
                error = ReadError("undetermined", "names a key by a computed or relative path; write the whole path")
                search.gaps.setdefault(settings, failure(error))


def moved_paths(search: Search, variables: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield the paths to which a shell's profile moves a tool's files.

    With `{"HF_HOME": ["/token"]}`, the line `export HF_HOME=/data/hf` gives /data/hf/token.
    """
    for variable, endings in variables.items():
        assignment = r"(?m)^\s*(?:export\s+)?" + variable + r"""=["']?([^\s"']+)"""
        for profile in search.files(_SHELL_PROFILES):
            for value in re.findall(assignment, search.text(profile)):
                place = re.sub(r"^\$\{?HOME\}?", "~", value)
                for ending in endings:
                    yield place + ending


def _has_credential(search: Search, row: Row, path: str) -> bool:
    """Say whether a file matches the row's pattern. Without a pattern, any content counts."""
    if "holds" in row:
        return bool(re.search(row["holds"], search.text(path), re.MULTILINE))
    with search.noting_gaps(path):
        if "holds_bytes" in row:
            return bool(re.search(row["holds_bytes"].encode(), search.node.read_bytes(path)))
        return _is_not_blank(search.node, path)
    return False


def _is_not_blank(node: Node, path: str) -> bool:
    try:
        return bool(node.read_bytes(path, 1 << 12).strip())
    except ReadError as error:
        if error.reason == "truncated":
            return True
        raise


def _fingerprints(authorized_keys: str) -> Iterator[str]:
    """Yield the fingerprint of each line such as `ssh-ed25519 AAAAC3Nz`, as ssh-keygen does."""
    for encoded in _PUBLIC_KEY.findall(authorized_keys):
        try:
            key = base64.b64decode(encoded)
        except binascii.Error:
            continue
        digest = base64.b64encode(hashlib.sha256(key).digest()).decode()
        yield "SHA256:" + digest.rstrip("=")
