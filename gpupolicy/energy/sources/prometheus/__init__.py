"""Reads power history from Prometheus."""
