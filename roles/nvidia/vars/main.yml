---
nvidia_distribution: >-
  {{ gpupolicy_host.os ~ gpupolicy_host.os_version | replace('.', '') if gpupolicy_host.os in ['ubuntu', 'debian', 'amzn']
     else 'rhel' ~ gpupolicy_host.os_version | split('.') | first }}
nvidia_architecture: "{{ gpupolicy_host.machine | replace('aarch64', 'sbsa') }}"
nvidia_keys:
  ubuntu2204: 3bf863cc
  ubuntu2404: 3bf863cc
  debian12: 3bf863cc
  debian13: 8793F200
  rhel8: D42D0685
  rhel9: D42D0685
  amzn2023: D42D0685
  rhel10: CDF6BA43
nvidia_present: "{{ gpupolicy_host.pci | difference(gpupolicy_ignored_devices) if gpupolicy_live else [] }}"
# The table of devices lists only some GPUs of these generations.
nvidia_pascal_and_volta: "{{ nvidia_present | select('match', '10de:(15f|1[bcd])') | list }}"
# The GPUs of this host that each flavour cannot drive.
nvidia_undriven:
  open: "{{ nvidia_present | intersect(gpupolicy_vendor_table.needs_flavour.proprietary) | union(nvidia_pascal_and_volta) | sort }}"
  proprietary: "{{ nvidia_present | intersect(gpupolicy_vendor_table.needs_flavour.open) | sort }}"
nvidia_flavour: >-
  {{ nvidia_module or
     ('proprietary' if nvidia_undriven.open or gpupolicy_host.on_disk.nvidia.license | default('') == 'NVIDIA' else 'open') }}
nvidia_branch: "{{ nvidia_version | split('.') | first }}"
nvidia_has_nvlsm: "{{ gpupolicy_host.nvlink5 if nvidia_nvlsm == 'auto' else nvidia_nvlsm | bool }}"
nvidia_has_fabric: >-
  {{ (nvidia_has_nvlsm or gpupolicy_host.pci | intersect(['10de:1ac2', '10de:1af1', '10de:22a3']) | length > 0)
     if nvidia_fabric_manager == 'auto' else nvidia_fabric_manager | bool }}
nvidia_has_imex: >-
  {{ gpupolicy_host.pci | intersect(['10de:2941', '10de:31c2', '10de:31c3']) | length > 0
     if nvidia_imex == 'auto' else nvidia_imex | bool }}
# The names that NVIDIA, Ubuntu and Debian give to one thing. The first that has the version is taken; @ is the branch.
nvidia_names:
  open: nvidia-dkms-open|nvidia-dkms-@-open|nvidia-dkms-@-server-open|nvidia-kernel-open-dkms|nvidia-open-kernel-dkms|kmod-nvidia-open-dkms
  proprietary: nvidia-dkms|nvidia-dkms-@|nvidia-dkms-@-server|nvidia-kernel-dkms|kmod-nvidia-latest-dkms
  tools: nvidia-driver-cuda|nvidia-utils-@|nvidia-utils-@-server|libnvidia-compute-@|libnvidia-compute|nvidia-smi
  cuda: nvidia-driver-cuda|libnvidia-compute-@|libnvidia-compute-@-server|libnvidia-compute|libcuda1
  fabric: nvidia-fabricmanager|nvidia-fabricmanager-@|nvidia-fabric-manager
  imex: nvidia-imex|nvidia-imex-@
nvidia_parts: "{{ [nvidia_flavour, 'tools', 'cuda'] + ['fabric'] * nvidia_has_fabric + ['imex'] * nvidia_has_imex }}"
# Parts of a driver, which another branch or flavour replaces. Kernels and nvidia-fs are not among them.
nvidia_replaceable:
  - cuda-drivers*
  - firmware-nvidia-gsp*
  - kmod-nvidia-*-dkms
  - libcuda1
  - libnvidia-cfg*
  - libnvidia-common*
  - libnvidia-compute*
  - libnvidia-decode*
  - libnvidia-encode*
  - libnvidia-extra*
  - libnvidia-fbc*
  - libnvidia-gl*
  - libnvidia-gpucomp*
  - libnvidia-ml*
  - libnvidia-nscq*
  - libnvsdm*
  - nvidia-compute-utils-*
  - nvidia-dkms*
  - nvidia-driver*
  - nvidia-fabric*manager*
  - nvidia-firmware*
  - nvidia-headless-*
  - nvidia-imex*
  - nvidia-kernel-*
  - nvidia-open*
  - nvidia-utils-*
  - xserver-xorg-video-nvidia*
