"""Turns NVIDIA's security bulletins, in the format CSAF 2.0, into an advisories table. Start at `importer.py`."""
