<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v10.dtd">
<nvidia_smi_log>
  <driver_version>440.33.01</driver_version>
  <attached_gpus>1</attached_gpus>
  <gpu id="0000A1B2:00:00.0">
    <product_name>Tesla K80</product_name>
    <gpu_virtualization_mode><virtualization_mode>Pass-Through</virtualization_mode></gpu_virtualization_mode>
    <pci><pci_device_id>102D10DE</pci_device_id><pci_bus_id>0000A1B2:00:00.0</pci_bus_id></pci>
    <clocks_throttle_reasons>
      <clocks_throttle_reason_hw_slowdown>Not Active</clocks_throttle_reason_hw_slowdown>
      <clocks_throttle_reason_hw_thermal_slowdown>N/A</clocks_throttle_reason_hw_thermal_slowdown>
      <clocks_throttle_reason_hw_power_brake_slowdown>N/A</clocks_throttle_reason_hw_power_brake_slowdown>
      <clocks_throttle_reason_sw_thermal_slowdown>Not Active</clocks_throttle_reason_sw_thermal_slowdown>
    </clocks_throttle_reasons>
    <retired_pages>
      <double_bit_retirement>
        <retired_count>0</retired_count>
        <retired_pagelist>
        </retired_pagelist>
      </double_bit_retirement>
      <pending_blacklist>No</pending_blacklist>
    </retired_pages>
    <temperature>
      <gpu_temp>50 C</gpu_temp>
      <gpu_temp_slow_threshold>88 C</gpu_temp_slow_threshold>
      <gpu_temp_max_gpu_threshold>N/A</gpu_temp_max_gpu_threshold>
      <memory_temp>N/A</memory_temp>
      <gpu_temp_max_mem_threshold>N/A</gpu_temp_max_mem_threshold>
    </temperature>
  </gpu>
</nvidia_smi_log>
