"""Reads YAML against a declared shape, and reports each mistake with its line."""
