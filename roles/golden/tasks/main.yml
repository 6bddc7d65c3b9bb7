---
# Every role plans before any runs, so that all packages move in one transaction, or nothing changes.
- name: Work out the packages
  ansible.builtin.include_tasks: plan.yml

- name: Run each role
  ansible.builtin.include_role:
    name: "{{ golden_role }}"
  loop: "{{ golden_roles + (['seal'] * (golden_seal | bool) if gpupolicy_image_mode | bool else ['reboot']) }}"
  loop_control:
    loop_var: golden_role
