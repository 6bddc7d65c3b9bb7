"""The names and places that the manifest and the programs in its pod must agree on."""

NAME = "gpupolicy"  # of the DaemonSet, of the objects that belong to it, and of its usual namespace
CONDITION = "GPUPolicyViolated"
STARTUP_TAINT = "gpupolicy/startup"
HOLD_TAINT = "gpupolicy/noncompliant"
HOLD_EFFECT = "NoSchedule"  # NoExecute would evict
CLAIMS_CONFIG_MAP = "gpupolicy-claims"
EVENT_NAMESPACE = "default"  # Kubernetes keeps the events of nodes there

METRICS_PORT = 9657
READY_PATH = "/ready"
CONFIG_FOLDER = "/etc/gpupolicy"
SOCKET_FOLDER = "/run/gpupolicy"
PROBE_SOCKET = f"{SOCKET_FOLDER}/probe.sock"
TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
