---
# Installs gpupolicy_setup.source as a program that runs at every boot, and runs it now where the driver is ready.
# Without arguments, the program no longer runs at boot.
# With --json the program prints one object on each line. `setting` is the name of its option, and `change` describes
# what it set, or `pending` what awaits a reboot: {"change": "0000:19:00.0 ECC enabled -> disabled", "setting": "ecc"}
- name: Apply device settings now and at boot
  when: gpupolicy_setup.arguments | length > 0
  vars:
    gpupolicy_must_wait: "{{ gpupolicy_setup.ends_jobs | default(false) and gpupolicy_host.users | length > 0 and not gpupolicy_allow_busy | bool }}"
    gpupolicy_printed: "{{ gpupolicy_applied.stdout_lines | default([]) | select('match', '[{]') | map('from_json') | list }}"
    gpupolicy_device_changes: "{{ gpupolicy_printed | selectattr('change', 'defined') | list }}"
    gpupolicy_pending: "{{ gpupolicy_printed | selectattr('pending', 'defined') | map(attribute='pending') | list }}"
  block:
    - name: Install the program that applies the settings
      ansible.builtin.copy:
        dest: /usr/local/lib/{{ gpupolicy_setup.name }}.py
        content: "{{ gpupolicy_setup.source }}\n"
        mode: "0644"
      diff: false

    - name: Apply the settings to the devices
      ansible.builtin.command:
        argv: "{{ [gpupolicy_python, '-I', '-', '--json'] + gpupolicy_setup.arguments + ['--check'] * (ansible_check_mode or gpupolicy_must_wait) }}"
        stdin: "{{ gpupolicy_setup.source }}"
      register: gpupolicy_applied
      changed_when: gpupolicy_device_changes | length > 0 and (ansible_check_mode or not gpupolicy_must_wait)
      check_mode: false
      when: gpupolicy_live and not gpupolicy_driver_awaits_reboot | default(false) | bool

    - name: Stop where jobs use the accelerators
      ansible.builtin.fail:
        msg: >-
          Not changing the devices' modes: these processes are using the accelerators:
          {{ gpupolicy_host.users[:5] | join(', ') }}. Drain the node, or set gpupolicy_allow_busy.
      when: gpupolicy_must_wait and not ansible_check_mode and gpupolicy_device_changes | length > 0

    - name: Write the systemd unit that applies the settings at boot
      ansible.builtin.template:
        src: setup.service.j2
        dest: /etc/systemd/system/{{ gpupolicy_setup.name }}.service
        mode: "0644"
      register: gpupolicy_unit

    # A rollout reads this, to say what a rollback does not undo.
    - name: Note the settings that change, now or at the next boot
      ansible.builtin.set_fact:
        gpupolicy_changed_settings: "{{ gpupolicy_set_now + (gpupolicy_set_at_boot if gpupolicy_unit is changed else []) }}"
      vars:
        gpupolicy_set_now: "{{ gpupolicy_device_changes | map(attribute='setting') | list }}"
        gpupolicy_set_at_boot: "{{ gpupolicy_setup.arguments | select('match', '--') | map('regex_replace', '^--|=.*', '') | list }}"

    - name: Enable that systemd unit
      ansible.builtin.include_tasks: units.yml
      vars:
        gpupolicy_units: ["{{ gpupolicy_setup.name }}.service"]

    - name: Ask for a reboot where a setting is pending
      ansible.builtin.include_tasks: want_reboot.yml
      vars:
        gpupolicy_reason: "pending: {{ gpupolicy_pending | first }}"
      when: gpupolicy_pending | length > 0

- name: Stop applying device settings
  ansible.builtin.file:
    path: /etc/systemd/system/{{ item }}{{ gpupolicy_setup.name }}.service
    state: absent
  loop: [multi-user.target.wants/, ""]
  when: gpupolicy_setup.arguments | length == 0
