---
# Your own role variables, with the prefix gpupolicy_. They override the policy.

# Remove the host keys, the machine id and the build's residue at the end.
gpupolicy_golden_seal: true

# An image has no hardware to look at, so say what your nodes need.
# gpupolicy_nvidia_fabric_manager: true  # NVSwitch, as in HGX and DGX
# gpupolicy_nvidia_nvlsm: true           # HGX B200 and later
# gpupolicy_nvidia_imex: true            # NVLink between nodes, as in GB200

# A mirror, in place of the vendor's repository.
# gpupolicy_nvidia_repository_url: https://mirror.example.com/cuda/ubuntu2404
# gpupolicy_nvidia_repository_key: https://mirror.example.com/cuda/key.asc
