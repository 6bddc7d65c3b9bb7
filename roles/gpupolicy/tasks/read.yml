---
- name: Read the host's state
  ansible.builtin.command:
    argv: ["{{ gpupolicy_python }}", -I, "-", "{{ gpupolicy_question | to_json }}"]
    stdin: "{{ lookup('ansible.builtin.file', 'host_state.py') }}"
    expand_argument_vars: false
  vars:
    gpupolicy_question:
      vendors: "{{ gpupolicy_vendor_table }}"
      pinned: "{{ gpupolicy_kernel | default('') }}"
      expected: "{{ gpupolicy_next_kernel }}"
  register: gpupolicy_read
  changed_when: false
  check_mode: false

- name: Store the host's state
  ansible.builtin.set_fact:
    gpupolicy_host: "{{ gpupolicy_read.stdout | from_json }}"
