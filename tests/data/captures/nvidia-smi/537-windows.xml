<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>537.13</driver_version>
  <attached_gpus>1</attached_gpus>
  <gpu id="00000000:2B:00.0">
    <product_name>NVIDIA GeForce RTX 3070</product_name>
    <persistence_mode>N/A</persistence_mode>
    <minor_number>N/A</minor_number>
    <gsp_firmware_version>N/A</gsp_firmware_version>
    <gpu_reset_status>
      <reset_required>No</reset_required>
      <drain_and_reset_recommended>N/A</drain_and_reset_recommended>
    </gpu_reset_status>
    <temperature><gpu_temp>39 C</gpu_temp></temperature>
  </gpu>
</nvidia_smi_log>
