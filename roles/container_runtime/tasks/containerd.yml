---
- name: Read containerd's settings
  ansible.builtin.shell: |
    [ ! -e /etc/containerd/config.toml ] || cat /etc/containerd/config.toml
    echo '# in effect'
    containerd config dump
  register: container_runtime_containerd
  changed_when: false
  check_mode: false
  no_log: true # they may hold a registry's password

- name: Add the runtime to containerd
  when:
    - container_runtime_own is not search('(?m)^ *disabled_plugins *=.*cri') # as Docker's package has it
    - container_runtime_effect is not search('runtimes[.].?nvidia') or 'BEGIN gpupolicy' in container_runtime_parts[0]
  vars:
    container_runtime_parts: "{{ container_runtime_containerd.stdout.split('# in effect') }}"
    container_runtime_own: "{{ container_runtime_parts[0] | regex_replace('(?s)# BEGIN gpupolicy.*# END gpupolicy') }}"
    container_runtime_effect: "{{ container_runtime_parts[-1] }}"
    container_runtime_format: "{{ container_runtime_own | regex_findall('(?m)^version *= *([0-9])') | first | default('2') | int }}"
    container_runtime_table: >-
      plugins."io.containerd.{{ 'grpc.v1.cri' if container_runtime_format | int < 3 else 'cri.v1.runtime' }}".containerd.runtimes
  block:
    - name: Stop where containerd's settings use version 1
      ansible.builtin.fail:
        msg: /etc/containerd/config.toml has no `version = 2` or later, so the NVIDIA runtime cannot be added to it.
      when: container_runtime_own is search('(?m)^ *[^#\s]') and container_runtime_own is not search('(?m)^version *= *[2-9]')

    - name: Add the NVIDIA runtime to /etc/containerd/config.toml
      ansible.builtin.blockinfile:
        path: /etc/containerd/config.toml
        marker: "# {mark} gpupolicy"
        block: "{{ lookup('ansible.builtin.template', 'containerd.toml.j2') }}"
        create: true
        mode: u+rw
        validate: containerd --config %s config dump
      diff: false
      notify: Restart containerd