nvidia_other_flavour:
  proprietary: ["*-open*"]
  open:
    - cuda-drivers*
    - kmod-nvidia-latest-dkms
    - nvidia-dkms
    - nvidia-kernel-dkms
    - nvidia-kernel-source
    - nvidia-dkms-???
    - nvidia-dkms-???-server
    - nvidia-driver-???
    - nvidia-driver-???-server
    - nvidia-kernel-source-???
    - nvidia-kernel-source-???-server
nvidia_driver_sets:
  - label: "{{ nvidia_version }}"
    version: "{{ nvidia_version | replace('.', '[.]') }}([-+~]|$)"
    install: "{{ nvidia_parts | map('extract', nvidia_names) | map('replace', '@', nvidia_branch) | list }}"
    optional: "{{ ['libnvidia-nscq|libnvidia-nscq-' ~ nvidia_branch, 'libnvsdm|libnvsdm-' ~ nvidia_branch] * nvidia_has_fabric }}"
    family: ["*nvidia*", libcuda*, libnv*, libxnvctrl*, cuda-drivers*]
    rivals: "{{ nvidia_other_flavour[nvidia_flavour] }}"
  - install: "{{ ['nvlsm', 'infiniband-diags'] * nvidia_has_nvlsm }}"
    optional: ["nvidia-compute-utils-{{ nvidia_branch }}|nvidia-compute-utils-{{ nvidia_branch }}-server|nvidia-persistenced"]
nvidia_runtime_sets:
  - label: "{{ nvidia_cuda_version }}"
    version: "{{ nvidia_cuda_version | replace('.', '[.]') }}{{ gpupolicy_version_end }}"
    install: ["cuda-toolkit-{{ nvidia_cuda_version.split('.')[:2] | join('-') }}|nvidia-cuda-toolkit"]
  - label: "{{ nvidia_nccl_version }}"
    version: "{{ nvidia_nccl_version | replace('.', '[.]') }}{{ gpupolicy_version_end }}"
    install: [libnccl2|libnccl]
    family: [libnccl*]
  - label: "{{ nvidia_dcgm_version }}"
    version: "{{ nvidia_dcgm_version | replace('.', '[.]') }}{{ gpupolicy_version_end }}"
    install: ["datacenter-gpu-manager-{{ nvidia_dcgm_version | split('.') | first }}-core|datacenter-gpu-manager"]
    family: [datacenter-gpu-manager*]
nvidia_repository:
  name: nvidia
  url: "{{ nvidia_repository_url }}"
  key: "{{ nvidia_repository_key }}"
  fingerprint: "{{ nvidia_repository_fingerprint }}"
  suite: "{{ nvidia_repository_suite }}"
  components: ""
nvidia_request:
  repositories: "{{ [nvidia_repository] | selectattr('url') | list }}"
  removable: "{{ nvidia_replaceable }}"
  sets: "{{ (nvidia_driver_sets + gpupolicy_headers if nvidia_version else []) + nvidia_runtime_sets | selectattr('label') | list }}"
nvidia_settings: >-
  {{ {'--persistence': nvidia_persistence, '--ecc': nvidia_ecc, '--mig': nvidia_mig, '--profiles': nvidia_mig_profiles | join(',')}
     | dictsort | selectattr('1') | map('join', '=') | list }}
# IMEX is installed and not enabled: it needs the site's list of nodes.
nvidia_services: "{{ ['nvidia-persistenced'] * (nvidia_persistence != 'disabled') + ['nvidia-fabricmanager'] * nvidia_has_fabric }}"
