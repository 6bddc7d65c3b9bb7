"""The two files of `gpupolicy slurm setup`: the health check program, and the unit that runs it at boot."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpupolicy.files import write_atomically
from gpupolicy.model.errors import InputError
from gpupolicy.nodecheck.slurm import state
from gpupolicy.nodecheck.slurm.deadline import BOOT_CHECK_S

PROGRAM = "/usr/local/sbin/gpupolicy-health"
UNIT_NAME = "gpupolicy-slurm-boot.service"
UNIT = f"/etc/systemd/system/{UNIT_NAME}"
_MARK = "# Written by `gpupolicy slurm setup`. To change it, run that command again."
_USUAL_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")

_PROGRAM_TEXT = """\
#!/bin/sh
{mark}
# slurmd gives its HealthCheckProgram no arguments, and no environment but SLURMD_NODENAME.
{exports}
cd /
{command} "$@" && exit 0
status=$?

# There is no verdict, and perhaps no working gpupolicy.
logger -t gpupolicy -p daemon.err "no verdict: $0 ended with status $status"
case " $* " in *" --dry-run "*) exit $status ;; esac
{forget_metrics}case " $* " in *" --boot "*)
    [ -e {state_file} ] || {{ mkdir -p {state_folder} && echo '{{"history": "new"}}' >{state_file}; }} ;;
esac
exit $status
"""

# slurmd.service does not want this unit: a restart of slurmd on a working node must not count as a boot.
_UNIT_TEXT = f"""\
{_MARK}
[Unit]
Description=Check this node against its policy before Slurm gives it jobs
Wants=network-online.target
After=network-online.target remote-fs.target munge.service sssd.service systemd-modules-load.service
After=nvidia-persistenced.service nvidia-fabricmanager.service nvidia-imex.service openibd.service
After=gpupolicy-nvidia.service gpupolicy-amd.service gpupolicy-power-cap.service gpupolicy-cdi.service
Before=slurmd.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecCondition=/bin/sh -c '! systemctl is-active --quiet slurmd.service'
ExecStart={PROGRAM} --boot
TimeoutStartSec={BOOT_CHECK_S + 15:.0f}
TimeoutStopSec=5
# The check writes to syslog itself.
StandardOutput=null
StandardError=journal

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class File:
    """A file to install."""

    path: str
    text: str
    mode: int


class NodePaths:
    """Turns paths of this machine into the absolute paths that the node will use."""

    def __init__(self, root: str | None) -> None:
        self._root = Path(os.path.abspath(root or "/"))
        self.missing: list[str] = []  # those that the root lacks

    def of(self, path: str) -> str:
        """Return the node's path for a file or folder. A path inside the root loses the root."""
        absolute = Path(os.path.abspath(path))
        if absolute.is_relative_to(self._root):
            return str("/" / absolute.relative_to(self._root))
        if not os.path.lexists(self.in_root(str(absolute))):
            self.missing.append(str(absolute))
        return str(absolute)

    def of_input(self, path: str) -> str:
        """Return the node's path for something that each check reads. Raises InputError for a pipe or a device."""
        is_descriptor = os.path.abspath(path).startswith(("/dev/fd/", "/dev/std", "/proc/"))
        if is_descriptor or not (os.path.isfile(path) or os.path.isdir(path)):
            raise InputError(f"{path}: must be a file or a folder, because each check reads it again")
        return self.of(path)

    def of_output(self, path: str) -> str:
        """Return the node's path for a file that each check writes."""
        folder, file_name = os.path.split(os.path.abspath(path))
        return os.path.join(self.of(folder), file_name)

    def in_root(self, node_path: str) -> str:
        """Return where a path of the node is on this machine."""
        return str(self._root / node_path.lstrip("/"))

    def check_inside(self, path: str) -> None:
        """Raise InputError if a symbolic link leads out of the root, as an absolute link in an image does."""
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self._root)):
            raise InputError(f"{path}: a symbolic link leads out of {self._root}")


def files(check_arguments: Sequence[str], paths: NodePaths, metrics_file: str | None) -> list[File]:
    """Return the program, which runs this installation's `slurm check` with these arguments, and the unit."""
    exports = [f"export {name}={shlex.quote(value)}" for name, value in _environment(paths).items()]
    lines = [f"{shlex.quote(paths.of(sys.executable))} -m gpupolicy slurm check --for-slurmd"]
    for argument in check_arguments:
        lines.append(shlex.quote(argument))
    forget_metrics = ""
    if metrics_file:
        quoted = shlex.quote(metrics_file)
        forget_metrics = f"[ ! -f {quoted} ] || : >{quoted}  # an old pass must not stay on show\n"
    program = _PROGRAM_TEXT.format(
        mark=_MARK,
        exports="\n".join(exports),
        command=" \\\n    ".join(lines),
        forget_metrics=forget_metrics,
        state_file=state.STATE_FILE,
        state_folder=os.path.dirname(state.STATE_FILE),
    )
    return [File(paths.in_root(PROGRAM), program, 0o755), File(paths.in_root(UNIT), _UNIT_TEXT, 0o644)]


def _environment(paths: NodePaths) -> Mapping[str, str]:
    """Return the variables with which the check finds scontrol, and scontrol finds the cluster, as they do now."""
    folders = list(_USUAL_PATH)
    scontrol = shutil.which("scontrol")
    if scontrol and scontrol != shutil.which("scontrol", path=":".join(folders)):
        folders.insert(0, os.path.dirname(paths.of(scontrol)))
    environment = {"PATH": ":".join(folders)}
    if os.environ.get("SLURM_CONF"):
        environment["SLURM_CONF"] = paths.of_input(os.environ["SLURM_CONF"])
    if os.environ.get("SLURM_CONF_SERVER"):
        environment["SLURM_CONF_SERVER"] = os.environ["SLURM_CONF_SERVER"]
    return environment


def is_foreign(path: str) -> bool:
    """Say whether something is at this path that `gpupolicy slurm setup` did not write."""
    if not os.path.lexists(path):
        return False
    if os.path.islink(path) or not os.path.isfile(path):
        return True
    try:
        with open(path, "rb") as file:
            return _MARK.encode() not in file.read(200)
    except OSError:
        return True


def install(file: File) -> None:
    """Write a file, in place of a symbolic link if there is one. Raises InputError."""
    try:
        os.makedirs(os.path.dirname(file.path), exist_ok=True)
        if os.path.islink(file.path):
            os.unlink(file.path)
        write_atomically(file.path, os.fsencode(file.text))
        os.chmod(file.path, file.mode)
    except OSError as error:
        raise InputError(f"{file.path}: cannot write: {(error.strerror or '').lower()}") from None
