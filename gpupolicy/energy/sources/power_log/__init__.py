"""Reads power logs in CSV."""
