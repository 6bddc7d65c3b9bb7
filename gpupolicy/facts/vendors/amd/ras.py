"""The error counters and the bad pages in an AMD GPU's `ras` folder in sysfs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gpupolicy.facts.pci import DEVICES
from gpupolicy.facts.values import blank, exact_total, malformed, search, total, unsupported
from gpupolicy.model.gpu import Ecc, Gpu, Repair
from gpupolicy.model.reading import Reading, Reason, Unread, known, lacks, then
from gpupolicy.model.snapshot import Snapshot

_COUNTERS = re.compile(r"ue: (\d+)\nce: \d+(?:\nde: (\d+))?")  # the lines "ue: 0", "ce: 7" and "de: 0"
_BAD_PAGE = re.compile(r"(?m)^\s*(?:0x)?[0-9a-f]+ : (?:0x)?[0-9a-f]+ : ([RPF])\s*$")
_XGMI_FILES = ("aca_xgmi_wafl", "xgmi_wafl_err_count")


def ecc(snapshot: Snapshot, folder: str, names: Reading[list[str]], from_tool: Gpu | None) -> Ecc:
    """Return the ECC mode, and the uncorrectable errors of all blocks. `names` are the files in `folder`."""
    # For MI300 and later, newer drivers name each block's file aca_BLOCK in place of BLOCK_err_count.
    memory_file = "umc_err_count"
    if "aca_umc" in (known(names) or ()):
        memory_file = "aca_umc"

    enabled: Reading[bool]
    if from_tool and not isinstance(from_tool.ecc.enabled, Unread):
        enabled = from_tool.ecc.enabled
    elif isinstance(names, Unread):
        enabled = names
    else:
        # The driver makes the memory controller's counter only while ECC is on.
        enabled = then(_uncorrectable(snapshot, f"{folder}/{memory_file}"), lambda _: True)

    errors = then(names, _errors_of_all_blocks, snapshot, folder, memory_file)
    if enabled is False and isinstance(errors, Unread):
        errors = unsupported("errors while ECC is off")
    return Ecc(
        enabled=enabled,
        enabled_after_reset=unsupported("a pending ECC mode"),
        uncorrectable=errors,
        uncorrectable_lifetime=unsupported("lifetime errors"),
        source=folder,
    )


def _errors_of_all_blocks(names: list[str], snapshot: Snapshot, folder: str, memory_file: str) -> Reading[int]:
    files = {memory_file}
    for name in names:
        if name.endswith("_err_count") or name.startswith("aca_"):
            files.add(name)
    return total(_uncorrectable(snapshot, f"{folder}/{name}") for name in sorted(files))


def link_errors(snapshot: Snapshot, address: str) -> Reading[Mapping[str, int]]:
    """Return a GPU's uncorrectable xGMI errors since the driver loaded, by the name of the counter's file.

    The driver keeps these totals, so a read does not change them. The file xgmi_error is never read, because
    amdgpu_xgmi_show_error clears what it shows.
    """
    folder = f"{DEVICES}/{address}/ras"
    names = snapshot.names(folder)
    if lacks(names, Reason.ABSENT):
        return unsupported("xGMI errors", folder)
    if isinstance(names, Unread):
        return names
    for name in _XGMI_FILES:  # both show the same total
        if name not in names:
            continue
        count = _uncorrectable(snapshot, f"{folder}/{name}")
        if isinstance(count, Unread):
            return count
        return {name: count}
    return unsupported("xGMI errors", folder)


def _uncorrectable(snapshot: Snapshot, path: str) -> Reading[int]:
    """Return the uncorrectable errors in one block's file.

        ue: 1
        ce: 7
        de: 2

    A deferred error (de) is an uncorrectable error whose data was poisoned. The driver leaves it out of ue.
    """
    text = snapshot.text(path)
    if isinstance(text, Unread):
        return text
    found = _COUNTERS.match(text)
    if not found:
        return malformed(path, text)
    return int(found[1]) + int(found[2] or 0)


def corrected_errors(snapshot: Snapshot, folder: str, names: Reading[list[str]]) -> tuple[Reading[int], Reading[int]]:
    """Return the corrected errors of all blocks but xGMI, and those of xGMI. A block that has two files counts once."""
    if isinstance(names, Unread):
        return names, names
    files = {}
    for name in names:
        if name.startswith("aca_"):
            files[name.removeprefix("aca_")] = name
        elif name.endswith("_err_count"):
            files.setdefault(name.removesuffix("_err_count"), name)
    counts = {block: _corrected(snapshot, f"{folder}/{name}") for block, name in files.items()}
    xgmi = counts.pop("xgmi_wafl", unsupported("xGMI errors", folder))
    if not counts:
        return unsupported("corrected errors", folder), xgmi
    return exact_total(counts.values()), xgmi


def _corrected(snapshot: Snapshot, path: str) -> Reading[int]:
    """Return the number in the line `ce: 7` of one block's file."""
    return then(search(snapshot.text(path), r"^ce: (\d{1,20})$", path), int)


def repair(snapshot: Snapshot, folder: str, names: Reading[list[str]]) -> Repair:
    """Return the state of page retirement, from lines such as `0x00001a2b : 0x00001000 : R`.

    The last field says that the page is reserved (R), that this is pending (P), or that it failed (F).
    """
    if isinstance(names, Unread):
        return blank(Repair, names)
    path = f"{folder}/gpu_vram_bad_pages"
    text = snapshot.text(path)
    if isinstance(text, Unread):
        return blank(Repair, text)
    states = _BAD_PAGE.findall(text)
    pending = "P" in states
    failed = "F" in states
    has_other_lines = len(states) != len(text.splitlines())
    if has_other_lines and not pending and not failed:
        return blank(Repair, malformed(path, text))
    return Repair(pending, failed, completed=states.count("R"), source=path)
