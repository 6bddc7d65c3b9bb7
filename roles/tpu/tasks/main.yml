---
- name: Work out the packages
  ansible.builtin.include_tasks: plan.yml

- name: Install or change packages
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: packages

- name: Bind the chips to vfio-pci
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: files
  vars:
    gpupolicy_files:
      /etc/modprobe.d/gpupolicy-tpu.conf: ["options vfio-pci ids={{ tpu_device_ids | join(',') }}"]
      /etc/modules-load.d/gpupolicy-tpu.conf: [vfio-pci]

- name: Rebuild the initramfs if it is out of date
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: initramfs

- name: Ask for a reboot where a chip has no driver
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: want_reboot
  vars:
    gpupolicy_reason: vfio-pci does not hold the TPU chips
  when: gpupolicy_host.driverless | intersect(tpu_device_ids) | length > 0

- name: Install libtpu
  when: tpu_libtpu_version | length > 0
  block:
    - name: Create libtpu's virtual environment
      ansible.builtin.command:
        argv: ["{{ tpu_python }}", -m, venv, "{{ tpu_environment }}"]
        creates: "{{ tpu_environment }}/bin/pip"

    - name: Install libtpu with pip
      ansible.builtin.command:
        argv: "{{ [tpu_environment ~ '/bin/pip', 'install', '--no-cache-dir', 'libtpu==' ~ tpu_libtpu_version] + tpu_pip_arguments }}"
        creates: "{{ tpu_environment }}/lib/python3*/site-packages/libtpu-{{ tpu_libtpu_version }}.dist-info"
      register: tpu_installed

    # A rollout reads this, to say what a rollback does not undo.
    - name: Note that libtpu changes
      ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
        gpupolicy_changed_settings: "{{ ['libtpu'] if tpu_installed is changed else [] }}"
