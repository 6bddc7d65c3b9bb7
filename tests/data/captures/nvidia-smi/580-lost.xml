<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">
<nvidia_smi_log>
  <driver_version>580.65.06</driver_version>
  <attached_gpus>2</attached_gpus>
  <gpu id="00000000:4C:00.0">
    <product_name>NVIDIA B200</product_name>
    <gpu_recovery_action>N/A</gpu_recovery_action>
    <fb_memory_usage><total>GPU is lost</total></fb_memory_usage>
    <ecc_errors><volatile><dram_uncorrectable>GPU is lost</dram_uncorrectable></volatile></ecc_errors>
    <remapped_rows>GPU is lost</remapped_rows>
    <temperature><gpu_temp>GPU is lost</gpu_temp></temperature>
    <gpu_power_readings>
      <average_power_draw>GPU is lost</average_power_draw>
      <instant_power_draw>GPU is lost</instant_power_draw>
      <current_power_limit>900.00 W</current_power_limit>
    </gpu_power_readings>
    <fabric><state>GPU is lost</state><status>GPU is lost</status></fabric>
  </gpu>
  <gpu id="00000000:4D:00.0">
    <product_name>NVIDIA B200</product_name>
    <fb_memory_usage><total>183000 MiB</total></fb_memory_usage>
    <ecc_mode><current_ecc>GPU requires reset</current_ecc></ecc_mode>
    <temperature><gpu_temp>[GPU requires reset]</gpu_temp></temperature>
    <gpu_power_readings><average_power_draw>[N/A]</average_power_draw></gpu_power_readings>
  </gpu>
</nvidia_smi_log>
