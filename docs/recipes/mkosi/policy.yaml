# What mkosi.conf builds. Put the policy of your nodes here.
name: gpu-node
gpus: {vendor: nvidia}
kernel:
  args: {require: [iommu=pt]}
