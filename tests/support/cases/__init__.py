"""Nodes that differ from a healthy one in one way, each with its right verdict. Several test files use the list."""

from importlib import import_module

from tests.support.cases.registry import CASES

for _family in ("devices", "software", "boot", "platform", "exposure"):
    import_module(f"tests.support.cases.{_family}")

__all__ = ["CASES"]
