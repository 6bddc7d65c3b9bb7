"""What a rule is given: one host's facts, its policy and the date."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from gpupolicy.knowledge import devices
from gpupolicy.knowledge.vendors import Vendor, entries, named, of_device
from gpupolicy.model.facts import Driver, Facts, lost_devices
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.policy import Policy
from gpupolicy.model.reading import MissingError, Reason, Unread, lacks
from gpupolicy.model.snapshot import REVISION
from gpupolicy.rules import node_job

PCI_DEVICES = "/sys/bus/pci/devices"
LEFT_TO_OPERATOR = Unread(Reason.OPERATOR, "", "an operator installs the driver after each boot")


def vendor_of_gpu(gpu: Gpu) -> Vendor:
    """Return a device's entry in the vendor table."""
    return of_device(gpu.vendor, gpu.pci_id)


def vendor_of_driver(driver: Driver) -> Vendor:
    """Return a driver's entry in the vendor table. Its module tells one vendor's entries apart."""
    for vendor in entries():
        if vendor.name == driver.vendor and driver.module in vendor.modules:
            return vendor
    return named(driver.vendor)


@dataclass(frozen=True)
class Context:
    """One host as a rule sees it. A property raises MissingError where there is no answer."""

    facts: Facts
    policy: Policy
    today: date
    # The engine puts here the host's vendors that the rule does not cover, each with the reason.
    hidden_vendors: Mapping[str, Unread] = field(default_factory=dict)
    snapshot_revision: int = REVISION
    # The subjects of the host's waivers that name CVEs. Each gets a finding of its own, which its waiver then covers.
    cve_waivers: tuple[str, ...] = ()

    @cached_property
    def job(self) -> node_job.NodeJob:
        """Return what the node is for."""
        return node_job.decide(self.facts, self.policy)

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        """Return the devices of the rule's vendors.

        The result is never empty, so a rule about every device cannot pass because there is none.
        """
        self._need_a_device()
        if not self.hidden_vendors:
            return self.facts.gpus
        visible = []
        for gpu in self.facts.gpus:
            if vendor_of_gpu(gpu).key not in self.hidden_vendors:
                visible.append(gpu)
        if not visible:
            raise MissingError(self.hidden_vendors[vendor_of_gpu(self.facts.gpus[0]).key])
        return tuple(visible)

    @property
    def drivers(self) -> tuple[Driver, ...]:
        """Return the drivers of the rule's vendors: those of the devices, or those in an image."""
        if self.facts.is_image:
            self._need_a_driver_in_the_image()
        else:
            self._need_a_device()
            if not self.job.drives_devices:
                raise MissingError(self.job.not_here)
        visible = []
        for driver in self.facts.drivers:
            if vendor_of_driver(driver).key not in self.hidden_vendors:
                visible.append(driver)
        return tuple(visible)

    @property
    def compute_drivers(self) -> tuple[Driver, ...]:
        """Return `drivers`, for a rule about what only a node that runs jobs needs."""
        drivers = self.drivers
        if not self.job.computes:
            raise MissingError(self.job.not_here)
        return drivers

    @property
    def driver(self) -> Driver:
        """Return the driver that the policy's versions are about."""
        found = self.facts.driver
        for driver in self.facts.drivers:
            if driver.vendor == self.policy.gpus.vendor:
                found = driver
                break
        if self._is_image_for_an_operator():
            return replace(found, version=LEFT_TO_OPERATOR, flavour=LEFT_TO_OPERATOR, release=LEFT_TO_OPERATOR)
        return found

    @property
    def lost_addresses(self) -> set[str]:
        """Return the addresses of devices that left the bus, unless the policy ignores them."""
        return lost_devices(self.facts) - set(self.policy.gpus.ignore)

    @property
    def intended_models(self) -> tuple[str, ...]:
        """Return the models that an image is meant for. A node has none: its devices are known."""
        if not self.facts.is_image:
            return ()
        models = self.policy.gpus.model
        if not models and self.policy.match:
            models = self.policy.match.models
        return tuple(devices.as_in_table(model) for model in models)

    @property
    def pid_namespace_note(self) -> str:
        """Return the words to add to a claim about all processes, if the probe saw only some."""
        if self.facts.exposure.contained:
            return "; the probe ran in a PID namespace, and saw no process outside it"
        return ""

    def need_gpus(self) -> tuple[Gpu, ...]:
        """Return `gpus`. A rule calls this where it only needs to know that there is a device."""
        return self.gpus

    def gpus_of(self, driver: Driver) -> list[Gpu]:
        """Return the devices of a driver's entry in the vendor table."""
        vendor = vendor_of_driver(driver)
        return [gpu for gpu in self.facts.gpus if vendor_of_gpu(gpu) is vendor]

    def _need_a_device(self) -> None:
        if self.facts.gpus:
            return
        scanned = self.facts.bus_scanned
        if isinstance(scanned, Unread) and scanned.reason is not Reason.NOT_IN_SOURCE:
            raise MissingError(scanned)
        raise MissingError(Unread(Reason.NO_DEVICE, "", "there is no accelerator"))

    def _is_image_for_an_operator(self) -> bool:
        """Say whether this is an image that rightly has no vendor's module, because an operator brings one."""
        if not self.facts.is_image or not self.job.declares_operator:
            return False
        return all(lacks(driver.version, Reason.NO_DRIVER, Reason.UNSUPPORTED) for driver in self.facts.drivers)

    def _need_a_driver_in_the_image(self) -> None:
        if self._is_image_for_an_operator():
            raise MissingError(LEFT_TO_OPERATOR)
        if not self.job.drives_devices:
            raise MissingError(self.job.not_here)
        if self.facts.drivers:
            return
        if self.policy.gpus.count == 0:
            detail = "the policy is for nodes without an accelerator"
            raise MissingError(Unread(Reason.NO_DEVICE, "", detail))
        detail = "the image has no vendor's driver, and the policy has no `gpus.vendor`"
        raise MissingError(Unread(Reason.UNDETERMINED, "", detail))
