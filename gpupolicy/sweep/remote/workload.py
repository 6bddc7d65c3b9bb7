"""Starts the site's command, as the user who asked for the sweep and not as root."""

import os
import pwd
import subprocess
from typing import Dict

from roles.gpupolicy.module_utils.gpupolicy_node.system import Json, StopError

from ...probe import smoke
from . import leftovers


def user_of(request: Json) -> pwd.struct_passwd:
    """Return the account that runs the command: the request's `user`, or else whoever called sudo, or else root."""
    name = request["user"] or os.environ.get("SUDO_USER") or "root"
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise StopError(f"it has no user '{name}'") from None


def environment_of(request: Json) -> Dict[str, str]:
    """Return the command's variables. They start from the request's `environment`, or else from this process's."""
    user = user_of(request)
    environment = dict(request["environment"] or os.environ)
    if environment.get("LOGNAME") != user.pw_name:
        environment.update(HOME=user.pw_dir, USER=user.pw_name, LOGNAME=user.pw_name)
    environment[leftovers.MARK] = request["sweep"]
    environment["GPUPOLICY_CAP_W"] = str(request["cap_w"])
    return environment


def start(request: Json) -> "subprocess.Popen[bytes]":
    """Start the request's `command` in a session of its own, in the request's `folder` or else in the user's home."""
    user = user_of(request)
    groups = os.getgrouplist(user.pw_name, user.pw_gid)
    folder = request["folder"] or user.pw_dir

    def become_user() -> None:
        if user.pw_uid != 0:
            os.setgroups(groups)
            os.setgid(user.pw_gid)
            os.setuid(user.pw_uid)
        os.chdir(folder)  # only now, because root may not enter a home on NFS

    try:
        return subprocess.Popen(
            request["command"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment_of(request),
            start_new_session=True,
            preexec_fn=become_user,  # noqa: PLW1509
        )
    except OSError as error:
        program = request["command"][0]
        # A whole command line in quotes, or NAME=VALUE, arrives here as the program.
        shown = smoke.without_secrets(os.fsencode(program), environment_of(request))
        message = f"{user.pw_name} cannot run {shown}: {error.strerror}"
        if isinstance(error, FileNotFoundError):
            message += ". " + _advice_for_a_missing_program(program, folder)
        raise StopError(message) from None
    except subprocess.SubprocessError:
        raise StopError(f"{user.pw_name} cannot enter the folder {folder}; --user names another user") from None


def _advice_for_a_missing_program(program: str, folder: str) -> str:
    if " " in program or "=" in program:
        return "No shell reads the command. For a shell, write -- bash -c '...'"
    if "/" not in program:
        return "It is not on the sweep's PATH, so give its whole path"
    return f"It must be on the node, where the command starts in the folder {folder}"
