<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">
<nvidia_smi_log>
  <driver_version>580.65.06</driver_version>
  <attached_gpus>1</attached_gpus>
  <gpu id="00000018:01:00.0">
    <product_name>NVIDIA GB200</product_name>
    <c2c_mode>Enabled</c2c_mode>
    <gpu_recovery_action>None</gpu_recovery_action>
    <pci>
      <pci_device_id>294110DE</pci_device_id>
      <pci_bus_id>00000018:01:00.0</pci_bus_id>
      <pci_gpu_link_info>
        <pcie_gen>
          <max_link_gen>5</max_link_gen>
          <current_link_gen>4</current_link_gen>
          <max_device_link_gen>6</max_device_link_gen>
          <max_host_link_gen>N/A</max_host_link_gen>
        </pcie_gen>
      </pci_gpu_link_info>
    </pci>
    <ecc_errors>
      <aggregate>
        <sram_uncorrectable_parity>1</sram_uncorrectable_parity>
        <sram_uncorrectable_secded>2</sram_uncorrectable_secded>
        <dram_uncorrectable>4</dram_uncorrectable>
        <sram_threshold_exceeded>No</sram_threshold_exceeded>
      </aggregate>
      <channel_repair_pending>No</channel_repair_pending>
      <tpc_repair_pending>N/A</tpc_repair_pending>
      <unrepairable_memory>N/A</unrepairable_memory>
    </ecc_errors>
    <retired_pages><pending_retirement>N/A</pending_retirement></retired_pages>
    <remapped_rows>
      <remapped_row_corr>0</remapped_row_corr>
      <remapped_row_corr_inactive>0</remapped_row_corr_inactive>
      <remapped_row_unc>3</remapped_row_unc>
      <remapped_row_unc_inactive>0</remapped_row_unc_inactive>
      <remapped_row_pending>No</remapped_row_pending>
      <remapped_row_failure>No</remapped_row_failure>
    </remapped_rows>
    <temperature>
      <gpu_temp>35 C</gpu_temp>
      <gpu_temp_tlimit>51 C</gpu_temp_tlimit>
      <gpu_temp_max_tlimit_threshold>-6 C</gpu_temp_max_tlimit_threshold>
      <gpu_temp_slow_tlimit_threshold>-3 C</gpu_temp_slow_tlimit_threshold>
      <memory_temp>33 C</memory_temp>
      <gpu_temp_max_mem_tlimit_threshold>0 C</gpu_temp_max_mem_tlimit_threshold>
    </temperature>
    <gpu_power_readings>
      <average_power_draw>210.25 W</average_power_draw>
      <instant_power_draw>215.50 W</instant_power_draw>
      <current_power_limit>1100.00 W</current_power_limit>
      <max_power_limit>1200.00 W</max_power_limit>
    </gpu_power_readings>
    <gpu_memory_power_readings><average_power_draw>30.00 W</average_power_draw></gpu_memory_power_readings>
    <module_power_readings>
      <average_power_draw>620.00 W</average_power_draw>
      <instant_power_draw>630.00 W</instant_power_draw>
      <current_power_limit>2400.00 W</current_power_limit>
      <max_power_limit>2700.00 W</max_power_limit>
    </module_power_readings>
    <fabric>
      <state>Completed</state>
      <status>Success</status>
      <health>
        <summary>Healthy</summary>
        <bandwidth>Full</bandwidth>
        <route_recovery_in_progress>False</route_recovery_in_progress>
        <route_unhealthy>False</route_unhealthy>
        <access_timeout_recovery>False</access_timeout_recovery>
        <incorrect_configuration>None</incorrect_configuration>
        <partition_assigned>N/A</partition_assigned>
      </health>
    </fabric>
  </gpu>
</nvidia_smi_log>
