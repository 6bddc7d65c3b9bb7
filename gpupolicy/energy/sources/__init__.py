"""Where power readings come from: running nodes and their snapshots, CSV logs, and Prometheus."""
