---
- name: Refuse a cap that is not watts or a percentage
  ansible.builtin.assert:
    that: power_cap_limit | string is match('([0-9]+([.][0-9]+)?%?)?$')
    fail_msg: power_cap_limit must be watts, as in 500, or a share of the default, as in 70%.
    quiet: true

- name: Apply the power cap
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: devices
  vars:
    gpupolicy_setup:
      name: gpupolicy-power-cap
      description: Power cap of the accelerators
      after: nvidia-persistenced.service gpupolicy-nvidia.service gpupolicy-amd.service
      source: "{{ lookup('ansible.builtin.file', 'power_cap.py') }}"
      arguments: "{{ [power_cap_limit | string] + gpupolicy_ignoring if power_cap_limit else [] }}"
