"""A history as JSON. It has no clock time and no path, so equal histories give equal bytes."""

from __future__ import annotations

import json
from collections.abc import Iterator

from gpupolicy.model.history import FORMAT, History
from gpupolicy.model.to_json import compact, plain

_LARGE_HISTORY = 2000  # entries, from which the JSON is not indented


def render(history: History) -> Iterator[str]:
    """Yield the history as one JSON document."""
    entries = len(history.findings) + len(history.hosts) + len(history.timeline) + len(history.trend)
    document = {"format": FORMAT, **vars(history)}
    if entries >= _LARGE_HISTORY:
        yield compact(document)
    else:
        yield json.dumps(plain(document), indent=1)
    yield "\n"
