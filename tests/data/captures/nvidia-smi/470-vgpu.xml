<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v11.dtd">
<nvidia_smi_log>
  <driver_version>470.82.01</driver_version>
  <cuda_version>Not Found</cuda_version>
  <attached_gpus>1</attached_gpus>
  <gpu id="00000000:00:07.0">
    <product_name>GRID T4-4Q</product_name>
    <mig_mode><current_mig>N/A</current_mig><pending_mig>N/A</pending_mig></mig_mode>
    <mig_devices>
      None
    </mig_devices>
    <gpu_virtualization_mode><virtualization_mode>VGPU</virtualization_mode></gpu_virtualization_mode>
    <pci>
      <pci_device_id>1EB810DE</pci_device_id>
      <pci_bus_id>00000000:00:07.0</pci_bus_id>
      <pci_gpu_link_info>
        <pcie_gen><max_link_gen>N/A</max_link_gen><current_link_gen>N/A</current_link_gen></pcie_gen>
        <link_widths><max_link_width>N/A</max_link_width><current_link_width>N/A</current_link_width></link_widths>
      </pci_gpu_link_info>
    </pci>
    <clocks_throttle_reasons>N/A</clocks_throttle_reasons>
    <fb_memory_usage><total>4096 MiB</total></fb_memory_usage>
    <remapped_rows>N/A</remapped_rows>
    <temperature>
      <gpu_temp>N/A</gpu_temp>
      <gpu_temp_slow_threshold>N/A</gpu_temp_slow_threshold>
      <gpu_temp_max_gpu_threshold>N/A</gpu_temp_max_gpu_threshold>
      <memory_temp>N/A</memory_temp>
      <gpu_temp_max_mem_threshold>N/A</gpu_temp_max_mem_threshold>
    </temperature>
    <power_readings>
      <power_draw>N/A</power_draw>
      <power_limit>N/A</power_limit>
      <enforced_power_limit>N/A</enforced_power_limit>
    </power_readings>
  </gpu>
</nvidia_smi_log>
