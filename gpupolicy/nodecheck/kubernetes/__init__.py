"""The node check on Kubernetes. `manifest.py` prints the DaemonSet, whose pod runs `probe_socket.py` and `agent.py`."""
