<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>570.133.20</driver_version>
  <attached_gpus>1</attached_gpus>
  <gpu id="00000000:5E:00.0">
    <product_name>Tesla T4</product_name>
    <c2c_mode>N/A</c2c_mode>
    <gpu_reset_status>
      <reset_required>Requested functionality has been deprecated</reset_required>
      <drain_and_reset_recommended>Requested functionality has been deprecated</drain_and_reset_recommended>
    </gpu_reset_status>
    <gpu_recovery_action>None</gpu_recovery_action>
    <ecc_errors>
      <volatile>
        <sram_uncorrectable_parity>N/A</sram_uncorrectable_parity>
        <sram_uncorrectable_secded>N/A</sram_uncorrectable_secded>
        <dram_uncorrectable>0</dram_uncorrectable>
      </volatile>
      <aggregate><sram_threshold_exceeded>N/A</sram_threshold_exceeded></aggregate>
    </ecc_errors>
    <retired_pages><pending_blacklist>No</pending_blacklist><pending_retirement>No</pending_retirement></retired_pages>
    <remapped_rows>N/A</remapped_rows>
    <temperature><gpu_temp>36 C</gpu_temp></temperature>
    <gpu_power_readings>
      <average_power_draw>N/A</average_power_draw>
      <instant_power_draw>12.75 W</instant_power_draw>
    </gpu_power_readings>
  </gpu>
</nvidia_smi_log>
