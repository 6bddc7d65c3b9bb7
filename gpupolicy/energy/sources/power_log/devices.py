"""The hosts and devices that the rows of power logs have named so far."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpupolicy.energy.meter import MOST_W, Meter, Settings
from gpupolicy.energy.observed import ObservedDevice, ObservedHost
from gpupolicy.energy.sources.power_log.layout import Layout
from gpupolicy.energy.sources.power_log.quantities import WattsColumn, has_no_value
from gpupolicy.facts.values import address_or_none
from gpupolicy.model.errors import InputError

DEVICE_LIMIT = 20_000
_LONGEST_NAME = 200
_ASSUMED_VENDOR = "nvidia"  # a log does not name its vendor, and nearly all come from nvidia-smi
_HOST_AND_PORT = re.compile(r"(?P<host>[^:]+|\[.+\]):\d+")  # gpu017:9400, or [::1]:9400

DeviceKey = tuple[str, ...]  # the host, and then whatever tells its devices apart


@dataclass
class LoggedDevice:
    """A device's meter, and what is needed to understand a row that goes back in time."""

    meter: Meter
    shift_s: float = 0.0  # how far the log's clock was put back by the end of summer time
    path: str = ""  # of the log that gave its last reading


@dataclass
class LoggedDevices:
    """The devices of all logs, by their keys and by their hosts."""

    settings: Settings
    by_key: dict[DeviceKey, LoggedDevice] = field(default_factory=dict)
    hosts: dict[str, ObservedHost] = field(default_factory=dict)
    _first_addresses: dict[str, str] = field(default_factory=dict)  # for each host, with its port

    def host_named(self, cell: str, file_host: str) -> str:
        """Return the host of a cell such as `gpu017:9400`, or `file_host` if the cell names none.

        The port stays only where it tells two hosts apart.
        """
        if has_no_value(cell):
            return file_host
        address = _HOST_AND_PORT.fullmatch(cell)
        if not address:
            return cell
        name = address["host"]
        if name in ("localhost", "127.0.0.1"):
            name = file_host
        if self._first_addresses.setdefault(name, cell) != cell:
            return cell
        return name

    def add(self, key: DeviceKey, layout: Layout, column_name: str, cells: Sequence[str]) -> LoggedDevice:
        """Add a device from its first row. `column_name` is its key in `layout.devices`."""
        if len(self.by_key) >= DEVICE_LIMIT:
            raise InputError(f"--csv: the logs name more than {DEVICE_LIMIT} devices")
        texts = _texts_by_role(layout, cells)
        address = address_or_none(texts.get("address"))
        name = column_name[:_LONGEST_NAME] or address or _name_from_row(texts)
        if not name:
            number = key[-1] if layout.round else 0
            name = f"GPU {number}"

        meter = Meter(self.settings)
        columns = layout.devices[column_name]
        device = ObservedDevice(
            name,
            meter,
            address=address,
            vendor=_ASSUMED_VENDOR,
            model=texts.get("model"),
            default_w=_limit_w(columns.get("default"), cells),
            min_w=_limit_w(columns.get("min"), cells),
            max_w=_limit_w(columns.get("max"), cells),
        )
        if layout.uuids:
            device.uuid = texts.get("uuid")

        host_name = key[0]
        host = self.hosts.setdefault(host_name, ObservedHost(host_name))
        host.devices.append(device)
        if column_name and not column_name.startswith("GPU "):  # columns such as node1 and node2
            host.is_mixed = True
        self.by_key[key] = LoggedDevice(meter)
        return self.by_key[key]


def _texts_by_role(layout: Layout, cells: Sequence[str]) -> dict[str, str]:
    """Return a row's UUID, model and so on. A cell without a value is left out."""
    texts = {}
    for role, index in layout.roles.items():
        if not has_no_value(cells[index]):
            texts[role] = cells[index][:_LONGEST_NAME]
    return texts


def _name_from_row(texts: dict[str, str]) -> str | None:
    """Return the name of a device that has no address."""
    if "index" in texts:
        return f"GPU {texts['index']}"
    return texts.get("uuid") or texts.get("serial")


def _limit_w(column: WattsColumn | None, cells: Sequence[str]) -> float | None:
    """Return a row's default, lowest or highest limit, if it has a plausible one."""
    if column is None:
        return None
    watts = column.watts(cells[column.index])
    if watts is None or not 0 < watts <= MOST_W:
        return None
    return watts
