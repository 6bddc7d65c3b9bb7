"""A client for Prometheus's HTTP API.

Credentials go only to the URL that the user gave, and never into a message.
"""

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
from urllib.parse import SplitResult, unquote, urlencode, urlsplit

from gpupolicy.model.errors import InputError

TOKEN_VARIABLE = "GPUPOLICY_PROMETHEUS_TOKEN"
REPLY_LIMIT = 256 << 20  # bytes
TIMEOUT_S = 130  # a little more than the server's own limit on a query
# The server answers with these when a query needs too many samples or too much time.
_QUERY_TOO_LARGE_STATUSES = (422, 503, 504)


class QueryTooLargeError(InputError):
    """A query failed, but it may succeed over a shorter time."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Follows no redirect, because the credentials would go along."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


class Server:
    """A Prometheus server, with the headers and certificates that it needs."""

    def __init__(self, url: str, headers: Sequence[str] = (), ca_file: str | None = None) -> None:
        parts = _split_url(url)
        host_and_port = parts.netloc.rpartition("@")[2]
        # People also paste the address of the web page, or of the API itself.
        path = parts.path.rstrip("/").removesuffix("/graph").removesuffix("/api/v1")
        self.url = f"{parts.scheme}://{host_and_port}{path}"  # without credentials
        self.warnings: list[str] = []  # those that the server has sent, each once
        self._headers = _request_headers(parts, headers)
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise InputError(f"--ca-file: {ca_file}: {error.strerror or error}") from None
        https = urllib.request.HTTPSHandler(context=context)
        self._opener = urllib.request.build_opener(_NoRedirects, https)

    def request(self, path: str, parameters: Mapping[str, object]) -> Any:
        """Call the API at a path such as `query_range`, and return the `data` of its reply."""
        query = urlencode({**parameters, "partial_response": "false"})
        url = f"{self.url}/api/v1/{path}"
        # A long list of hosts does not fit into a URL, but a label's values cannot be had by POST.
        body = None
        if path.startswith("label/"):
            url += f"?{query}"
        else:
            body = query.encode()

        try:
            with self._open(url, body) as reply:
                stream = reply
                if reply.headers.get("Content-Encoding") == "gzip":
                    stream = gzip.GzipFile(fileobj=reply)
                content = stream.read(REPLY_LIMIT + 1)
        except (OSError, http.client.HTTPException, EOFError, zlib.error, ValueError) as error:
            why = getattr(error, "reason", error) or type(error).__name__
            raise InputError(f"{self.url}: {why}") from None
        self._check_status(reply.status, reply.headers.get("Location") or "")
        return self._parse_reply(reply.status, content)

    def _open(self, url: str, body: bytes | None) -> Any:
        """Send a request, and return the reply even if its status is an error."""
        request = urllib.request.Request(url, body, self._headers)
        try:
            return self._opener.open(request, timeout=TIMEOUT_S)
        except urllib.error.HTTPError as reply:
            return reply

    def _check_status(self, status: int, location: str) -> None:
        """Raise InputError if the server refuses the login or redirects."""
        if status in (401, 403):
            raise InputError(
                f"{self.url}: refuses the login (HTTP {status}); put USER:PASSWORD@ in the URL, or set {TOKEN_VARIABLE}"
            )
        if 300 <= status < 400:
            target = location.partition("?")[0][:200]  # its query may have a token
            raise InputError(f"{self.url}: redirects to {target}; give the API's own URL")

    def _parse_reply(self, status: int, content: bytes) -> Any:
        """Return the data of a reply such as `{"status": "success", "data": [], "warnings": []}`."""
        if len(content) > REPLY_LIMIT:
            raise QueryTooLargeError(f"{self.url}: its reply is larger than {REPLY_LIMIT >> 20} MiB")
        try:
            document = json.loads(content)
            if document["status"] == "success":
                self._keep_warnings(document.get("warnings") or ())
                return document["data"]
            why = str(document["error"])[:300]
        except (ValueError, LookupError, TypeError, RecursionError):
            why = f"HTTP {status}, and not the reply of a Prometheus API"
        if status in _QUERY_TOO_LARGE_STATUSES:
            raise QueryTooLargeError(f"{self.url}: {why}")
        raise InputError(f"{self.url}: {why}")

    def _keep_warnings(self, warnings: Sequence[object]) -> None:
        texts = [str(warning)[:300] for warning in warnings]
        self.warnings = list(dict.fromkeys(self.warnings + texts))


def _split_url(url: str) -> SplitResult:
    """Split a URL such as `https://ana:secret@prometheus:9090`. Without a scheme, it is http."""
    if "://" not in url:
        url = f"http://{url}"
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("--prometheus: is not an http or https URL")
    if "@" in parts.path + parts.query + parts.fragment:  # a part of a password would be shown
        raise InputError("--prometheus: has an @ after its host; in a password, write / ? # as %2F %3F %23")
    return parts


def _request_headers(url: SplitResult, extra_headers: Sequence[str]) -> dict[str, str]:
    """Return the headers of every request: the credentials, and those that --header gives."""
    headers = {"Accept-Encoding": "gzip", "User-Agent": "gpupolicy"}
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    elif token:
        headers["Authorization"] = f"Bearer {token}"

    for header in extra_headers:
        name, colon, value = header.partition(":")
        if not colon:
            raise InputError("--header: give it as 'Name: value'")
        headers[name.strip().title()] = value.strip()

    for name, value in headers.items():
        text = name + value
        if not text.isascii() or not text.isprintable():
            raise InputError(f"--header or {TOKEN_VARIABLE}: has a character that is not allowed in a header")
    return headers
