"""Asks NVML about each GPU. This is a program of its own, because a call can hang or crash.

It gets pynvml's source on standard input, and cannot import other modules of the probe. Every
answer is a value or {"nvml": error code}, so a missing function loses only one field.
"""

import ctypes
import json
import sys
import types
from typing import Any, Callable, Dict, List

# NVML's own numbers.
_FUNCTION_NOT_FOUND = 13
_VERSION_MISMATCH = 25
_RECOVERY_ACTION_FIELD = 230
_CORRECTED_ERRORS = 0
_UNCORRECTED_ERRORS = 1
_VOLATILE_COUNTER = 0
_AGGREGATE_COUNTER = 1
_GPU_SENSOR = 0
_SLOWDOWN_THRESHOLD = 1
_GRAPHICS_CLOCK = 0
_MEMORY_CLOCK = 2
_NVLINK_ERROR_FIELDS = (52, 59, 38, 45)  # replay, recovery, flit CRC and data CRC

# The functions nvmlDeviceGet... that take only a device, and whose answer is stored as it is.
_SIMPLE_QUERIES = (
    "Name",
    "UUID",
    "VbiosVersion",
    "MinorNumber",
    "PersistenceMode",
    "EccMode",
    "MigMode",
    "RemappedRows",
    "RetiredPagesPendingStatus",
    "EnforcedPowerLimit",
    "PowerManagementDefaultLimit",
    "PowerManagementLimitConstraints",
    "PowerUsage",
    "PerformanceState",
    "CurrPcieLinkGeneration",
    "MaxPcieLinkGeneration",
    "CurrPcieLinkWidth",
    "MaxPcieLinkWidth",
    "PcieReplayCounter",
    "MarginTemperature",
    "RepairStatus",
    "Serial",
    "ComputeMode",
    "VirtualizationMode",
)


def _ask(call: Callable[..., Any], *args: Any) -> Any:
    """Return the call's value, with bytes as text, or {"nvml": error code} if it raises."""
    try:
        value = call(*args)
    except Exception as error:
        return {"nvml": getattr(error, "value", _FUNCTION_NOT_FOUND)}
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return value


