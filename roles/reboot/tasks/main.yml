---
# The reasons come from the host's state, through the roles that ran before. One set of reasons gets one reboot.
- name: Reboot if the host needs it
  when: gpupolicy_live and reboot_reasons | length > 0
  vars:
    reboot_reasons: "{{ gpupolicy_reboot_reasons | default([]) | join('; ') }}"
    reboot_record: "{{ (reboot_last.content | default('') | b64decode).splitlines() }}"
    reboot_was_useless: "{{ reboot_record[1:] == [reboot_reasons] and reboot_record[0] != gpupolicy_host.boot_id }}"
  block:
    - name: Read the reasons for the last reboot
      ansible.builtin.slurp:
        src: "{{ reboot_file }}"
      register: reboot_last
      failed_when: false

    - name: Needs a reboot
      ansible.builtin.debug:
        msg: "{{ reboot_reasons }}"
      changed_when: ansible_check_mode or gpupolicy_reboot | bool

    - name: Reboot once
      when: gpupolicy_reboot | bool and not ansible_check_mode
      block:
        - name: Stop where a reboot did not help
          ansible.builtin.fail:
            msg: "The host was rebooted for this already: {{ reboot_reasons }}. Find the cause, then remove {{ reboot_file }}."
          when: reboot_was_useless | bool

        - name: Stop where jobs use the accelerators
          ansible.builtin.fail:
            msg: >-
              Not rebooting: these processes are using the GPUs: {{ gpupolicy_host.users[:5] | join(', ') }}.
              Drain the node, or set gpupolicy_allow_busy.
          when: gpupolicy_host.users | length > 0 and not gpupolicy_allow_busy | bool

        - name: Record the reasons for the reboot
          ansible.builtin.copy:
            dest: "{{ reboot_file }}"
            content: "{{ gpupolicy_host.boot_id }}\n{{ reboot_reasons }}\n"
            mode: "0644"
          diff: false

        - name: Reboot
          ansible.builtin.reboot:
            reboot_timeout: "{{ reboot_timeout }}"

        - name: Wait for the services
          ansible.builtin.shell: |
            while state=$(systemctl is-system-running); [[ $state = initializing || $state = starting ]]; do
              [ "$SECONDS" -lt "$LIMIT" ] || break
              sleep 2
            done
          args:
            executable: /bin/bash
          environment:
            LIMIT: "{{ reboot_services_timeout }}"
          changed_when: false

        - name: Read the host again
          ansible.builtin.include_role:
            name: gpupolicy
            tasks_from: read

        - name: Clear the reasons for the reboot
          ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
            gpupolicy_reboot_reasons: []
            gpupolicy_driver_awaits_reboot: false

- name: Remove the record of a reboot that helped
  ansible.builtin.file:
    path: "{{ reboot_file }}"
    state: absent
  changed_when: false
  when: gpupolicy_live and gpupolicy_reboot_reasons is not defined
