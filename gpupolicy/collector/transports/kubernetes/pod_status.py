"""Decides from a pod's status whether to wait for the pod, to read its log, or to give it up."""

from __future__ import annotations

from dataclasses import dataclass

from gpupolicy.collector.transports.kubernetes.kubectl import Json, one_line
from gpupolicy.collector.transports.kubernetes.objects import CONTAINER

ACCEPT_TIMEOUT_S = 60  # until the kubelet has written a first status
START_TIMEOUT_S = 180  # until the container runs. This includes pulling the image
_IMAGE_ERRORS = (
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImageInspectError",
    "ImagePullBackOff",
    "InvalidImageName",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_START_ERRORS = (
    "ContainerCannotRun",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "StartError",
)


@dataclass(frozen=True)
class Outcome:
    """How a pod ended. If its log has a whole snapshot, `trouble` does not matter."""

    trouble: str | None = None
    has_log: bool = False
    exit_code: int | None = None


class PodWatch:
    """Follows one pod through the listings. Times are seconds on one monotonic clock."""

    def __init__(self, created_at: float, run_timeout_s: float) -> None:
        self._created_at = created_at
        self._run_timeout_s = run_timeout_s
        self._running_since: float | None = None

    def outcome(self, pod: Json | None, now: float) -> Outcome | None:
        """Return how the pod ended, or None if it is worth waiting for. `pod` is None if it is not listed."""
        if pod is None:
            return Outcome("its pod was deleted before the probe had answered")
        status = pod.get("status", {})
        state = _container_state(status)
        if status.get("phase") == "Failed" and status.get("reason"):
            return Outcome(f"its kubelet rejected or evicted the pod: {_cause(status)}")
        if "terminated" in state:
            return _outcome_of_ended(state["terminated"])
        if status.get("phase") == "Failed":
            return Outcome(f"its pod failed: {_cause(status)}")
        if "running" in state:
            return self._outcome_of_running(now)
        return self._outcome_of_pending(status, state.get("waiting", {}), now)

    def _outcome_of_running(self, now: float) -> Outcome | None:
        if self._running_since is None:
            self._running_since = now
        if now - self._running_since > self._run_timeout_s:
            # A probe with a thread stuck in a driver prints its snapshot, and never ends.
            return Outcome(f"it did not answer within {self._run_timeout_s:g} s", has_log=True)
        return None

    def _outcome_of_pending(self, status: Json, waiting: Json, now: float) -> Outcome | None:
        age_s = now - self._created_at
        if waiting.get("reason") in _IMAGE_ERRORS:
            return Outcome(f"its Node cannot pull the image, which --container-image names: {_cause(waiting)}")
        if waiting.get("reason") in _START_ERRORS:
            return Outcome(f"its pod could not start: {_cause(waiting)}")
        if "startTime" not in status and age_s > ACCEPT_TIMEOUT_S:
            return Outcome(f"its kubelet did not take the pod within {ACCEPT_TIMEOUT_S} s")
        if age_s > START_TIMEOUT_S:
            return Outcome(f"its pod did not start within {START_TIMEOUT_S} s: {_cause(waiting)}")
        return None


def _outcome_of_ended(terminated: Json) -> Outcome:
    reason = terminated.get("reason")
    if reason in _START_ERRORS:
        return Outcome(f"its pod could not start: {_cause(terminated)}")
    trouble = None
    if reason not in (None, "Completed", "Error"):
        trouble = f"its probe was stopped: {_cause(terminated)}"
    return Outcome(trouble, has_log=True, exit_code=terminated.get("exitCode"))


def _container_state(status: Json) -> Json:
    """Return the state of the probe's container, such as `{"waiting": {"reason": "ErrImagePull"}}`."""
    for container in status.get("containerStatuses", ()):
        if container["name"] == CONTAINER:
            return dict(container.get("state", {}))
    return {}


def _cause(status: Json) -> str:
    """Return the reason and the message in a status such as `{"reason": "Evicted", "message": "..."}`."""
    parts = [status[key] for key in ("reason", "message") if status.get(key)]
    return one_line(": ".join(parts)) or "no cause is given"
