---
- name: Write GRUB's drop-in file
  when: kernel_dropped | length > 0 or kernel_release | length > 0
  block:
    - name: Make the folder for GRUB's drop-in files
      ansible.builtin.file:
        path: /etc/default/grub.d
        state: directory
        mode: u+rwx,go+rx

    - name: Set the kernel and its arguments
      ansible.builtin.template:
        src: grub.cfg.j2
        dest: /etc/default/grub.d/zzz-gpupolicy.cfg
        mode: "0644"

    # A rollback leaves this file where it cannot remove a newer kernel. It sorts after our drop-in, and would win.
    - name: Remove the choice of kernel that a rollback left
      ansible.builtin.file:
        path: /etc/default/grub.d/zzzz-gpupolicy-rollback.cfg
        state: absent
      when: kernel_release | length > 0

    # By the files' ages, so that an interrupted run is made good by the next.
    - name: Check whether GRUB's menu is older than its settings
      ansible.builtin.command:
        argv: [find, /etc/default/grub.d, /etc/default/grub, -newer, /boot/grub/grub.cfg]
      register: kernel_newer
      changed_when: false
      failed_when: false
      check_mode: false

- name: Remove GRUB's drop-in file
  ansible.builtin.file:
    path: /etc/default/grub.d/zzz-gpupolicy.cfg
    state: absent
  register: kernel_drop_in
  when: kernel_dropped | length == 0 and kernel_release | length == 0

- name: Regenerate GRUB's menu
  ansible.builtin.command: update-grub
  changed_when: true
  register: kernel_menu
  when: kernel_newer.stdout | default('') | length > 0 or kernel_drop_in is changed

- name: Read which kernel the new menu boots # noqa: no-handler
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: read_boot_loader
  when: kernel_menu is changed and kernel_release | length == 0
