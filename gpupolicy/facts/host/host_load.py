"""How hard the host itself is pressed."""

from __future__ import annotations

from gpupolicy.facts.host.system import count_list
from gpupolicy.facts.values import every, malformed, search
from gpupolicy.model.facts import Interface, Load
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then
from gpupolicy.model.snapshot import Snapshot


def parse(snapshot: Snapshot) -> Load:
    def find(path: str, pattern: str) -> Reading[float]:
        return then(search(snapshot.text(path), pattern, path), float)

    def pressure(resource: str, kind: str) -> Reading[float]:
        found = find(f"/proc/pressure/{resource}", rf"^{kind} avg10=\S+ avg60=(\d+\.\d+) ")
        # Many kernels ship with pressure accounting off; the files are then missing or refuse to be read.
        off = lacks(found, Reason.ABSENT) or (isinstance(found, Unread) and "not supported" in found.detail)
        return Unread(Reason.UNSUPPORTED, "/proc/pressure", "is switched off") if off else found

    memory, available = (find("/proc/meminfo", rf"^{name}:\s+(\d+) kB") for name in ("MemTotal", "MemAvailable"))
    disks = snapshot.extract("disk free")
    return Load(
        memory_mib=then(memory, lambda kib: int(kib) >> 10),
        memory_available=attempt(lambda: 100 * need(available) / max(need(memory), 1)),
        memory_pressure=pressure("memory", "some"),
        cpus=count_list(snapshot, "/sys/devices/system/cpu/online"),
        load_5m=find("/proc/loadavg", r"\A\S+ (\d+\.\d+) "),
        cpu_steal=then(search(snapshot.text("/proc/stat"), r"\Acpu((?: +\d+){9,})", "/proc/stat"), _steal),
        cpu_pressure=pressure("cpu", "some"),
        io_pressure=pressure("io", "full"),
        disk_free=then(disks, lambda found: {path: 100 * free / size for path, (free, size) in found.items()}),
        interfaces=then(snapshot.extract("interfaces"), lambda names: tuple(_interface(snapshot, n) for n in names)),
    )


def _steal(line: str) -> Reading[float]:
    ticks = [int(number) for number in line.split()[:8]]
    return 100 * ticks[7] / sum(ticks) if sum(ticks) else malformed("/proc/stat", line)


def _interface(snapshot: Snapshot, name: str) -> Interface:
    def counter(file: str) -> Reading[int]:
        return snapshot.number(f"/sys/class/net/{name}/statistics/{file}")

    sent = counter("tx_packets")
    packets = then(counter("rx_packets"), lambda received: received + (0 if isinstance(sent, Unread) else sent))
    return Interface(name, packets, then(every([counter("rx_errors"), counter("tx_errors")]), sum))
