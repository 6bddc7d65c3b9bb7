"""The rollback record: what a host was like before a rollout changed it, and after.

The record stays on the host, because some of the files in it contain secrets. A later release must still read it:

  at        when it was made, in seconds since 1970
  host      host_state.state() from before the rollout
  before    the packages, files, boot entry, power limits and sysctl values from before the rollout
  after     the same after the roles ran. Its `files` differ from `before` only where the roles changed them
  opened    the packages and files from when the roles started, until they have ended
  moved     the names of the packages that the roles changed
  changed   the roles have been started
  restored  a rollback has run to its end at least once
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

import host_state
import power_cap
from plan_packages import LOCKS, StopError, run_command

from . import packages

Json = Dict[str, Any]
Request = Mapping[str, Any]
FOLDER = "/var/lib/gpupolicy/rollouts"
# It keeps the old kernel the default. It sorts after the kernel role's drop-in, so that role removes it.
ROLLBACK_DROP_IN = "/etc/default/grub.d/zzzz-gpupolicy-rollback.cfg"
SOURCES = (
    "/etc/apt/keyrings/gpupolicy-*",
    "/etc/apt/sources.list.d/gpupolicy-*",
    "/etc/pki/rpm-gpg/gpupolicy-*",
    "/etc/yum.repos.d/gpupolicy-*",
)
PINS = ("/etc/apt/preferences.d/00-gpupolicy-*", LOCKS)
# Every file that a role writes or removes. A test compares this list with the roles.
FILES = (
    *SOURCES,
    *PINS,
    "/etc/apt/apt.conf.d/99gpupolicy",
    "/etc/dnf/automatic.conf",
    host_state.GRUB_DROP_IN,
    ROLLBACK_DROP_IN,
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
    text = host_state.read_text(path)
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


def write_atomically(path: str, data: bytes, mode: int) -> None:
    """Replace a file, so that a crash leaves either the old content or the new."""
    new_path = f"{path}~new"
    with open(os.open(new_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    os.rename(new_path, path)


def running_kernel() -> str:
    """Return the release of the running kernel."""
    return host_state.read_text("/proc/sys/kernel/osrelease")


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
                    "data": base64.b64encode(host_state.read_bytes(glob.escape(path))).decode(),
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
    return host_state.parse_grubby_entry(run_command(["grubby", "--info=DEFAULT"]))


def power_limits() -> Dict[str, float]:
    """Return each GPU's power limit by its PCI address, or nothing if no driver answers."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        return {device.address: device.limit for device in power_cap.devices([]) if device.limit}
    return {}


def sysctl_path(name: str) -> str:
    """Return a sysctl's file. Dots and slashes swap: net.ipv4.conf.eth0/1.rp_filter is in net/ipv4/conf/eth0.1."""
    return "/proc/sys/" + name.translate(str.maketrans("./", "/."))


def sysctl_values(names: List[str]) -> Dict[str, str]:
    """Return the values of those sysctls that exist."""
    values = {}
    for name in names:
        path = sysctl_path(name)
        if os.path.exists(path):
            values[name] = host_state.read_text(glob.escape(path))
    return values


def _changeable_state(sysctl_names: List[str]) -> Json:
    return {
        "packages": packages.installed(),
        "files": current_files(),
        "entry": default_boot_entry(),
        "limits": power_limits(),
        "sysctl": sysctl_values(sysctl_names),
    }


def save_baseline(request: Request) -> Json:
    """Start a rollout's record, with the host as it is now."""
    host = host_state.state(request["vendors"], pinned=running_kernel())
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
