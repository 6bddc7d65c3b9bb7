---
# gpupolicy_reason is for people. gpupolicy_is_for_driver says that the wanted driver is not loaded until the reboot.
- name: Note why the host must reboot
  ansible.builtin.set_fact:
    gpupolicy_reboot_reasons: "{{ (gpupolicy_reboot_reasons | default([]) + [gpupolicy_reason]) | unique }}"
    gpupolicy_driver_awaits_reboot: "{{ gpupolicy_driver_awaits_reboot | default(false) or gpupolicy_is_for_driver | default(false) }}"
  when: gpupolicy_live
