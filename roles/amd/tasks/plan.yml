---
- name: Add the packages to the transaction
  ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
    gpupolicy_requests: "{{ gpupolicy_requests | default({}) | combine({'amd': amd_request}) }}"
