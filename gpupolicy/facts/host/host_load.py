"""The load on the host's own memory, CPUs, disks and network interfaces."""

from __future__ import annotations

from gpupolicy.facts.host.system import count_list
from gpupolicy.facts.values import every, malformed, search
from gpupolicy.model import evidence
from gpupolicy.model.facts import Interface, Load
from gpupolicy.model.reading import Reading, Reason, Unread, known, then
from gpupolicy.model.snapshot import Snapshot


def parse(snapshot: Snapshot) -> Load:
    """Return the host's load."""
    memory_kib = _meminfo(snapshot, "MemTotal")
    return Load(
        memory_mib=then(memory_kib, lambda kib: int(kib) // 1024),
        memory_available=_percent(_meminfo(snapshot, "MemAvailable"), memory_kib),
        memory_pressure=_pressure(snapshot, "memory", "some"),
        cpus=count_list(snapshot, "/sys/devices/system/cpu/online"),
        load_5m=_load_average(snapshot),
        cpu_steal=_steal(snapshot),
        cpu_pressure=_pressure(snapshot, "cpu", "some"),
        io_pressure=_pressure(snapshot, "io", "full"),
        disk_free=then(snapshot.extract(evidence.DISK_FREE), _percent_free),
        interfaces=then(snapshot.extract(evidence.INTERFACES), _interfaces, snapshot),
    )


def _number(snapshot: Snapshot, path: str, pattern: str) -> Reading[float]:
    return then(search(snapshot.text(path), pattern, path), float)


def _meminfo(snapshot: Snapshot, name: str) -> Reading[float]:
    """Return the KiB in a line such as `MemTotal:       1056000000 kB`."""
    return _number(snapshot, "/proc/meminfo", rf"^{name}:\s+(\d+) kB")


def _load_average(snapshot: Snapshot) -> Reading[float]:
    """Return the second number of `2.10 2.00 1.90 2/800 77`, which covers five minutes."""
    return _number(snapshot, "/proc/loadavg", r"\A\S+ (\d+\.\d+) ")


def _percent(part: Reading[float], whole: Reading[float]) -> Reading[float]:
    if isinstance(part, Unread):
        return part
    if isinstance(whole, Unread):
        return whole
    return 100 * part / max(whole, 1)


def _pressure(snapshot: Snapshot, resource: str, kind: str) -> Reading[float]:
    """Return avg60 of a line such as `some avg10=0.00 avg60=1.25 avg300=0.40 total=7000`."""
    share = _number(snapshot, f"/proc/pressure/{resource}", rf"^{kind} avg10=\S+ avg60=(\d+\.\d+) ")
    # Many kernels ship with pressure accounting off. The files are then missing, or refuse to be read.
    if isinstance(share, Unread) and (share.reason is Reason.ABSENT or "not supported" in share.detail):
        return Unread(Reason.UNSUPPORTED, "/proc/pressure", "is switched off")
    return share


def _steal(snapshot: Snapshot) -> Reading[float]:
    """Return the share of CPU time that a hypervisor took. It is the eighth number of `cpu  50 0 10 900 1 0 1 7 0`."""
    numbers = search(snapshot.text("/proc/stat"), r"\Acpu((?: +\d+){9,})", "/proc/stat")
    if isinstance(numbers, Unread):
        return numbers
    ticks = [int(number) for number in numbers.split()[:8]]
    if not sum(ticks):
        return malformed("/proc/stat", numbers)
    return 100 * ticks[7] / sum(ticks)


def _percent_free(blocks: dict[str, tuple[int, int]]) -> dict[str, float]:
    return {path: 100 * free / size for path, (free, size) in blocks.items()}


def _interfaces(names: list[str], snapshot: Snapshot) -> tuple[Interface, ...]:
    return tuple(_interface(snapshot, name) for name in names)


def _interface(snapshot: Snapshot, name: str) -> Interface:
    folder = f"/sys/class/net/{name}/statistics"
    packets = snapshot.number(f"{folder}/rx_packets")
    if not isinstance(packets, Unread):
        packets += known(snapshot.number(f"{folder}/tx_packets")) or 0
    errors = every([snapshot.number(f"{folder}/rx_errors"), snapshot.number(f"{folder}/tx_errors")])
    return Interface(name, packets, then(errors, sum))
