---
- name: Work out the packages
  ansible.builtin.include_tasks: plan.yml

- name: Install or change packages
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: packages

- name: Build the kernel module
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: module
  vars:
    gpupolicy_module: amdgpu
  when: amd_driver_release | length > 0

- name: Apply the partition modes
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: devices
  vars:
    gpupolicy_setup:
      name: gpupolicy-amd
      description: Partition modes of AMD GPUs
      ends_jobs: true
      source: "{{ lookup('ansible.builtin.file', 'amd_setup.py') }}"
      arguments: "{{ amd_settings + gpupolicy_ignoring if amd_settings else [] }}"
