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
    gpupolicy_module: i915
  when: intel_driver_version | length > 0
