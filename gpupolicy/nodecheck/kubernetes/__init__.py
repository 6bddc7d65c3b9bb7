"""The node check on Kubernetes. `manifest.py` prints the DaemonSet, whose pod runs `probe_server.py` and `agent.py`."""
