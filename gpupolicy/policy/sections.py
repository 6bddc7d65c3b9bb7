"""Makes a section of a policy from its keys, and completes each key's description."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from gpupolicy.yamlschema.shapes import Key, Section


def section(
    make: Callable[..., Any],
    keys: Mapping[str, Key],
    required: tuple[str, ...] = (),
    defaults: type | None = None,
) -> Section:
    """Return a section whose descriptions end with the allowed words and the default.

    A key's default is the attribute of that name in the class `make`, or in `defaults` if that is given.
    """
    described = {}
    for name, key in keys.items():
        default = getattr(defaults or make, name, None)
        described[name] = Key(key.shape, _describe(key, default))
    return Section(make, described, required)


def _describe(key: Key, default: Any) -> str:
    sentences = [key.description]
    if key.shape.words():
        sentences.append(f"Values: {in_code_spans(key.shape.words())}.")
    if default not in (None, "", ()) and not isinstance(key.shape, Section):
        sentences.append(f"The default is `{key.shape.show(default)}`.")
    return " ".join(sentences)


def in_code_spans(words: Collection[str]) -> str:
    """Return the words as a list in Markdown, each as code."""
    return ", ".join(f"`{word}`" for word in words)
