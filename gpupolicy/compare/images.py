"""Finds what differs between two images, or between an image and a node that should run it.

Only what an image can have is compared. What one side could not read is never taken for equal.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gpupolicy.compare import bills, profile
from gpupolicy.model.bill import Bill
from gpupolicy.model.comparison import NONE, Difference, NotCompared
from gpupolicy.model.facts import Facts
from gpupolicy.model.kernel_args import Arguments, asked_of
from gpupolicy.model.reading import INAPPLICABLE, Reading, Reason, Unread, attempt, known, lacks, then, unless_absent

# These say that the source is silent, and not that there is no such thing.
_SILENT = (Reason.NOT_IN_SOURCE, Reason.OLDER_SNAPSHOT, Reason.NEEDS_NODE)
_NO_SUCH_THING = (Reason.NO_DRIVER, *INAPPLICABLE.difference(_SILENT))
_FROM_THE_LOADER = "initrd="  # systemd-boot and iPXE add it, as GRUB adds BOOT_IMAGE=


@dataclass(frozen=True)
class System:
    """One side of the comparison."""

    name: str
    facts: Facts
    bill: Bill


def differences(old: System, new: System) -> Iterator[Difference]:
    """Yield what differs, and what could not be compared."""
    yield from _setting("os", old, attempt(profile.os_of, old.facts), new, attempt(profile.os_of, new.facts))
    yield from _boot(old, new)
    if not any(_has_no_accelerator(side.facts) for side in (old, new)):
        old_driver = _driver(old.facts)
        new_driver = _driver(new.facts)
        for name in old_driver:
            yield from _setting(name, old, old_driver[name], new, new_driver[name])
    for name in old.facts.runtime:
        yield from _setting(f"runtime.{name}", old, old.facts.runtime[name], new, new.facts.runtime[name])
    yield from bills.differences(old.name, old.bill, new.name, new.bill)


def _setting(name: str, old: System, old_value: object, new: System, new_value: object) -> Iterator[Difference]:
    """Yield a difference unless both sides read the same value."""
    old_text = _text(old_value)
    new_text = _text(new_value)
    problems = []
    if old_text is None:
        problems.append(f"{old.name}: {old_value}")
    if new_text is None:
        problems.append(f"{new.name}: {new_value}")
    if problems:
        yield NotCompared(name, None, old_text, new_text, "; ".join(problems))
    elif old_text != new_text:
        yield Difference(name, None, old_text, new_text)


def _text(value: object) -> str | None:
    if lacks(value, *_NO_SUCH_THING):
        return NONE
    if isinstance(value, Unread):
        return None
    return profile.as_text(value)


def _boot(old: System, new: System) -> Iterator[Difference]:
    """Compare the kernels and their arguments. A node's next boot is shown where it says something else."""
    both_are_images = old.facts.is_image and new.facts.is_image
    old_boot = _boot_settings(old, both_are_images)
    new_boot = _boot_settings(new, both_are_images)
    for name in ("kernel.args", "kernel.next_args"):
        old_words = old_boot[name]
        new_words = new_boot[name]
        if isinstance(old_words, Arguments) and isinstance(new_words, Arguments):
            old_boot[name], new_boot[name] = profile.comparable_arguments([old_words, new_words])

    for now, later in (("kernel", "kernel.next"), ("kernel.args", "kernel.next_args")):
        yield from _setting(now, old, old_boot[now], new, new_boot[now])
        if any(_text(boot[now]) != _text(boot[later]) for boot in (old_boot, new_boot)):
            yield from _setting(later, old, old_boot[later], new, new_boot[later])


def _boot_settings(side: System, both_are_images: bool) -> dict[str, object]:
    facts = side.facts
    release: Reading[str | None] = facts.kernel.release
    arguments: Reading[Arguments | None] = then(facts.kernel.args, _shared_arguments)
    if both_are_images:
        # Beside a node, these stay unread: the node got them from a provisioner.
        has_no_kernel = not side.bill.kernels and not side.bill.why_partial("kernels")
        if isinstance(release, Unread) and has_no_kernel:
            release = None
        if lacks(arguments, Reason.ABSENT) or (isinstance(arguments, Unread) and has_no_kernel):
            arguments = None
    settings = {"kernel": release, "kernel.args": arguments, "kernel.next": release, "kernel.next_args": arguments}
    # A node without a boot loader is booted over the network, and its own files say nothing of its next boot.
    if not facts.is_image and not lacks(facts.boot.entry, Reason.ABSENT):
        settings["kernel.next"] = then(facts.boot.entry, lambda entry: entry.release)
        settings["kernel.next_args"] = then(facts.boot.entry, lambda entry: _shared_arguments(entry.args))
    return dict(settings)


def _shared_arguments(args: tuple[str, ...]) -> Arguments:
    words = [word for word in profile.shared_arguments(args) if not word.startswith(_FROM_THE_LOADER)]
    return Arguments(words, asked_of(args))


def _has_no_accelerator(facts: Facts) -> bool:
    """Say whether this is a node on which no driver would load. Its modules' files are still compared."""
    return not facts.is_image and not facts.gpus and known(facts.bus_scanned) is True


def _driver(facts: Facts) -> Mapping[str, object]:
    driver = facts.driver
    return {
        "driver": driver.version,
        "driver.module": driver.flavour,
        "driver.release": driver.release,
        "driver.libraries": then(unless_absent(driver.libraries, {}), profile.library_versions),
    }
