<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>535.86.10</driver_version>
  <attached_gpus>2</attached_gpus>
  <gpu id="00000000:17:00.0">
    <product_name>NVIDIA A100-SXM4-40GB</product_name>
    <gpu_reset_status>
      <reset_required>Yes</reset_required>
      <drain_and_reset_recommended>No</drain_and_reset_recommended>
    </gpu_reset_status>
    <temperature><gpu_temp>44 C</gpu_temp></temperature>
  </gpu>
  <gpu id="00000000:18:00.0">
    <product_name>NVIDIA A100-SXM4-40GB</product_name>
    <gpu_reset_status>
      <reset_required>No</reset_required>
      <drain_and_reset_recommended>Yes</drain_and_reset_recommended>
    </gpu_reset_status>
    <temperature><gpu_temp>45 C</gpu_temp></temperature>
  </gpu>
</nvidia_smi_log>
