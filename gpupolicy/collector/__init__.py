"""Gets a snapshot of every host: by running the probe, or from saved files."""
