"""The audit as OSCAL assessment results. Start at document.py."""
