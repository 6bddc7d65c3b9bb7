"""The boot of an image whose kernel or arguments come from a provisioner, as --kernel and --kernel-args give them."""

from __future__ import annotations

from dataclasses import replace

from gpupolicy.facts.host import kernel_arguments
from gpupolicy.model.evidence import GivenBoot
from gpupolicy.model.facts import BootEntry, Facts
from gpupolicy.model.reading import Reading, Reason, Unread, known, then
from gpupolicy.model.snapshot import Snapshot

ARGUMENTS_OPTION = "--kernel-args"


def with_given_boot(snapshot: Snapshot, facts: Facts, given: GivenBoot) -> Facts:
    """Return the facts with the given boot in place of the boot loader's. The loader's arguments no longer count."""
    release = given["release"] or _release_in_the_image(facts)
    arguments: Reading[tuple[str, ...]]
    if given["arguments"] is None:
        arguments = Unread(Reason.UNDETERMINED, "--kernel", f"was given without {ARGUMENTS_OPTION}")
        source = "--kernel"
    else:
        arguments = kernel_arguments.parse(given["arguments"], snapshot)
        source = ARGUMENTS_OPTION
    entry = then(release, BootEntry, known(arguments) or (), (), source)
    kernel = replace(facts.kernel, release=release, args=arguments)
    return replace(facts, kernel=kernel, boot=replace(facts.boot, entry=entry))


def _release_in_the_image(facts: Facts) -> Reading[str]:
    """Return the image's only kernel, or the one that its boot loader chooses."""
    releases = known(facts.boot.images) or ()
    if len(releases) == 1:
        return releases[0]
    if isinstance(facts.boot.entry, BootEntry):
        return facts.boot.entry.release
    return Unread(Reason.UNDETERMINED, "the image", f"has {len(releases)} kernels; name one with --kernel")