class _Device:
    """One GPU, and the questions about it. A question that NVML refuses raises its error."""

    def __init__(self, nvml: Any, index: int) -> None:
        self.nvml = nvml
        self.handle = nvml.nvmlDeviceGetHandleByIndex(index)

    def describe(self) -> Dict[str, Any]:
        """Return all answers, by the names that they have in a snapshot."""
        answers = {name: _ask(self.get, name) for name in _SIMPLE_QUERIES}
        links = range(self.nvml.NVML_NVLINK_MAX_LINKS)
        answers.update(
            Address=_ask(self.address),
            Memory=_ask(self.memory_bytes),
            VolatileUncorrected=_ask(self.uncorrected_errors, _VOLATILE_COUNTER),
            AggregateUncorrected=_ask(self.uncorrected_errors, _AGGREGATE_COUNTER),
            VolatileCorrected=_ask(self.get, "TotalEccErrors", _CORRECTED_ERRORS, _VOLATILE_COUNTER),
            AggregateCorrected=_ask(self.get, "TotalEccErrors", _CORRECTED_ERRORS, _AGGREGATE_COUNTER),
            Temperature=self.either("TemperatureV", "Temperature", _GPU_SENSOR),
            TemperatureLimit=_ask(self.get, "TemperatureThreshold", _SLOWDOWN_THRESHOLD),
            ClockEvents=self.either("CurrentClocksEventReasons", "CurrentClocksThrottleReasons"),
            RecoveryAction=_ask(self.field, _RECOVERY_ACTION_FIELD),
            Fabric=_ask(self.fabric_state),
            FabricHealth=_ask(self.fabric_health),
            SramThresholdExceeded=_ask(self.sram_threshold_exceeded),
            UnrepairableMemory=_ask(self.get, "UnrepairableMemoryFlag_v1"),
            FabricDomain=_ask(self.fabric_domain),
            Licensed=_ask(self.is_licensed),
            ApplicationClocks=_ask(self.application_clocks),
            BanksWithoutSpare=_ask(lambda: self.get("RowRemapperHistogram").none),
            NvLinkErrors=_ask(lambda: [self.field(number) for number in _NVLINK_ERROR_FIELDS]),
            MigNames=_ask(self.mig_names),
            NvLinks=[_ask(self.get, "NvLinkState", link) for link in links],
        )
        return answers

    def get(self, name: str, *args: Any) -> Any:
        """Call the function nvmlDeviceGet<name> for this GPU."""
        return getattr(self.nvml, f"nvmlDeviceGet{name}")(self.handle, *args)

    def either(self, newer: str, older: str, *args: Any) -> Any:
        """Ask the newer function, or the older one if the driver does not have the newer."""
        answer = _ask(self.get, newer, *args)
        if answer == {"nvml": _FUNCTION_NOT_FOUND}:
            return _ask(self.get, older, *args)
        return answer

    def address(self) -> Any:
        """Return the PCI address."""
        return self.get("PciInfo").busId

    def memory_bytes(self) -> Any:
        """Return the size of the memory."""
        return self.get("MemoryInfo").total

    def uncorrected_errors(self, counter: int) -> Any:
        """Return the volatile or the aggregate count of uncorrected ECC errors."""
        return self.get("TotalEccErrors", _UNCORRECTED_ERRORS, counter)

    def field(self, number: int) -> int:
        """Return the value of the field with this number."""
        field = self.get("FieldValues", [number])[0]
        if field.nvmlReturn:
            raise self.nvml.NVMLError(field.nvmlReturn)
        if field.valueType == self.nvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG:
            return int(field.value.ullVal)
        return int(field.value.uiVal)

    def is_licensed(self) -> bool:
        """Say whether a feature of a vGPU has its licence."""
        answer = self.get("GridLicensableFeatures")
        if not answer.isGridLicenseSupported:
            raise self.nvml.NVMLError(self.nvml.NVML_ERROR_NOT_SUPPORTED)
        features = answer.gridLicensableFeatures[: answer.licensableFeaturesCount]
        return any(feature.featureState for feature in features)

    def application_clocks(self) -> List[int]:
        """Return the setting and the default of the graphics clock, and then of the memory clock."""
        values = []
        for clock in (_GRAPHICS_CLOCK, _MEMORY_CLOCK):
            values += [self.get("ApplicationsClock", clock), self.get("DefaultApplicationsClock", clock)]
        return values

    def fabric_state(self) -> List[int]:
        """Return the state and the status of the registration with the fabric."""
        info = self._fabric_info()
        return [info.state, info.status]

    def fabric_domain(self) -> List[Any]:
        """Return the cluster's UUID and the clique."""
        info = self._fabric_info()
        return [bytes(info.clusterUuid).hex(), info.cliqueId]

    def _fabric_info(self) -> Any:
        info = self.nvml.c_nvmlGpuFabricInfo_t()
        self.get("GpuFabricInfo", ctypes.byref(info))
        return info

    def fabric_health(self) -> Any:
        """Return the health mask and summary. An older driver refuses the newer structure."""
        answer = _ask(self._fill_fabric_health, self.nvml.c_nvmlGpuFabricInfo_v3_t())
        if answer == {"nvml": _VERSION_MISMATCH}:
            return self._fill_fabric_health(self.nvml.c_nvmlGpuFabricInfo_v2_t())
        return answer

    def _fill_fabric_health(self, info: Any) -> List[int]:
        self.get("GpuFabricInfoV", ctypes.byref(info))
        return [info.healthMask, getattr(info, "healthSummary", 0)]

    def sram_threshold_exceeded(self) -> int:
        """Return 1 if there were too many SRAM errors, and 0 otherwise."""
        status = self.nvml.c_nvmlEccSramErrorStatus_v1_t()
        self.get("SramEccErrorStatus", ctypes.byref(status))
        return int(status.bThresholdExceeded)

    def mig_names(self) -> List[Any]:
        """Return the name of the MIG instance in each slot, or the slot's error."""
        names = []
        for slot in range(self.get("MaxMigDeviceCount")):
            handle = _ask(self.get, "MigDeviceHandleByIndex", slot)
            if isinstance(handle, dict):
                names.append(handle)
            else:
                names.append(_ask(self.nvml.nvmlDeviceGetName, handle))
        return names


def _describe_one(nvml: Any, index: int) -> Dict[str, Any]:
    return _Device(nvml, index).describe()


def _describe_all(nvml: Any) -> List[Any]:
    nvml.nvmlInit()
    return [_ask(_describe_one, nvml, index) for index in range(nvml.nvmlDeviceGetCount())]


def main() -> None:
    """Print the answers as one line of JSON."""
    nvml: Any = types.ModuleType("pynvml")
    sys.modules["pynvml"] = nvml
    exec(compile(sys.stdin.buffer.read(), "pynvml.py", "exec"), nvml.__dict__)
    print("\n" + json.dumps({"devices": _ask(_describe_all, nvml)}))


if __name__ == "__main__":
    main()
