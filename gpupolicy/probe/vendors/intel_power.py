"""Measures an Intel GPU, which has an energy counter in hwmon and no reading of power."""

from typing import Optional

from ..meter import Meter, number_getter
from ..node import Node
from ..sampler import Getters
from . import hwmon

_RANGE_J = 2.0**18  # the driver extends a 32-bit register, but only when it is read


def meter(node: Node, device_folder: str) -> Meter:
    """Return the meter of one GPU.

    Channel 1 is the card. Channel 2 is the package, a part of the card. Some cards have only that.
    """
    sensors = hwmon.main_folder(node, device_folder)
    counters = node.glob(f"{sensors}/energy[12]_input")[:1]
    read_counter = number_getter(node, counters, 1e-6, device_folder)

    def read_joules() -> Optional[float]:
        return read_counter() or None  # xe gives 0 when it cannot reach the counter

    about = {"range_j": _RANGE_J, "package_only": counters == [f"{sensors}/energy2_input"]}
    return Meter(about, Getters(joules=read_joules))
