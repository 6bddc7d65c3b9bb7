"""Finds what differs between two hosts, and which hosts differ from their peers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpupolicy.compare.profile import NOT_IN_SOURCE, Profile, comparable_arguments
from gpupolicy.model.comparison import Difference, HardwareClass, Outlier
from gpupolicy.model.kernel_args import Arguments

_HostsByValue = dict[str | None, list[str]]


def differences(old: Profile, new: Profile) -> Iterator[Difference]:
    """Yield the settings that differ, and the settings that one host or both could not read.

    If both hosts have devices at the same addresses, they are compared device by device.
    """
    old_settings = dict(old.settings)
    new_settings = dict(new.settings)
    for name in old.arguments.keys() & new.arguments.keys():
        texts = comparable_arguments([old.arguments[name], new.arguments[name]])
        old_settings[name], new_settings[name] = texts

    for name, old_value in old_settings.items():
        if name not in new_settings:
            continue
        new_value = new_settings[name]
        by_device = _device_differences(name, old, new)
        if by_device:
            yield from by_device
        elif old_value != new_value or old_value is None:
            yield Difference(name, None, old_value or None, new_value or None)
    yield from _added_and_removed_devices(old, new)


def _device_differences(name: str, old: Profile, new: Profile) -> list[Difference]:
    """Return a difference for each device on which a setting differs.

    Return nothing if every device differs in the same way, since one difference then says it all.
    """
    if not name.startswith("gpus.") or old.devices.keys() != new.devices.keys():
        return []
    key = name.removeprefix("gpus.")
    found = []
    value_pairs = set()
    for address, old_device in old.devices.items():
        if key not in old_device:
            continue
        old_value = old_device[key]
        new_value = new.devices[address][key]
        value_pairs.add((old_value, new_value))
        if old_value != new_value:
            found.append(Difference(name, address, old_value or None, new_value or None))
    if len(value_pairs) == 1:
        return []
    return found


def _added_and_removed_devices(old: Profile, new: Profile) -> Iterator[Difference]:
    """Yield the devices that only one host has, if the hosts have other addresses in common."""
    if len(old.devices) == len(new.devices) or old.devices.keys().isdisjoint(new.devices):
        return
    for address in sorted(old.devices.keys() ^ new.devices.keys()):
        if address in old.devices:
            yield Difference("gpus", address, "present", "none")
        else:
            yield Difference("gpus", address, "none", "present")


def outliers(hosts: Iterable[tuple[str, Profile]]) -> list[HardwareClass]:
    """Return each class of hardware, with the hosts that differ from the others in the class."""
    classes: dict[str, _Peers] = {}
    for host, profile in hosts:
        if profile.hardware_class not in classes:
            classes[profile.hardware_class] = _Peers()
        classes[profile.hardware_class].add(host, profile)
    return [classes[name].compare(name) for name in sorted(classes)]


class _Peers:
    """Gathers the settings of the hosts in one class. It keeps no profile, to save memory."""

    def __init__(self) -> None:
        self._hosts: list[str] = []
        self._settings: dict[str, _HostsByValue] = {}
        # Kernel arguments can only be compared when every host's list is known.
        self._arguments: dict[str, list[tuple[str, Arguments]]] = {}
        self._shared_arguments: dict[object, Arguments] = {}

    def add(self, host: str, profile: Profile) -> None:
        """Add a host's settings."""
        self._hosts.append(host)
        for setting, value in profile.settings.items():
            hosts_by_value = self._settings.setdefault(setting, {})
            if setting in profile.arguments:
                self._arguments.setdefault(setting, []).append((host, self._shared(profile.arguments[setting])))
            else:
                hosts_by_value.setdefault(value, []).append(host)

    def _shared(self, arguments: Arguments) -> Arguments:
        """Return one object for all equal lists. Each has the long set of what the probe was asked."""
        return self._shared_arguments.setdefault((arguments, arguments.asked), arguments)

    def compare(self, name: str) -> HardwareClass:
        """Return the class under this name. Call it once, after the last host was added."""
        for setting, entries in self._arguments.items():
            texts = comparable_arguments([arguments for _, arguments in entries])
            for (host, _), text in zip(entries, texts, strict=True):
                self._settings[setting].setdefault(text, []).append(host)

        found: list[Outlier] = []
        unread = {}
        for setting, hosts_by_value in self._settings.items():
            found += _outliers_in(setting, hosts_by_value)
            unread_hosts = _unread_hosts(hosts_by_value)
            if unread_hosts:
                unread[setting] = unread_hosts
        found.sort(key=lambda outlier: len(outlier.hosts))
        return HardwareClass(name, tuple(sorted(self._hosts)), tuple(found), unread)


def _outliers_in(setting: str, hosts_by_value: _HostsByValue) -> list[Outlier]:
    """Return the values of a setting other than the commonest, or all if none is the commonest."""
    values = [value for value in hosts_by_value if value]
    if len(values) < 2:
        return []
    values.sort(key=lambda value: (-len(hosts_by_value[value]), value))

    usual = None
    peers = 0
    if len(hosts_by_value[values[0]]) > len(hosts_by_value[values[1]]):
        usual = values.pop(0)
        peers = len(hosts_by_value[usual])
    found = []
    for value in values:
        hosts = tuple(sorted(hosts_by_value[value]))
        found.append(Outlier(setting, value, hosts, usual, peers))
    return found


def _unread_hosts(hosts_by_value: _HostsByValue) -> tuple[str, ...]:
    """Return the hosts that could not be compared in a setting.

    A setting that is in no host's source is not a gap in the comparison.
    """
    hosts = list(hosts_by_value.get(None, ()))
    some_host_has_a_value = any(hosts_by_value.keys())
    if some_host_has_a_value:
        hosts += hosts_by_value.get(NOT_IN_SOURCE, ())
    return tuple(sorted(hosts))
