"""`gpupolicy molecule`: write a scenario that builds and verifies a site's image."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import completion, options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.model.policy import Policy
    from gpupolicy.scenario.settings import Settings

_SCENARIO_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_NEEDED_MODULES = ("molecule", "pytest", "testinfra")
# pipx would not put molecule and ansible-playbook on the PATH.
_INSTALL_ADVICE = (
    "activate a virtual environment, and run `pip install 'gpupolicy[molecule] @ URL'` with the URL of your copy"
)
# What each file that a site is likely to edit is for.
_PURPOSES = {
    "vars/settings.yml": "the base image, the policy, waivers, volumes and the output",
    "vars/roles.yml": "your role variables, such as mirrors and the fabric manager",
    "prepare.yml": "your own tasks, before the roles run",
}


@click.command("molecule", short_help="Write a molecule scenario that builds and verifies your image.")
@click.option(
    "-p",
    "--policy",
    "source",
    metavar="POLICY",
    required=True,
    shell_complete=completion.policies,
    help="A file or a shipped policy's name.",
)
@click.option(
    "--image",
    required=True,
    type=options.PATH,
    metavar="IMAGE",
    help="The base image: the tar file of a root file system, or the name of a container image.",
)
@options.waivers
@click.option("--name", default="default", show_default=True, metavar="NAME", help="The name of the scenario.")
@click.option("--force", is_flag=True, help="Replace the files of an existing scenario, with your edits in them.")
def command(source: str, image: str, waivers: tuple[str, ...], name: str, force: bool) -> None:
    """Write a molecule scenario into molecule/NAME. Run this at the top of your repository.

    `molecule test` then applies the policy to the base image in a podman container, saves the
    result as a tar file, and audits that file.

    \b
    Examples:
      gpupolicy molecule -p h100.yaml --image docker.io/library/ubuntu:24.04
      gpupolicy molecule -p h100.yaml --image rootfs.tar --waivers waivers.yaml --name h100
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import note, write_lines
    from gpupolicy.enforce import variables
    from gpupolicy.scenario import settings, writer

    if not _SCENARIO_NAME.fullmatch(name):
        raise InputError(f"--name: {name[:100]!r} is not a name of 1 to 64 letters, digits, '.', '_' and '-'")
    _checked("--policy", source, settings.parse_path)
    policy = audit.load_policy(source)
    variables.compile_policy(policy)  # refuses a policy that the roles cannot apply
    audit.load_waivers(waivers)
    folder = Path("molecule", name)
    chosen = settings.Settings(
        image=_checked("--image", _image_setting(image), settings.parse_image),
        policy=_checked("--policy", _policy_setting(source, policy), settings.parse_path),
        waivers=tuple(_checked("--waivers", _path_setting(path), settings.parse_path) for path in waivers),
        output=str(folder / "rootfs.tar"),
    )
    if os.path.realpath(chosen.image) == os.path.realpath(chosen.output):
        raise InputError(f"{image}: is this scenario's output, and would be overwritten; choose another --name")

    files = writer.write(folder, chosen, force)
    write_lines(_summary(folder, files, chosen))
    for text in [*variables.not_enforced([policy]), *_warnings(chosen, policy)]:
        note(text)


def _checked(option: str, text: str, parse: Callable[[str], str]) -> str:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def _path_setting(path: str) -> str:
    """Return a path as the scenario stores it: relative, unless it is absolute and outside the repository."""
    if not os.path.isfile(path) and not os.path.isdir(path):
        raise InputError(f"{path}: is not a plain file, so the scenario could not read it again")
    if not os.path.isabs(path):
        return path
    # The shell's $PWD may lead here through a symbolic link. The file's own name stays, even if it is a link too.
    real = Path(path).parent.resolve() / Path(path).name
    for spelling in (Path(path), real):
        if spelling.is_relative_to(Path.cwd()):
            return str(spelling.relative_to(Path.cwd()))
    return path


def _policy_setting(source: str, policy: Policy) -> str:
    """Return the name of a shipped policy, whose path is only that of this install, or else the site's path."""
    from gpupolicy.policy import search

    for name, path in (search.shipped() | search.shipped_smoke()).items():
        if policy.path and os.path.realpath(policy.path) == os.path.realpath(path):
            return name
    return _path_setting(source)


def _image_setting(image: str) -> str:
    """Return an image's name as it is, and a file's path in a spelling that cannot be taken for a name."""
    from gpupolicy.scenario.settings import is_tar_file

    if not os.path.isfile(image):
        if os.path.isdir(image):
            raise InputError(f"{image}: is a folder; pack it with `tar -C FOLDER -cf base.tar .`, and give that file")
        if is_tar_file(image):
            raise InputError(f"{image}: no such file")
        return image
    path = _path_setting(image)
    if is_tar_file(path):
        return path
    return f"./{path}"


def _summary(folder: Path, files: list[str], chosen: Settings) -> list[str]:
    """Return the lines that say what was written, and what to run next."""
    lines = [f"Wrote {folder}/"]
    for file in files:
        lines.append(f"  {file:<21}{_PURPOSES.get(file, '')}".rstrip())
    run = "molecule test"
    if folder.name != "default":
        run += f" -s {folder.name}"
    return [*lines, "", f"To build {chosen.output} and audit it, run:", f"  {run}"]


def _warnings(chosen: Settings, policy: Policy) -> list[str]:
    """Return a warning for each thing that would keep the scenario from working, here or on another machine."""
    import shutil
    from importlib.util import find_spec

    from gpupolicy.model.policy import Golden

    warnings = []
    for path in (chosen.image, chosen.policy, *chosen.waivers):
        if path.startswith(("/", "../")):
            warnings.append(f"{path} is outside this folder, so every machine needs it at that path")
    if policy.golden == Golden():
        warnings.append(f"{policy.name} has no `golden` versions, so no driver will be installed")
    for module in _NEEDED_MODULES:
        spec = find_spec(module)
        if spec is None or spec.origin is None:  # `python -m` takes the folder molecule/ for a package without a file
            warnings.append(f"{module} is not installed beside gpupolicy; {_INSTALL_ADVICE}")
            break
    if shutil.which("podman") is None:
        warnings.append("podman is not installed")
    return [f"warning: {text}" for text in warnings]
