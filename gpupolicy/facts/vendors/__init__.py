"""One parser for each family of accelerators."""
