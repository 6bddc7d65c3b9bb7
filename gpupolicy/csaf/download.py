"""Fetches a URL that the user gave."""

from __future__ import annotations

import http.client
import time
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import urlsplit

from gpupolicy.model.errors import InputError

SIZE_LIMIT = 256 << 20
SILENCE_LIMIT_S = 30
TIME_LIMIT_S = 600
_PIECE = 1 << 20


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Follows a redirect only to https, or from http to http."""

    def redirect_request(self, req: urllib.request.Request, *args: Any, **kwargs: Any) -> urllib.request.Request | None:
        redirected = super().redirect_request(req, *args, **kwargs)
        if redirected and redirected.type not in ("https", req.type):
            raise urllib.error.URLError(f"it redirects from {req.type} to {redirected.type}")
        return redirected


def shown(url: str) -> str:
    """Return a URL without its query, which may have a token. Raises InputError if it cannot be fetched."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if "@" in url and (not is_valid or "@" in parts.netloc):
        raise InputError("a URL with a user name or password is not fetched; download the file, and give its path")
    name = url.partition("?")[0]
    if not is_valid:
        raise InputError(f"{name}: is not an http or https URL")
    return name


def fetch(url: str) -> bytes:
    """Return what the server has at this URL. Raises InputError."""
    name = shown(url)
    opener = urllib.request.build_opener(_Redirects)
    try:
        request = urllib.request.Request(url, headers={"User-Agent": "gpupolicy"})
        with opener.open(request, timeout=SILENCE_LIMIT_S) as reply:
            return _read_body(reply, name)
    except urllib.error.HTTPError as error:
        error.close()
        raise InputError(f"{name}: the server answers with HTTP {error.code}") from None
    except (OSError, http.client.HTTPException, ValueError) as error:
        why = str(getattr(error, "reason", error)) or type(error).__name__
        if isinstance(error, http.client.InvalidURL | UnicodeError):  # their messages repeat the query
            why = "it has a character that a URL may not have"
        raise InputError(f"{name}: cannot fetch: {why}") from None


def _read_body(reply: http.client.HTTPResponse, name: str) -> bytes:
    deadline = time.monotonic() + TIME_LIMIT_S
    body = bytearray()
    while piece := reply.read1(_PIECE):
        body += piece
        still_to_come = reply.length or 0
        if len(body) + still_to_come > SIZE_LIMIT:
            raise InputError(f"{name}: is larger than the limit of {SIZE_LIMIT >> 20} MiB")
        if time.monotonic() > deadline:
            raise InputError(f"{name}: takes longer than the limit of {TIME_LIMIT_S} s")
    if reply.length:
        raise InputError(f"{name}: is cut short")
    return bytes(body)
