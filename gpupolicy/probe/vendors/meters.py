"""Names the vendors whose devices are measured through sysfs. NVIDIA uses NVML instead."""

from . import amd_power, intel_power

# By the key of the table's entry: the function that returns the meter of one device.
METERS = {"amd": amd_power.meter, "intel": intel_power.meter}
