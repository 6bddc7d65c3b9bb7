---
- name: Work out the packages
  ansible.builtin.include_tasks: plan.yml

- name: Install or change packages
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: packages

- name: Set up the driver
  when: nvidia_version | length > 0
  block:
    - name: Block the nouveau driver
      ansible.builtin.include_role:
        name: gpupolicy
        tasks_from: files
      vars:
        gpupolicy_files:
          /etc/modprobe.d/gpupolicy-nvidia.conf: [blacklist nouveau, blacklist nova_core, options nouveau modeset=0]
          /etc/modules-load.d/gpupolicy-nvidia.conf: "{{ ['ib_umad'] * nvidia_has_nvlsm }}"

    - name: Build the kernel module
      ansible.builtin.include_role:
        name: gpupolicy
        tasks_from: module
      vars:
        gpupolicy_module: nvidia

    - name: Ask for a reboot where the other flavour is loaded
      ansible.builtin.include_role:
        name: gpupolicy
        tasks_from: want_reboot
      vars:
        gpupolicy_is_for_driver: true
        gpupolicy_reason: the {{ nvidia_flavour }} module is not the loaded driver
      when: "'nvidia' in gpupolicy_host.loaded and gpupolicy_host.nvidia_is_open != (nvidia_flavour == 'open')"

    - name: Rebuild the initramfs if it is out of date
      ansible.builtin.include_role:
        name: gpupolicy
        tasks_from: initramfs

    - name: Enable the services
      ansible.builtin.include_role:
        name: gpupolicy
        tasks_from: units
      vars:
        gpupolicy_units: "{{ nvidia_services }}"

    - name: Start the services
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        state: started
      loop: "{{ nvidia_services }}"
      when:
        - gpupolicy_live and gpupolicy_unmade | default([]) | length == 0
        - gpupolicy_reboot_reasons | default([]) | length == 0

- name: Apply persistence, ECC and MIG
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: devices
  vars:
    gpupolicy_setup:
      name: gpupolicy-nvidia
      description: Persistence, ECC and MIG of NVIDIA GPUs
      after: nvidia-persistenced.service
      ends_jobs: true
      source: "{{ lookup('ansible.builtin.file', 'nvidia_setup.py') }}"
      arguments: "{{ nvidia_settings + gpupolicy_ignoring if nvidia_settings else [] }}"
  when: not gpupolicy_host.operator
