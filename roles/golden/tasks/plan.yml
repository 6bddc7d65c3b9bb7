---
- name: Work out each role's packages
  ansible.builtin.include_role:
    name: "{{ golden_role }}"
    tasks_from: plan
  loop: "{{ golden_roles | reject('in', ['power_cap', 'hardening']) }}"
  loop_control:
    loop_var: golden_role
