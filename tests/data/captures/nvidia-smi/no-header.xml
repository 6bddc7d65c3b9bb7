<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v10.dtd">
<nvidia_smi_log>
  <gpu id="00000000:65:00.0">
    <product_name>GeForce GTX 1060 6GB</product_name>
    <fb_memory_usage><total>6000 MiB</total></fb_memory_usage>
  </gpu>
</nvidia_smi_log>
