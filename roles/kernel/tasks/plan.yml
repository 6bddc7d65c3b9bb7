---
- name: Refuse settings that cannot be written safely
  ansible.builtin.assert:
    that: item.0 | reject('match', item.1 ~ '$') | list | length == 0
    fail_msg: "Stopped before any change: cannot write {{ item.0 | reject('match', item.1 ~ '$') | list }} as {{ item.2 }}."
    quiet: true
  loop:
    - ["{{ kernel_wanted + kernel_forbidden_arguments }}", '[\w.,:=/+@!-]+', kernel arguments]
    - ["{{ kernel_modules + kernel_forbidden_modules }}", '[\w-]+', module names]
    - ["{{ kernel_sysctl_lines }}", '[\w./:@-]+ = .*', sysctl settings]
    - ["{{ [kernel_release] }}", '[\w.+~-]*', a kernel release]
  loop_control:
    label: "{{ item.2 }}"

- name: Stop where GRUB does not boot this host
  ansible.builtin.fail:
    msg: "Stopped before any change: there is no /boot/grub/grub.cfg, and the kernel and its arguments are set through GRUB."
  when:
    - gpupolicy_manager == 'apt' and not gpupolicy_host.has_grub
    - kernel_dropped | length > 0 or kernel_release | length > 0

- name: Name the kernel that boots next
  ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
    gpupolicy_kernel: "{{ kernel_release }}"

# GRUB's usual default is the newest kernel. The real one is read once the menu has been regenerated.
- name: Expect the newest kernel where this role stops choosing one
  ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
    gpupolicy_next_kernel: "{{ gpupolicy_host.kernels | last | default('') }}"
  when: kernel_release | length == 0 and kernel_was_chosen

- name: Read the host for that kernel
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: read
  when: kernel_release | length > 0 or kernel_was_chosen

- name: Add the packages to the transaction
  ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
    gpupolicy_requests: "{{ gpupolicy_requests | default({}) | combine({'kernel': kernel_request}) }}"
