"""Finds the secrets that a node would not see, but that everyone who has the image's file can read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gpupolicy.collector.transports.image.file_system import Image
from gpupolicy.probe import credentials

# An installation makes these, and a later step removes them. No node ever uses them.
_HARMLESS_ONCE_REMOVED = ("host-key", "dropbear-host-key", "munge-key")


def add_hidden_secrets(evidence: dict[str, Any], image: Image, rows: Sequence[Mapping[str, Any]]) -> None:
    """Add to the evidence of credentials those that are under a mount point, or in a layer that a later one covers."""
    hidden = image.hidden_tree()
    if hidden is None or "error" in evidence:
        return
    where, tree = hidden
    secrets = []
    for row in rows:
        if row["severity"] in ("critical", "high") and row["name"] not in _HARMLESS_ONCE_REMOVED:
            secrets.append(row)
    search = tree.read_whole(lambda: credentials.collect(tree, secrets))

    visible = {file["path"] for file in evidence["found"]}
    for file in search["found"]:
        if file["path"] not in visible:
            evidence["found"].append({**file, "path": f"{file['path']} ({where})"})
    for path, gap in search["gaps"].items():
        evidence["gaps"].setdefault(path, gap)
