---
# gpupolicy_module must exist for the kernel that boots next. Packages report success when its build was skipped.
- name: Build the module where it is missing
  when:
    - not gpupolicy_would_move
    - not gpupolicy_host.on_disk[gpupolicy_module] or gpupolicy_host.on_disk[gpupolicy_module].intree == 'Y'
  block:
    - name: Run DKMS for the kernel that boots next
      ansible.builtin.command:
        argv: [dkms, autoinstall, -k, "{{ gpupolicy_host.kernel }}"]
      changed_when: true

    - name: Read the host again
      ansible.builtin.include_tasks: read.yml

    - name: Stop where the module is still missing
      ansible.builtin.fail:
        msg: "DKMS built no {{ gpupolicy_module }} module for {{ gpupolicy_host.kernel }}. Do not reboot; see /var/lib/dkms."
      when:
        - not ansible_check_mode
        - not gpupolicy_host.on_disk[gpupolicy_module] or gpupolicy_host.on_disk[gpupolicy_module].intree == 'Y'

- name: Ask for a reboot where another module is loaded
  ansible.builtin.include_tasks: want_reboot.yml
  vars:
    gpupolicy_is_for_driver: true
    gpupolicy_version: "{{ gpupolicy_host.on_disk[gpupolicy_module].version | default('') }}"
    gpupolicy_reason: >-
      {{ 'the new ' ~ gpupolicy_module ~ ' module' if gpupolicy_would_move else gpupolicy_module ~ ' ' ~ gpupolicy_version }}
      is not the loaded driver
  when: gpupolicy_would_move or gpupolicy_host.loaded.get(gpupolicy_module) != gpupolicy_version
