"""Prometheus's HTTP API. Credentials go to the URL that the user gave, and into no message."""

from __future__ import annotations

import base64
import gzip
import http.client
import json
import os
import ssl
import urllib.error
import urllib.request
import zlib
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from gpupolicy.model.errors import InputError

TOKEN_VARIABLE = "GPUPOLICY_PROMETHEUS_TOKEN"
REPLY_LIMIT = 256 << 20
PATIENCE = 130  # a little more than the server's own limit on a query


class TooMuchError(InputError):
    """The query may succeed over a shorter time."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any) -> None:
        return None


def quoted(text: str) -> str:
    """A PromQL string."""
    return json.dumps(text, ensure_ascii=False)


class Server:
    def __init__(self, url: str, headers: Sequence[str] = (), ca_file: str | None = None) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        if not is_web:
            raise InputError("--prometheus: is not an http or https URL")
        if "@" in parts.path + parts.query + parts.fragment:
            raise InputError("--prometheus: has an @ after its host; in a password, write / ? # as %2F %3F %23")
        path = parts.path.rstrip("/").removesuffix("/graph").removesuffix("/api/v1")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.warnings: dict[str, None] = {}
        self._headers = {"Accept-Encoding": "gzip", "User-Agent": "gpupolicy"}
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        elif token := os.environ.get(TOKEN_VARIABLE, "").strip():
            self._headers["Authorization"] = f"Bearer {token}"
        for name, colon, value in (header.partition(":") for header in headers):
            if not colon:
                raise InputError("--header: give it as 'Name: value'")
            self._headers[name.strip().title()] = value.strip()
        if not all(text.isascii() and text.isprintable() for pair in self._headers.items() for text in pair):
            raise InputError(f"--header or {TOKEN_VARIABLE}: holds a character that a header cannot")
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise InputError(f"--ca-file: {ca_file}: {error.strerror or error}") from None
        self._opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=context))

    def ask(self, path: str, parameters: Mapping[str, object]) -> Any:
        query, url = urlencode({**parameters, "partial_response": "false"}), f"{self.url}/api/v1/{path}"
        # A label's values cannot be asked for by POST, and a long list of hosts does not fit a URL.
        url, body = (f"{url}?{query}", None) if path.startswith("label/") else (url, query.encode())
        try:
            try:
                reply = self._opener.open(urllib.request.Request(url, body, self._headers), timeout=PATIENCE)
            except urllib.error.HTTPError as error:
                reply = error
            with reply:
                is_packed = reply.headers.get("Content-Encoding") == "gzip"
                data = (gzip.GzipFile(fileobj=reply) if is_packed else reply).read(REPLY_LIMIT + 1)
        except (OSError, http.client.HTTPException, EOFError, zlib.error, ValueError) as error:
            raise InputError(f"{self.url}: {getattr(error, 'reason', error) or type(error).__name__}") from None
        return self._data(reply.status, data, reply.headers.get("Location"))

    def _data(self, status: int, data: bytes, location: str | None) -> Any:
        if status in (401, 403):
            raise InputError(
                f"{self.url}: refuses the login (HTTP {status}); put USER:PASSWORD@ in the URL, or set {TOKEN_VARIABLE}"
            )
        if 300 <= status < 400:
            raise InputError(
                f"{self.url}: redirects to {(location or '').partition('?')[0][:200]}; give the API's own URL"
            )
        if len(data) > REPLY_LIMIT:
            raise TooMuchError(f"{self.url}: its reply is larger than {REPLY_LIMIT >> 20} MiB")
        try:
            document = json.loads(data)
            if document["status"] == "success":
                self.warnings |= dict.fromkeys(str(warning)[:300] for warning in document.get("warnings") or ())
                return document["data"]
            why = str(document["error"])[:300]
        except (ValueError, LookupError, TypeError, RecursionError):
            why = f"HTTP {status}, and not the reply of a Prometheus API"
        raise (TooMuchError if status in (422, 503, 504) else InputError)(f"{self.url}: {why}")
