---
- name: Stop where this is not an image
  ansible.builtin.fail:
    msg: Sealing removes the host's SSH keys and identity. It needs gpupolicy_image_mode.
  when: gpupolicy_live

- name: Install a unit that creates SSH host keys at the first boot
  ansible.builtin.copy:
    dest: /etc/systemd/system/gpupolicy-host-keys.service
    src: gpupolicy-host-keys.service
    mode: "0644"

- name: Enable that unit
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: units
  vars:
    gpupolicy_units: [gpupolicy-host-keys.service]

- name: Find identity and build residue
  ansible.builtin.command:
    argv: "{{ [gpupolicy_python, '-Ic', seal_finder] + seal_patterns + seal_extra_paths }}"
    expand_argument_vars: false
  vars:
    seal_finder: import glob, json, sys; print(json.dumps(sorted(path for one in sys.argv[1:] for path in glob.glob(one))))
  register: seal_found
  changed_when: false
  check_mode: false

- name: Remove identity and build residue
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  diff: false
  loop: "{{ seal_found.stdout | from_json }}"

# Empty, and not missing: systemd then makes a new one without treating the boot as a factory reset.
- name: Empty the machine id
  ansible.builtin.copy:
    dest: /etc/machine-id
    content: ""
    mode: "0444"
    unsafe_writes: true # a container has it mounted
  diff: false
