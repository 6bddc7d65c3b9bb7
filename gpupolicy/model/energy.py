"""An energy report.

A figure that was not measured is None, and never 0. Times are ISO 8601 text. A field's ending gives
its unit: `_j` joules, `_w` watts, `_s` seconds.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gpupolicy.model.budget import Budget, Compliance
from gpupolicy.model.report import EXIT_CODES, Scope, Verdict

FORMAT = "gpupolicy.energy/1"
COVERS = "accelerator boards only: no CPU, fan, power supply loss or network"
JOULES_IN_A_KWH = 3.6e6
Method = Literal["counter", "samples", "counter and samples", "not measured", "not available"]


@dataclass(frozen=True)
class Gap:
    """A time in which a device was not measured, and the reason."""

    start: str
    end: str
    why: str


@dataclass(frozen=True, kw_only=True)
class Measured:
    """What was measured on one device.

    The method `not available` means that there is nothing to read. The method `not measured` means
    that a reading went wrong.
    """

    energy_j: float | None = None
    seconds: float | None = None  # the time that was measured
    mean_w: float | None = None
    peak_w: float | None = None
    method: Method = "not measured"
    coverage: float | None = None  # the measured share of the time from start to end, 0 to 1
    start: str | None = None
    end: str | None = None
    interval_s: float | None = None  # the usual time between readings
    reason: str | None = None  # why there is no figure
    gaps: tuple[Gap, ...] = ()  # the first few
    gap_count: int = 0


@dataclass(frozen=True, kw_only=True)
class Cpu(Measured):
    """A CPU package."""

    name: str


@dataclass(frozen=True, kw_only=True)
class Device(Measured):
    """An accelerator: its measurement, its power limits, and whether it keeps to the cap."""

    name: str  # its address, or else whatever the source calls it
    address: str | None = None
    model: str | None = None
    declared_w: float | None = None  # the policy's cap
    # The limit in force, or the highest limit in a history. 0 means that it is switched off.
    limit_w: float | None = None
    default_w: float | None = None
    min_w: float | None = None
    max_w: float | None = None
    # The default minus the limit. This power need not be provisioned; it is not energy saved.
    headroom_w: float | None = None
    cap: Compliance | None = None  # None: the policy declares none
    # Why `cap` is unknown, or why it fails although the limit is not too high.
    cap_reason: str | None = None
    survives_reboot: bool | None = None
    at_cap_s: float | None = None
    idle_s: float | None = None
    idle_j: float | None = None
    what_if_w: float | None = None  # the what-if cap, within the device's range
    what_if_limited_s: float | None = None  # the time in which it drew more than the what-if cap
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Host:
    """A host with its devices and their sums."""

    host: str
    error: str | None = None
    policy: str | None = None
    rack: str | None = None
    energy_j: float | None = None
    coverage: float | None = None
    budget: Budget | None = None
    gpus: tuple[Device, ...] = ()
    cpus: tuple[Cpu, ...] = ()  # reported apart; `energy_j` does not include them
    lacking: str | None = None  # why `gpus` may be incomplete


@dataclass(frozen=True)
class Group:
    """The energy of the hosts of one policy or one rack. Each host is in exactly one group of each kind."""

    name: str | None  # None: the hosts that have no policy, or no rack
    host_count: int
    energy_j: float | None
    energy_kwh: float | None
    lacking: str | None  # the hosts and devices that the energy leaves out


@dataclass(frozen=True)
class RackGroup(Group):
    """A rack's energy, and the most that its boards drew at the same time."""

    peak_w: float | None = None
    peak_at: str | None = None
    peak_interval_s: float | None = None  # a peak that was shorter than this may have been higher
    peak_lacking: str | None = None  # why the peak is only a lower bound, or why there is none
    overhead_w: float | None = None
    budget_w: float | None = None

    @property
    def peak_with_overhead_w(self) -> float | None:
        """Return the power to set against the rack's budget."""
        if self.peak_w is None:
            return None
        return self.peak_w + (self.overhead_w or 0)


@dataclass(frozen=True)
class LowDraw:
    """A device that drew much less than its peers. The figures are means over the time in which it did."""

    host: str
    device: str
    model: str | None
    peers: Literal["host", "fleet"]  # where its peers are
    seconds: float
    mean_w: float
    peers_mean_w: float
    utilisation: float  # 0 to 1
    cause: Literal["limit"] | None = None  # limit: it ran at a limit that is lower than its peers'
    limit_w: float | None = None  # only with that cause, as is the next
    peers_limit_w: float | None = None


@dataclass(frozen=True)
class Chart:
    """Power over time, for a group of devices.

    Each point has its start and its end in seconds since 1970, the mean watts of all the devices,
    and the mean watts of the device that drew the most.
    """

    title: str
    limit_w: float | None
    declared_w: float | None
    points: tuple[tuple[float, float, float, float], ...]


@dataclass(frozen=True)
class PolicyUsed:
    """A policy that applied to at least one host."""

    name: str
    sha256: str


@dataclass(frozen=True)
class Factors:
    """What the user gave to turn the devices' energy into the facility's, a cost and emissions."""

    pue: float | None = None
    price_per_kwh: float | None = None
    carbon_g_per_kwh: float | None = None


@dataclass(frozen=True)
class WhatIf:
    """What another power cap would have meant."""

    cap_w: float
    provisioned_w: float | None
    limited_share: float | None  # the share of the measured time with a draw above that cap


@dataclass(frozen=True)
class EnergyReport:
    """The whole report: the sums for the fleet, then its racks, charts and hosts."""

    verdict: Verdict
    energy_j: float | None
    energy_kwh: float | None
    method: Method
    start: str | None
    end: str | None
    coverage: float | None  # of the time from start to end, over the devices that can be measured
    facility_kwh: float | None  # with the PUE
    cost: float | None
    co2e_kg: float | None  # an estimate of operational emissions
    factors: Factors
    provisioned_w: float | None
    headroom_w: float | None
    what_if: WhatIf | None
    cpu_energy_j: float | None
    covers: str
    tool_version: str
    started_at: str
    scope: Scope
    policies: tuple[PolicyUsed, ...]
    notes: tuple[str, ...]
    racks: tuple[Budget, ...]
    charts: tuple[Chart, ...]
    hosts: tuple[Host, ...]
    overhead_w: float | None = None  # the sum of the hosts' `power.host_overhead`; no energy figure includes it
    by_rack: tuple[RackGroup, ...] = ()
    by_policy: tuple[Group, ...] = ()
    low_draws: tuple[LowDraw, ...] = ()
    compared_devices: int | None = None  # with their peers. None: the report has fewer than two devices
    not_compared: str | None = None  # how many of the other devices were left out for which reason

    @property
    def is_judged(self) -> bool:
        """Say whether the verdict is worth showing.

        If no policy declares a cap or a budget, a complete measurement complies with nothing.
        """
        if self.verdict != "compliant" or any(rack.status for rack in self.racks):
            return True
        for host in self.hosts:
            if host.budget and host.budget.status:
                return True
            if any(gpu.cap for gpu in host.gpus):
                return True
        return False

    @property
    def exit_code(self) -> int:
        """Return the exit code of the verdict."""
        return EXIT_CODES[self.verdict]
