"""Signing keys, and the entries that a site already has for a repository."""

import re
import urllib.request
from typing import Iterable, List

from ..system import StopError, run_command
from .model import Repository

_KEY_LIMIT = 1 << 20  # bytes


def signing_key(repository: Repository, scratch: str) -> str:
    """Return a repository's public key, after checking its fingerprint if one is given."""
    source = repository.key
    is_secure = source.startswith(("https://", "/"))
    if not is_secure and not (source and repository.fingerprint):
        raise StopError(
            repository.url + " needs a signing key: an https address, a path, or any address with a fingerprint"
        )
    address = source
    if source.startswith("/"):
        address = "file://" + source
    try:
        with urllib.request.urlopen(address, timeout=60) as answer:
            key: str = answer.read(_KEY_LIMIT).decode(errors="replace")
    except (OSError, ValueError) as error:
        variable = f"gpupolicy_{repository.role}_repository"
        advice = (
            f"For a mirror, set {variable}_url and {variable}_key. "
            f"To use only the host's own repositories, set {variable}_url to ''"
        )
        raise StopError(f"cannot get the key {source}: {error}. {advice}") from None
    if "-----BEGIN PGP PUBLIC KEY BLOCK-----" not in key:
        raise StopError(f"{source} is not an ASCII-armoured public key")
    if repository.fingerprint:
        listing = run_command(["gpg", "--homedir", scratch, "--batch", "--with-colons", "--show-keys"], key)
        found = re.findall(r"(?m)^pub:.*\nfpr:+(\w+)", listing)
        allowed = repository.fingerprint.replace(" ", "").upper().split(",")
        if not found or not set(found) <= set(allowed):
            raise StopError("{} holds the key {}, not {}".format(source, ", ".join(found), repository.fingerprint))
    return key


def site_entries(url: str, suite: str, entries: Iterable[str], unsigned: str) -> List[str]:
    """Return the site's own entries for a repository. Raise StopError if one matches the pattern `unsigned`.

    The roles use such an entry, because a second entry for one address, with another key, would break every update.
    """
    address = r"[\s=:]{}/?(?:\s|$)".format(re.escape(url.rstrip("/")))
    same = [entry for entry in entries if re.search(address, entry) and suite.strip("./") in entry]
    if any(re.search(unsigned, entry) for entry in same):
        raise StopError(f"this host uses {url} without checking signatures")
    return same
