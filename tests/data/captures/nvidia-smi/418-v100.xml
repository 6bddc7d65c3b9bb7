<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v10.dtd">
<nvidia_smi_log>
  <driver_version>418.40.04</driver_version>
  <cuda_version>10.1</cuda_version>
  <attached_gpus>1</attached_gpus>
  <gpu id="00000000:3D:00.0">
    <product_name>Tesla V100-PCIE-16GB</product_name>
    <serial>0000000000418</serial>
    <uuid>GPU-00000418-aaaa-bbbb-cccc-000000000000</uuid>
    <vbios_version>88.00.11.00.01</vbios_version>
    <pci><pci_device_id>1DB410DE</pci_device_id><pci_bus_id>00000000:3D:00.0</pci_bus_id></pci>
    <clocks_throttle_reasons>
      <clocks_throttle_reason_hw_slowdown>Active</clocks_throttle_reason_hw_slowdown>
      <clocks_throttle_reason_hw_thermal_slowdown>Not Active</clocks_throttle_reason_hw_thermal_slowdown>
      <clocks_throttle_reason_hw_power_brake_slowdown>Active</clocks_throttle_reason_hw_power_brake_slowdown>
      <clocks_throttle_reason_sw_thermal_slowdown>Not Active</clocks_throttle_reason_sw_thermal_slowdown>
    </clocks_throttle_reasons>
    <ecc_mode><current_ecc>Enabled</current_ecc><pending_ecc>Enabled</pending_ecc></ecc_mode>
    <ecc_errors>
      <volatile>
        <single_bit><device_memory>40</device_memory><total>40</total></single_bit>
        <double_bit><device_memory>2</device_memory><l2_cache>1</l2_cache><total>3</total></double_bit>
      </volatile>
      <aggregate>
        <single_bit><device_memory>90</device_memory><total>90</total></single_bit>
        <double_bit><device_memory>6</device_memory><l2_cache>1</l2_cache><total>7</total></double_bit>
      </aggregate>
    </ecc_errors>
    <retired_pages>
      <multiple_single_bit_retirement>
        <retired_count>1</retired_count>
        <retired_pagelist>
          <retired_page><retired_page_address>0x0000000000000aaa</retired_page_address></retired_page>
        </retired_pagelist>
      </multiple_single_bit_retirement>
      <double_bit_retirement>
        <retired_count>2</retired_count>
        <retired_pagelist>
          <retired_page><retired_page_address>0x0000000000000bbb</retired_page_address></retired_page>
          <retired_page><retired_page_address>0x0000000000000ccc</retired_page_address></retired_page>
        </retired_pagelist>
      </double_bit_retirement>
      <pending_retirement>Yes</pending_retirement>
    </retired_pages>
    <temperature>
      <gpu_temp>60 C</gpu_temp>
      <gpu_temp_slow_threshold>87 C</gpu_temp_slow_threshold>
      <gpu_temp_max_gpu_threshold>83 C</gpu_temp_max_gpu_threshold>
      <memory_temp>64 C</memory_temp>
      <gpu_temp_max_mem_threshold>85 C</gpu_temp_max_mem_threshold>
    </temperature>
    <power_readings>
      <power_draw>140.50 W</power_draw>
      <power_limit>240.00 W</power_limit>
      <default_power_limit>250.00 W</default_power_limit>
      <enforced_power_limit>225.00 W</enforced_power_limit>
      <min_power_limit>100.00 W</min_power_limit>
      <max_power_limit>260.00 W</max_power_limit>
    </power_readings>
  </gpu>
</nvidia_smi_log>
