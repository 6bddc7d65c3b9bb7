"""The rollback record: what a host was like before a rollout changed it, and after.

The record stays on the host, because some of the files in it contain secrets. A later release must still read it:

  at        when it was made, in seconds since 1970
  host      host_state.state() from before the rollout. Later records add `stale_add_ons` to it
  before    the packages, files, boot entry, power limits and sysctl values from before the rollout
  after     the same after the roles ran. Its `files` differ from `before` only where the roles changed them
  opened    the packages and files from when the roles started, until they have ended
  moved     the names of the packages that the roles changed
  changed   a hook or the roles have been started
  restored  a rollback has run to its end at least once
  awaits_reboot  the last such run needed a reboot. Earlier records lack it
  survey    what worked on the host before the rollout, as survey.py gives it. Earlier records lack it
"""

import base64
import contextlib
import fcntl
import glob
import json
import os
import shutil
import stat
import subprocess
import time
from typing import Any, Dict, Iterator, List, Mapping, Optional

from roles.gpupolicy.module_utils.gpupolicy_node import host_state
from roles.gpupolicy.module_utils.gpupolicy_node.devices import power_cap
from roles.gpupolicy.module_utils.gpupolicy_node.kernel import grub, modules, releases, sysctl
from roles.gpupolicy.module_utils.gpupolicy_node.packages import versionlock
from roles.gpupolicy.module_utils.gpupolicy_node.system import (
    StopError,
    read_bytes,
    read_text,
    run_command,
    write_atomically,
)

from . import packages

Json = Dict[str, Any]
Request = Mapping[str, Any]
FOLDER = "/var/lib/gpupolicy/rollouts"
SOURCES = (
    "/etc/apt/keyrings/gpupolicy-*",
    "/etc/apt/sources.list.d/gpupolicy-*",
    "/etc/pki/rpm-gpg/gpupolicy-*",
    "/etc/yum.repos.d/gpupolicy-*",
)
PINS = ("/etc/apt/preferences.d/00-gpupolicy-*", versionlock.PATH)
# Every file that a role writes or removes. A test compares this list with the roles.
FILES = (
    *SOURCES,
    *PINS,
    "/etc/apt/apt.conf.d/99gpupolicy",
    "/etc/dnf/automatic.conf",
    grub.DROP_IN,
    grub.ROLLBACK_DROP_IN,
    "/etc/modprobe.d/gpupolicy-*",
    "/etc/modules-load.d/gpupolicy-*",
    "/etc/sysctl.d/zz-gpupolicy.conf",
    "/etc/systemd/system/gpupolicy-*.service",
    "/etc/systemd/system/multi-user.target.wants/gpupolicy-*",
    "/etc/systemd/system/*.target.wants/nvidia-*",
    "/usr/local/lib/gpupolicy-*.py",
    "/etc/docker/daemon.json",
    "/etc/containerd/config.toml",
    "/etc/jupyter/jupyter_*_config.json",
)


def path_of(plan_id: str) -> str:
    """Return the path of a rollout's record."""
    return f"{FOLDER}/{plan_id}.json"


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """Wait for the lock on the records. What one controller started may still be running when the next one arrives."""
    os.makedirs(FOLDER, 0o700, exist_ok=True)
    with open(f"{FOLDER}/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def read_record(path: str) -> Optional[Json]:
    """Return the record in a file, or None if there is none."""
    text = read_text(path)
    if not text:
        return None
    return dict(json.loads(text))


def load_record(plan_id: str) -> Json:
    """Return a rollout's record. Raise StopError if it is gone."""
    record = read_record(path_of(plan_id))
    if record is None:
        raise StopError(f"{path_of(plan_id)} is gone, so it cannot be rolled back")
    return record


def save_record(plan_id: str, record: Json) -> None:
    """Store a rollout's record, for root only."""
    write_atomically(path_of(plan_id), json.dumps(record).encode(), 0o600)


def current_files() -> Dict[str, Json]:
    """Return the FILES that exist. A link has `link`, and a file has `data` in base64, `mode` and `owner`."""
    found: Dict[str, Json] = {}
    for pattern in FILES:
        for path in glob.glob(pattern):
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                found[path] = {"link": os.readlink(path)}
            elif stat.S_ISREG(status.st_mode):
                found[path] = {
                    "data": base64.b64encode(read_bytes(glob.escape(path))).decode(),
                    "mode": stat.S_IMODE(status.st_mode),
                    "owner": [status.st_uid, status.st_gid],
                }
    return found


def changed_paths(old: Mapping[str, Optional[Json]], new: Mapping[str, Optional[Json]]) -> List[str]:
    """Return the paths that differ between two results of `current_files`."""
    return [path for path in {*old, *new} if old.get(path) != new.get(path)]


def default_boot_entry() -> Optional[Json]:
    """Return grubby's default entry, or None on a host that does not use grubby."""
    if not shutil.which("grubby"):
        return None
    return releases.parse_grubby_entry(run_command(["grubby", "--info=DEFAULT"]))


def power_limits() -> Dict[str, float]:
    """Return each GPU's power limit by its PCI address, or nothing if no driver answers."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        return {device.address: device.limit for device in power_cap.devices([]) if device.limit}
    return {}


def _changeable_state(sysctl_names: List[str]) -> Json:
    return {
        "packages": packages.installed(),
        "files": current_files(),
        "entry": default_boot_entry(),
        "limits": power_limits(),
        "sysctl": sysctl.values(sysctl_names),
    }


def recorded_change(request: Request) -> Json:
    """Return the fields of the controller's RecordedChange: whether the rollout's change is still on this host."""
    try:
        record = read_record(path_of(request["plan"])) or {}
    except (ValueError, TypeError):
        raise StopError(f"{path_of(request['plan'])} is damaged") from None
    is_undone = record.get("restored") and not record.get("awaits_reboot")
    was_changed = bool(record.get("changed"))
    return {"is_changed": was_changed and not is_undone, "was_changed": was_changed, "survey": record.get("survey")}


def save_baseline(request: Request) -> Json:
    """Start a rollout's record, with the host as it is now."""
    host = host_state.state(request["vendors"], kernel=releases.running_kernel())._asdict()
    host["stale_add_ons"] = modules.stale_add_ons(request["vendors"])
    with locked():
        record = {"at": time.time(), "host": host, "before": _changeable_state(request["sysctl"]), "moved": []}
        save_record(request["plan"], record)
    return {}


def begin_change(request: Request) -> Json:
    """Record that the roles are about to run. If an earlier run never ended, its starting point stays."""
    with locked():
        record = load_record(request["plan"])
        if not record.get("opened"):
            record["opened"] = {"packages": packages.installed(), "files": current_files()}
        record["changed"] = True
        save_record(request["plan"], record)
    return {}


def end_change(request: Request) -> Json:
    """Record what the roles have changed."""
    with locked():
        save_record(request["plan"], with_change_ended(load_record(request["plan"])))
    return {}


def with_change_ended(record: Json) -> Json:
    """Return the record with what has changed since `begin_change`.

    Only what changed while the roles ran counts as the rollout's, because days may pass between two attempts.
    """
    now = _changeable_state(list(record["before"]["sysctl"]))
    start = record.get("opened") or now
    earlier = record.get("after") or record["before"]
    files = dict(earlier["files"])
    for path in changed_paths(start["files"], now["files"]):
        files[path] = now["files"].get(path)
    moved = {*record["moved"], *packages.changed_names(start["packages"], now["packages"])}
    return dict(record, after=dict(now, files=files), opened=None, moved=sorted(moved))
