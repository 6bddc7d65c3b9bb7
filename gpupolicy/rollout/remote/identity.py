"""Tells one boot of a machine from any other."""

from pathlib import Path


def this_boot() -> str:
    """Return a text that differs after each reboot.

    A system container shares its host's boot id, so the text also has the start time of the first process.
    """
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    fields_after_name = Path("/proc/1/stat").read_bytes().rpartition(b")")[2].split()
    start_time = fields_after_name[19].decode()
    return f"{boot_id}/{start_time}"
