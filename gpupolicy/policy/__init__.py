"""Loads, validates and merges policies and waivers, and picks each host's policy. Start at `keys` or `loader`."""
