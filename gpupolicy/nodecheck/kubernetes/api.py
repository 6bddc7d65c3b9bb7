"""Calls the Kubernetes API server with the pod's service account.

The agent makes five kinds of plain request. A client library would double the memory that it takes on every node.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from gpupolicy import __version__
from gpupolicy.model.errors import InputError
from gpupolicy.nodecheck.kubernetes import names

Json = dict[str, Any]
MERGE_PATCH = "application/merge-patch+json"  # replaces a list whole
STRATEGIC_PATCH = "application/strategic-merge-patch+json"  # merges conditions by their type
_TIMEOUT_S = 20
_PAGE_SIZE = 100


class ApiError(Exception):
    """The API server did not answer, or refused a request."""


class ConflictError(ApiError):
    """The object has changed since it was read."""


class Api:
    """The API server of one cluster. `token_folder` has the files `token` and `ca.crt`."""

    def __init__(self, host: str, port: int, token_folder: str) -> None:
        self._host = host
        self._port = port
        self._token_file = Path(token_folder, "token")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(Path(token_folder, "ca.crt"))

    def get(self, path: str) -> Json:
        """Return an object."""
        return self._request("GET", path)

    def each(self, path: str, label_selector: str) -> Iterator[Json]:
        """Yield the objects of a list, as they all were at one moment."""
        query = {"labelSelector": label_selector, "limit": _PAGE_SIZE}
        while True:
            page = self.get(f"{path}?{urlencode(query)}")
            yield from page["items"]
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def create(self, path: str, body: Json) -> Json:
        """Make an object, and return it."""
        return self._request("POST", path, body)

    def patch(self, path: str, body: Json, kind: str = MERGE_PATCH) -> Json:
        """Change an object, and return it. With a `resourceVersion` in the body, this may raise ConflictError."""
        return self._request("PATCH", path, body, kind)

    def _request(self, method: str, path: str, body: Json | None = None, kind: str = "application/json") -> Json:
        what = f"{method} {path.partition('?')[0]}"
        data = None
        if body is not None:
            data = json.dumps(body)
        connection = http.client.HTTPSConnection(self._host, self._port, timeout=_TIMEOUT_S, context=self._tls)
        try:
            headers = {
                "Authorization": f"Bearer {self._token_file.read_text('ascii').strip()}",  # the kubelet renews it
                "Accept": "application/json",
                "Content-Type": kind,
                "User-Agent": f"{names.NAME}/{__version__}",
            }
            with contextlib.closing(connection):
                connection.request(method, path, data, headers)
                response = connection.getresponse()
                text = response.read().decode(errors="replace")
            if response.status < http.HTTPStatus.MULTIPLE_CHOICES:
                return dict(json.loads(text))
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise ApiError(f"{what}: {error}") from None
        if response.status == http.HTTPStatus.CONFLICT:
            raise ConflictError(f"{what}: {_refusal(text)}")
        raise ApiError(f"{what}: {response.status} {_refusal(text)}")


def _refusal(text: str) -> str:
    """Return the message in `{"kind": "Status", "message": "nodes is forbidden"}`, or the start of any other text."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        text = str(json.loads(text)["message"])
    return " ".join(text.split())[:500]


def in_cluster() -> Api:
    """Return the API server of the cluster that this pod runs in. Raises InputError outside a pod."""
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        return Api(host, int(port), names.TOKEN_FOLDER)
    except (KeyError, ValueError, OSError):
        raise InputError(
            "the agent found no API server or no service account; it runs only in the pod that "
            "`gpupolicy kubernetes manifest` describes"
        ) from None
