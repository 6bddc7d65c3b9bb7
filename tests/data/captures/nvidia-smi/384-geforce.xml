<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v9.dtd">
<nvidia_smi_log>
  <driver_version>384.90</driver_version>
  <attached_gpus>2</attached_gpus>
  <gpu id="00000000:0A:00.0">
    <product_name>GeForce GTX 1080</product_name>
    <persistence_mode>Disabled</persistence_mode>
    <serial>N/A</serial>
    <minor_number>1</minor_number>
    <pci><pci_device_id>1B8010DE</pci_device_id><pci_bus_id>00000000:0A:00.0</pci_bus_id></pci>
    <performance_state>P8</performance_state>
    <clocks_throttle_reasons>
      <clocks_throttle_reason_gpu_idle>Active</clocks_throttle_reason_gpu_idle>
      <clocks_throttle_reason_hw_slowdown>Not Active</clocks_throttle_reason_hw_slowdown>
    </clocks_throttle_reasons>
    <ecc_mode><current_ecc>N/A</current_ecc><pending_ecc>N/A</pending_ecc></ecc_mode>
    <ecc_errors><volatile><double_bit><total>N/A</total></double_bit></volatile></ecc_errors>
    <retired_pages>
      <double_bit_retirement><retired_count>N/A</retired_count></double_bit_retirement>
      <pending_retirement>N/A</pending_retirement>
    </retired_pages>
    <temperature>
      <gpu_temp>31 C</gpu_temp>
      <gpu_temp_max_threshold>98 C</gpu_temp_max_threshold>
      <gpu_temp_slow_threshold>95 C</gpu_temp_slow_threshold>
    </temperature>
    <power_readings>
      <power_draw>11.25 W</power_draw>
      <power_limit>190.00 W</power_limit>
      <default_power_limit>180.00 W</default_power_limit>
    </power_readings>
  </gpu>
  <gpu id="00000000:0B:00.0">
    <product_name>GeForce GT 710</product_name>
    <minor_number>0</minor_number>
  </gpu>
</nvidia_smi_log>
