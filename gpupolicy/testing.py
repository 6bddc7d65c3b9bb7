"""For a site's own tests."""

from __future__ import annotations

import pathlib
from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

from gpupolicy import audit, render
from gpupolicy.collector.source import Source
from gpupolicy.model.report import Report
from gpupolicy.policy import search
from gpupolicy.scenario import settings
from gpupolicy.scenario.container import Container
from gpupolicy.yamlschema.checked_file import yaml_files_in

Path = str | PathLike[str]


def assert_image_meets(
    image: Path,
    policy: Path,
    *,
    only: Sequence[str] = (),
    waivers: Sequence[Path] = (),
    kernel: str | None = None,
    kernel_args: str | None = None,
) -> Report:
    """Fails, with the report as its message, unless this image is compliant. Incomplete fails too."""
    __tracebackhide__ = True
    report = audit.evaluate(
        Source(image=str(image), kernel=kernel, kernel_args=kernel_args),
        [audit.load_policy(str(policy))],
        only=[only] if isinstance(only, str) else only,
        waivers=audit.load_waivers([*map(str, waivers)]),
    )
    if report.verdict != "compliant":
        raise AssertionError(f"{image} is {report.verdict}:\n{render(report)}")
    return report


class BuiltImage(NamedTuple):
    """The tar file that a molecule scenario built, with the scenario's policy and its files of waivers."""

    image: pathlib.Path
    policy: pathlib.Path
    waivers: tuple[pathlib.Path, ...]


def export_built_image(scenario: Path) -> BuiltImage:
    """Save the container of a scenario that `gpupolicy molecule` wrote in this folder, as the scenario's output."""
    __tracebackhide__ = True
    folder = pathlib.Path(scenario)
    chosen = settings.load(folder)
    container = Container(folder)
    policy = _policy_in(container.repository, chosen.policy)
    waivers = tuple(container.repository / path for path in chosen.waivers)
    return BuiltImage(container.export(chosen), policy, waivers)


def _policy_in(repository: pathlib.Path, source: str) -> pathlib.Path:
    """Return the path of the policy that `-p SOURCE` means in the repository. The tests run in another folder."""
    path = repository / source
    if path.is_file() or yaml_files_in(path):
        return path
    return (search.shipped() | search.shipped_smoke()).get(source.lower(), path)
