"""Calls kubectl, and says why a call failed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from threading import Event
from typing import Any

from gpupolicy.collector.transports import process
from gpupolicy.storage import answers
from gpupolicy.storage.answers import Answer

Json = dict[str, Any]

# kubectl's own --request-timeout is not used: with it, kubectl ignores the service account of a pod that it runs in.
TIMEOUT_S = 60
_LIST_LIMIT = 512 << 20
_LONGEST_MESSAGE = 400
_START_OF_ERROR = re.compile(r"(?m)^(?=Error from server|error: |Unable to connect|The connection to|The \w+ \")")


class KubectlError(Exception):
    """A call of kubectl failed. The text says why."""


def call(
    arguments: Sequence[str],
    stop: Event | None = None,
    stdin: bytes = b"",
    timeout_s: float = TIMEOUT_S,
    limit: int = answers.OUTPUT_LIMIT,
) -> Answer:
    """Run kubectl. Without `stop`, only the time limit ends the call early."""
    return process.run(["kubectl", *arguments], stdin, timeout_s, stop or Event(), limit)


def items(arguments: Sequence[str], stop: Event) -> list[Json]:
    """Return the objects that `kubectl get` lists for these arguments."""
    listing = parse(call(["get", *arguments, "--output=json"], stop, limit=_LIST_LIMIT))
    if not isinstance(listing.get("items"), list):
        raise KubectlError("kubectl: its output is not a list")
    return list(listing["items"])


def parse(answer: Answer) -> Json:
    """Return the JSON object that a call printed. Raise KubectlError if the call failed."""
    cause = failure(answer)
    if cause:
        raise KubectlError(cause)
    try:
        return dict(answers.parse_json(answer.stdout))
    except (ValueError, TypeError):
        raise KubectlError("kubectl: its output is cut short or damaged") from None


def failure(answer: Answer, name: str | None = None) -> str | None:
    """Return one line that says why a call failed, or None if it succeeded.

    A call about several objects prints an error for each, such as `Error from server (Forbidden): error when creating
    "STDIN": pods "a" is forbidden: exceeded quota`. The error that has `name` is preferred.
    """
    errors = _START_OF_ERROR.split(answer.stderr)[1:]
    if answer.trouble or not answer.status or not errors:
        return process.complaint("kubectl", answer)
    named = [error for error in errors if f'"{name}"' in error]
    error = (named or errors)[0].replace('error when creating "STDIN": ', "")
    return f"kubectl: {one_line(error)}"


def one_line(message: str) -> str:
    """Return a message of the cluster as one line of limited length."""
    return " ".join(message.split())[:_LONGEST_MESSAGE]
