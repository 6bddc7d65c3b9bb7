---
# Enables gpupolicy_units. The systemd module would reload systemd, which cuts running containers off from their GPUs.
- name: Enable at boot # noqa: command-instead-of-module
  ansible.builtin.command:
    argv: [systemctl, is-enabled, "{{ item }}"]
  loop: "{{ gpupolicy_units }}"
  register: gpupolicy_enabled
  changed_when: gpupolicy_enabled.rc != 0
  failed_when: false
  check_mode: false

- name: Run systemctl enable # noqa: command-instead-of-module
  ansible.builtin.command:
    argv: [systemctl, enable, --no-reload, "{{ item }}"]
  loop: "{{ gpupolicy_enabled.results | select('changed') | map(attribute='item') }}"
  changed_when: false # the task above reports it, in check mode too
