---
- name: Work out the packages
  ansible.builtin.include_tasks: plan.yml

- name: Install or change packages
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: packages

- name: Build the installed drivers for the new kernel
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: module
  loop: "{{ gpupolicy_host.out_of_tree }}"
  loop_control:
    loop_var: kernel_driver
  vars:
    gpupolicy_module: "{{ kernel_driver }}"

- name: Make the folders for settings
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: u+rwx,go+rx
  loop: [/etc/modprobe.d, /etc/modules-load.d, /etc/sysctl.d]

- name: Write the module and sysctl settings
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: files
  vars:
    gpupolicy_files:
      /etc/sysctl.d/zz-gpupolicy.conf: "{{ kernel_sysctl_lines }}"
      /etc/modules-load.d/gpupolicy-kernel.conf: "{{ kernel_modules }}"
      /etc/modprobe.d/gpupolicy-kernel.conf: >-
        {{ kernel_forbidden_modules | map('regex_replace', '^', 'blacklist ') | list
           + kernel_forbidden_modules | map('regex_replace', '^', 'install ') | map('regex_replace', '$', ' /bin/false') | list }}

- name: Rebuild the initramfs if it is out of date
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: initramfs

- name: Exclude the kernel and the drivers from automatic updates
  ansible.builtin.include_tasks: updates.yml
  when: kernel_freeze_updates | bool

- name: Configure the boot loader
  ansible.builtin.include_tasks:
    file: "{{ 'grub' if gpupolicy_manager == 'apt' else 'grubby' }}.yml"

- name: Change the running kernel
  ansible.builtin.include_tasks: running.yml
  when: gpupolicy_live
