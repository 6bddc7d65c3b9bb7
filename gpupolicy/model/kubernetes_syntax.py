"""What Kubernetes accepts as a name, a label or an image. A function returns its value or raises ValueError."""

from __future__ import annotations

import re

_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_SUBDOMAIN = rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_LONGEST_SUBDOMAIN = 253


def namespace(text: str) -> str:
    """Check the name of a namespace."""
    if len(text) > 63 or not re.fullmatch(_DNS_LABEL, text):
        raise ValueError(f"'{text}' is not a namespace's name: at most 63 lower-case letters, digits and hyphens")
    return text


def object_name(text: str) -> str:
    """Check the name of an object such as a Secret."""
    if not _is_subdomain(text):
        raise ValueError(f"'{text}' is not an object's name: lower-case letters, digits, hyphens and dots")
    return text


def key(text: str) -> str:
    """Check the key of a label or a taint, such as `nvidia.com/gpu.present`."""
    prefix, slash, name = text.rpartition("/")
    if not re.fullmatch(_WORD, name) or (slash and not _is_subdomain(prefix)):
        raise ValueError(f"'{text}' is not the key of a label or a taint, such as example.com/name")
    return text


def label(text: str) -> tuple[str, str]:
    """Return the key and the value in `nvidia.com/gpu.present=true`."""
    name, equals, value = text.partition("=")
    if not equals or name.endswith("!") or not re.fullmatch(f"(?:{_WORD})?", value):
        raise ValueError(f"'{text}' is not a label with its value, such as nvidia.com/gpu.present=true")
    return key(name), value


def image(text: str) -> str:
    """Check the name of a container image, as far as a mistake shows without a registry."""
    if not re.fullmatch(r"[A-Za-z0-9\[][A-Za-z0-9._:/@+\[\]-]{0,999}", text) or "://" in text:
        raise ValueError(f"'{text}' is not the name of a container image, such as team/gpupolicy:1")
    return text


def _is_subdomain(text: str) -> bool:
    return len(text) <= _LONGEST_SUBDOMAIN and bool(re.fullmatch(_SUBDOMAIN, text))
