"""Turns one of NVIDIA's CSAF documents into a bulletin of the table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import PurePath
from typing import Any

from gpupolicy.csaf import fixes, names, omissions, vulnerabilities, wordings
from gpupolicy.csaf.rows import ImportedBulletin, Row, merged
from gpupolicy.knowledge.bulletins import DRIVER_COMPONENTS
from gpupolicy.model.version import natural_order

_NVIDIA_NAMESPACE = re.compile(r"https?://(?:[a-z0-9-]+\.)*nvidia\.com(?:/.*)?", re.IGNORECASE)
_LONGEST_ID = 40


def text_at(content: object, *keys: str) -> str:
    """Return the text at these keys below `document`, or "". The content need not be valid."""
    value = content
    for key in ("document", *keys):
        if not isinstance(value, dict):
            return ""
        value = value.get(key)
    return value if isinstance(value, str) else ""


def is_csaf(content: object) -> bool:
    """Say whether some JSON is meant to be CSAF, whether it is valid or not."""
    if not isinstance(content, dict):
        return False
    if isinstance(content.get("document"), dict) and content["document"].keys() & {"csaf_version", "tracking"}:
        return True
    return "product_tree" in content


def other_publisher(content: object) -> str | None:
    """Return the publisher's namespace if it is not NVIDIA's. A document that names none is just not valid."""
    namespace = text_at(content, "publisher", "namespace")
    if not namespace or _NVIDIA_NAMESPACE.fullmatch(namespace):
        return None
    return namespace


def publication_day(content: object, today: date) -> date | None:
    """Return the day of the first release, or None if it is no date or is in the future."""
    try:
        day = date.fromisoformat(text_at(content, "tracking", "initial_release_date")[:10])
    except ValueError:
        return None
    if day > today + timedelta(days=1):  # tomorrow in UTC is today in some time zones
        return None
    return day


def read(content: dict[str, Any], published: date) -> ImportedBulletin:
    """Return the bulletin of a valid document."""
    title_components = names.components_in(text_at(content, "title"))
    found = vulnerabilities.read(content)
    rows = list(omissions.rows_of(found, title_components))
    for vulnerability in found:
        rows += fixes.rows_of(vulnerability, title_components)
    if not found:
        rows += [Row(component, unread="no vulnerability is listed") for component in title_components]

    other_cves = {vulnerability.cve for vulnerability in found if vulnerability.cve}
    for row in rows:
        other_cves.difference_update(row.cves)
    return ImportedBulletin(
        id=_table_id(text_at(content, "tracking", "id")),
        published=published,
        revision=_revision(content),
        rows=merged(rows),
        newest_branch=_newest_branch(found),
        other_cves=tuple(sorted(other_cves, key=natural_order)),
        is_covered=bool(rows or title_components),
    )


def unreadable(content: object, file_name: str, reason: str, today: date) -> ImportedBulletin | None:
    """Return a bulletin that says why its file was not read, or None if its title names no covered component.

    Without a date it counts as new, so that no other bulletin's fix is taken to include its own.
    """
    components = names.components_in(text_at(content, "title"))
    if not components:
        return None
    return ImportedBulletin(
        id=_table_id(text_at(content, "tracking", "id") or PurePath(file_name).stem),
        published=publication_day(content, today) or today,
        revision=_revision(content),
        rows=merged(Row(component, unread=reason) for component in components),
        was_read=False,
    )


def _table_id(tracking_id: str) -> str:
    return "NVIDIA " + re.sub(r"[^A-Za-z0-9._-]+", "_", tracking_id.strip() or "_")[:_LONGEST_ID]


def _revision(content: object) -> str | None:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})(?:[-+].*)?", text_at(content, "tracking", "version"))
    return found[1] if found else None


def _newest_branch(found: Sequence[vulnerabilities.Vulnerability]) -> int | None:
    """Return the highest Linux driver branch in any row."""
    branches = []
    for vulnerability in found:
        for product in vulnerability.products(*DRIVER_COMPONENTS, names.DESKTOP, names.GAMING):
            if not product.platform.is_linux:
                continue
            branches.append(fixes.driver_branch(product))
            if product.kind == names.GAMING:  # its fix is often in a later branch than its platform names
                branches.append(wordings.mentioned_branch(product.versions))
    return max(filter(None, branches), default=None)
