<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>535.86.10</driver_version>
  <attached_gpus>2</attached_gpus>
  <gpu id="00000000:17:00.0">
    <product_name>NVIDIA A100-SXM4-40GB</product_name>
    <mig_mode><current_mig>Enabled</current_mig><pending_mig>Disabled</pending_mig></mig_mode>
    <mig_devices>
      <mig_device>
        <index>0</index>
        <ecc_error_count><volatile_count><sram_uncorrectable>0</sram_uncorrectable></volatile_count></ecc_error_count>
        <fb_memory_usage><total>20000 MiB</total></fb_memory_usage>
      </mig_device>
      <mig_device>
        <index>1</index>
        <fb_memory_usage><total>10000 MiB</total></fb_memory_usage>
      </mig_device>
    </mig_devices>
    <gpu_reset_status>
      <reset_required>No</reset_required>
      <drain_and_reset_recommended>No</drain_and_reset_recommended>
    </gpu_reset_status>
    <fb_memory_usage><total>40960 MiB</total></fb_memory_usage>
    <remapped_rows>N/A</remapped_rows>
    <temperature><gpu_temp>44 C</gpu_temp></temperature>
    <gpu_power_readings>
      <power_draw>77.70 W</power_draw>
      <current_power_limit>350.00 W</current_power_limit>
      <requested_power_limit>380.00 W</requested_power_limit>
    </gpu_power_readings>
    <module_power_readings>
      <power_draw>N/A</power_draw>
      <current_power_limit>N/A</current_power_limit>
    </module_power_readings>
  </gpu>
  <gpu id="00000000:18:00.0">
    <product_name>NVIDIA A100-SXM4-40GB</product_name>
    <mig_mode><current_mig>Enabled</current_mig><pending_mig>Enabled</pending_mig></mig_mode>
    <mig_devices>Insufficient Permissions</mig_devices>
    <fb_memory_usage><total>Insufficient Permissions</total></fb_memory_usage>
    <temperature><gpu_temp>45 C</gpu_temp></temperature>
  </gpu>
</nvidia_smi_log>
