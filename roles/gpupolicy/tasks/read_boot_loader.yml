---
# For use after a change that may have given the boot loader another default kernel.
- name: Forget which kernel was expected to boot next
  ansible.builtin.set_fact:
    gpupolicy_next_kernel: ""
  when: not ansible_check_mode

- name: Read the host again
  ansible.builtin.include_tasks: read.yml
