"""Facts about errors of the host's own hardware."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from gpupolicy.model.reading import Reading


@dataclass(frozen=True)
class HardwareErrors:
    """What the host's hardware has counted in this boot, and its present state. The log's part is in `KernelLog`."""

    # By memory controller, such as mc0. A machine without EDAC has none.
    uncorrectable_memory: Reading[Mapping[str, Reading[int]]]
    corrected_by_controller: Reading[Mapping[str, Reading[int]]]
    corrected_memory: Reading[int]  # their sum
    # By controller, such as nvme0: live, resetting, dead and so on. Controllers across a network are left out.
    nvme_states: Reading[Mapping[str, Reading[str]]]
