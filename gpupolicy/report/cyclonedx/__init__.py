"""The bill of materials of a report's hosts, as CycloneDX 1.6 JSON. Start at `document.py`."""
