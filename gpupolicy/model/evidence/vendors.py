"""Evidence about the vendors' drivers and libraries."""

from typing import TypedDict

from gpupolicy.model.evidence.base import Key


class NvidiaLibraries(TypedDict):
    """NVIDIA's user-space libraries."""

    root: str | None  # a driver root that an operator manages
    libraries: dict[str, str]  # the name that the loader looks for: the file that it leads to


class NvmlError(TypedDict):
    """The code that an NVML call returned in place of a value."""

    nvml: int


class NvmlDevice(TypedDict, total=False):
    """NVML's answers about one device. Most keys are the name of a function, without nvmlDeviceGet."""

    nvml: int  # the only key, if NVML gave no handle for the device
    Address: str | NvmlError
    Name: str | NvmlError
    UUID: str | NvmlError
    VbiosVersion: str | NvmlError
    MinorNumber: int | NvmlError
    Memory: int | NvmlError  # bytes
    PersistenceMode: int | NvmlError
    PerformanceState: int | NvmlError
    RecoveryAction: int | NvmlError
    EccMode: list[int] | NvmlError  # now, after a reset
    VolatileUncorrected: int | NvmlError
    AggregateUncorrected: int | NvmlError
    VolatileCorrected: int | NvmlError
    AggregateCorrected: int | NvmlError
    PcieReplayCounter: int | NvmlError
    RemappedRows: list[int] | NvmlError  # correctable, uncorrectable, pending, failed
    RetiredPagesPendingStatus: int | NvmlError
    RepairStatus: list[int] | NvmlError  # a channel's repair is pending, a TPC's repair is pending
    SramThresholdExceeded: int | NvmlError
    UnrepairableMemory: int | NvmlError
    EnforcedPowerLimit: int | NvmlError  # milliwatts, like the next three
    PowerManagementDefaultLimit: int | NvmlError
    PowerManagementLimitConstraints: list[int] | NvmlError  # lowest, highest
    PowerUsage: int | NvmlError
    Temperature: int | NvmlError
    TemperatureLimit: int | NvmlError
    MarginTemperature: int | NvmlError
    ClockEvents: int | NvmlError
    MigMode: list[int] | NvmlError  # now, after a reset
    MigNames: list[str | NvmlError] | NvmlError
    CurrPcieLinkGeneration: int | NvmlError
    MaxPcieLinkGeneration: int | NvmlError
    CurrPcieLinkWidth: int | NvmlError
    MaxPcieLinkWidth: int | NvmlError
    NvLinks: list[int | NvmlError]
    Fabric: list[int] | NvmlError  # state, status
    FabricHealth: list[int] | NvmlError  # mask, summary
    FabricDomain: list[str | int] | NvmlError  # the cluster UUID in hexadecimal, the clique
    Serial: str | NvmlError
    ComputeMode: int | NvmlError
    VirtualizationMode: int | NvmlError
    Licensed: bool | NvmlError
    ApplicationClocks: list[int] | NvmlError  # MHz: graphics, its default, memory, its default
    BanksWithoutSpare: int | NvmlError
    NvLinkErrors: list[int] | NvmlError  # replay, recovery, flit CRC and data CRC, each for all links


class Nvml(TypedDict):
    """NVML's answers, on a node without nvidia-smi."""

    devices: list[NvmlDevice] | NvmlError


NVIDIA_LIBRARIES = Key("nvidia libraries", NvidiaLibraries)
IMEX_CHANNELS = Key("imex channels", list[str])  # the paths of their device nodes
SLURM_MAKES_IMEX_CHANNELS = Key("slurm makes imex channels", bool)
NVML = Key("nvml", Nvml)
NVLINK_MANAGEMENT_PORTS = Key("nvlink management ports", list[str])  # /sys/class/infiniband/NAME/device/vpd


def engine_files(address: str) -> Key[list[str]]:
    """Return the key of the paths of the frequency and throttle files of an Intel GPU's engines."""
    return Key(f"engines {address}", list[str])
