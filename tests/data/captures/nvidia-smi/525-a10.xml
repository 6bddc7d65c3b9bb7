<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>525.60.13</driver_version>
  <cuda_version>12.0</cuda_version>
  <attached_gpus>1</attached_gpus>
  <gpu id="00000000:00:1C.0">
    <product_name>NVIDIA A10</product_name>
    <product_architecture>Ampere</product_architecture>
    <board_part_number>900-00000-0000-525</board_part_number>
    <gsp_firmware_version>525.60.13</gsp_firmware_version>
    <pci>
      <pci_device_id>[REDACTED]</pci_device_id>
      <pci_bus_id>00000000:00:1C.0</pci_bus_id>
      <pci_gpu_link_info>
        <pcie_gen><max_link_gen>4</max_link_gen><current_link_gen>1</current_link_gen></pcie_gen>
        <link_widths><max_link_width>16x</max_link_width><current_link_width>8x</current_link_width></link_widths>
      </pci_gpu_link_info>
    </pci>
    <performance_state>P8</performance_state>
    <ecc_mode><current_ecc>Enabled</current_ecc><pending_ecc>Disabled</pending_ecc></ecc_mode>
    <ecc_errors>
      <volatile><sram_uncorrectable>0</sram_uncorrectable><dram_uncorrectable>0</dram_uncorrectable></volatile>
      <aggregate><sram_uncorrectable>1</sram_uncorrectable><dram_uncorrectable>4</dram_uncorrectable></aggregate>
    </ecc_errors>
    <retired_pages>
      <multiple_single_bit_retirement><retired_count>N/A</retired_count></multiple_single_bit_retirement>
      <double_bit_retirement><retired_count>N/A</retired_count></double_bit_retirement>
      <pending_blacklist>N/A</pending_blacklist>
      <pending_retirement>N/A</pending_retirement>
    </retired_pages>
    <remapped_rows>
      <remapped_row_corr>2</remapped_row_corr>
      <remapped_row_unc>4</remapped_row_unc>
      <remapped_row_pending>No</remapped_row_pending>
      <remapped_row_failure>No</remapped_row_failure>
    </remapped_rows>
    <temperature>
      <gpu_temp>28 C</gpu_temp>
      <gpu_temp_tlimit>N/A</gpu_temp_tlimit>
      <gpu_temp_slow_threshold>94 C</gpu_temp_slow_threshold>
    </temperature>
    <power_readings>
      <power_limit>140.00 W</power_limit>
      <enforced_power_limit>140.00 W</enforced_power_limit>
    </power_readings>
    <fabric><state>N/A</state><status>N/A</status></fabric>
  </gpu>
</nvidia_smi_log>
