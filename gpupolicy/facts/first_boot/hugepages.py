"""The huge pages that a boot asks for. This follows mm/hugetlb.c and mm/huge_memory.c of Linux 6.12."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpupolicy.facts.first_boot.build import Build
from gpupolicy.model import kernel_args
from gpupolicy.model.first_boot import Setting
from gpupolicy.model.reading import MissingError, Reading, Reason, Unread, need
from gpupolicy.model.units import page_name

_ARGUMENTS = ("hugepages", "hugepagesz", "default_hugepagesz")
_BYTES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
# A build option: the sizes of such a kernel's huge pages, with the default first.
_SIZES = {
    "ARM64_64K_PAGES": ("512M", "2M", "16G"),
    "ARM64_16K_PAGES": ("32M", "2M", "1G"),
    "ARM64": ("2M", "64K", "32M", "1G"),
}
_SIZES_OF_X86 = ("2M", "1G")
_MODES = ("always", "madvise", "never")


def reserved(
    arguments: Reading[tuple[str, ...]], source: str, build: Reading[Build], sysctl: Reading[Setting | None]
) -> dict[str, Setting]:
    """Return the number of pages by their size. `sysctl` is vm.nr_hugepages, which sets those of the default size."""
    given = [argument for argument in need(arguments) if kernel_args.name_of(argument) in _ARGUMENTS]
    if any(kernel_args.REDACTED in argument for argument in given):
        raise MissingError(kernel_args.withheld(source))
    default_size, counts = _from_arguments(given, _sizes(need(build)))
    pages = {size: Setting(str(count), source) for size, count in counts.items()}
    later = need(sysctl)
    if later is not None and not later.is_default and re.fullmatch("[0-9]{1,12}", later.value):
        pages[default_size] = later
    return pages


def _sizes(build: Build) -> tuple[str, ...]:
    if not build.is_arm:
        return _SIZES_OF_X86
    for option, sizes in _SIZES.items():
        if option in (build.options or ()):
            return sizes
    detail = "on Arm the sizes depend on the kernel's build options, which the image lacks"
    raise MissingError(Unread(Reason.NEEDS_NODE, "", detail))


def _from_arguments(arguments: Sequence[str], sizes: Sequence[str]) -> tuple[str, dict[str, int]]:
    """Return the default size and the counts, from arguments such as `hugepagesz=1G hugepages=4`.

    `hugepages=` belongs to the size before it, or to the default size if it comes first. The kernel ignores a size
    that it lacks or has seen before, the count after such a size, and a second count for one size.
    """
    default_size = None
    first_count = None  # the count before any size
    counts: dict[str, int] = {}
    named_sizes = set()
    current_size = None
    skips_next_count = False
    for argument in arguments:
        name, _, value = argument.partition("=")
        size = _size_name(value)
        if name == "hugepages":
            if skips_next_count:
                skips_next_count = False
            elif current_size is not None:
                counts.setdefault(current_size, _count(value))
            elif first_count is None:
                first_count = _count(value)
        elif name == "hugepagesz":
            skips_next_count = size not in sizes or size in named_sizes
            if not skips_next_count:
                named_sizes.add(size)
                current_size = size
        else:
            skips_next_count = size not in sizes or default_size is not None
            if not skips_next_count:
                default_size = size
                if size not in named_sizes:
                    current_size = size
    default_size = default_size or sizes[0]
    if first_count:
        counts[default_size] = first_count
    return default_size, counts


def _size_name(text: str) -> str:
    """Return 2M for 2M, 2MB, 2048k or 2097152, and an empty text for what is not a size."""
    found = re.match(r"([1-9][0-9]{0,15})([KMG]?)", text.upper())
    if not found:
        return ""
    return page_name(max(1, int(found[1]) * _BYTES[found[2]] // 1024))


def _count(text: str) -> int:
    """Return the pages of `512`, or the sum over the NUMA nodes of `0:256,1:256`."""
    if re.match(r"[0-9]+:", text):
        return sum(int(count) for count in re.findall(r"[0-9]+:([0-9]{1,12})", text))
    found = re.match(r"[0-9]{1,12}", text)
    if not found:
        return 0
    return int(found[0])


def transparent(arguments: Reading[tuple[str, ...]], source: str, build: Reading[Build]) -> Reading[Setting]:
    """Return the mode of transparent huge pages: that of the last valid argument, or else the kernel's default."""
    options = need(build).options
    if options is not None and "TRANSPARENT_HUGEPAGE" not in options:
        return Setting("never", "the kernel's build options")
    for mode in reversed(kernel_args.values(need(arguments), "transparent_hugepage")):
        if mode in _MODES:
            return Setting(mode, source)
    if options is None:
        return Unread(Reason.NEEDS_NODE, "", "no argument sets it, and the image lacks the kernel's build options")
    default = "never"
    for mode in _MODES:
        if f"TRANSPARENT_HUGEPAGE_{mode.upper()}" in options:
            default = mode
    return Setting(default, "the kernel's build options", is_default=True)
