---
# One transaction for what every role has asked for so far, in gpupolicy_requests.
# A rollout sets gpupolicy_reviewed to the removals that its plan shows.
- name: Install or change packages
  when: gpupolicy_asked | length > 0 and gpupolicy_asked != gpupolicy_served | default({})
  vars:
    gpupolicy_asked: "{{ gpupolicy_requests | default({}) | dict2items | selectattr('value.sets') | items2dict }}"
    gpupolicy_plan: "{{ gpupolicy_planned.stdout | from_json }}"
    gpupolicy_installs_kernel: "{{ gpupolicy_plan.installs | select('match', 'linux-image|kernel(-core)?$') | list | length > 0 }}"
    gpupolicy_site:
      repositories: []
      removable: "{{ gpupolicy_removable }}"
      sets: "{{ [{'install': ['python3-dnf-plugin-versionlock']}] if gpupolicy_manager == 'dnf' else [] }}"
  block:
    - name: Simulate the transaction
      ansible.builtin.command:
        argv:
          - "{{ gpupolicy_python }}"
          - -I
          - "-"
          - "{{ gpupolicy_manager }}"
          - "{{ gpupolicy_asked | combine({'site': gpupolicy_site}) | to_json }}"
        stdin: "{{ lookup('ansible.builtin.file', 'plan_packages.py') }}"
        expand_argument_vars: false
      register: gpupolicy_planned
      changed_when: false
      check_mode: false

    # `enforce` and rollouts read this.
    - name: Note the packages that change
      ansible.builtin.set_fact:
        gpupolicy_package_moves: "{{ gpupolicy_plan.moves | default([]) }}"

    - name: Stop where the transaction cannot be made
      ansible.builtin.fail:
        msg: "Stopped before any package was changed: {{ gpupolicy_plan.stop }}."
      when: gpupolicy_plan.stop is defined

    - name: Stop where a removal was not reviewed
      ansible.builtin.fail:
        msg: "Stopped before any package was changed: it would remove {{ gpupolicy_surprises | join(', ') }}, which the plan does not show."
      vars:
        gpupolicy_surprises: "{{ gpupolicy_plan.moves | rejectattr('new') | map(attribute='name') | reject('in', gpupolicy_reviewed) | list }}"
      when: gpupolicy_reviewed is defined and gpupolicy_surprises | length > 0

    - name: Stop where Secure Boot would reject the module
      ansible.builtin.fail:
        msg: >-
          Stopped before any package was changed: under Secure Boot the kernel would reject the module, as it does not
          trust the key that DKMS signs with. Enrol it with `mokutil --import`, or set gpupolicy_module_key_trusted.
      when:
        - gpupolicy_live and gpupolicy_host.rejects_dkms and not gpupolicy_module_key_trusted | bool
        - gpupolicy_plan.installs | select('search', gpupolicy_builds_modules) | list | length > 0
        - (gpupolicy_asked | to_json) is search('-dkms') or gpupolicy_host.out_of_tree | length > 0

    - name: Stop where jobs use the accelerators
      ansible.builtin.fail:
        msg: >-
          Stopped before any package was changed: these processes are using the accelerators:
          {{ gpupolicy_host.users[:5] | join(', ') }}. Drain the node, or set gpupolicy_allow_busy.
      when:
        - gpupolicy_live and not ansible_check_mode and not gpupolicy_allow_busy | bool
        - gpupolicy_host.users | length > 0 and gpupolicy_plan.changes | length > 0

    - name: Make the folders for keys, repositories and pins
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: u+rwx,go+rx
      loop: "{{ gpupolicy_plan.write | map('dirname') | unique }}"

    - name: Write the keys, repositories and pins
      ansible.builtin.copy:
        dest: "{{ item.key }}"
        content: "{{ item.value }}"
        mode: "0644"
      loop: "{{ gpupolicy_plan.write | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Remove repositories and pins that are no longer wanted
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: "{{ gpupolicy_plan.delete }}"

    - name: Run the transaction
      when: gpupolicy_plan.changes | length > 0
      block:
        - name: Change packages
          ansible.builtin.debug:
            msg: "{{ gpupolicy_plan.changes }}"
          changed_when: true

        - name: Run the package manager
          ansible.builtin.command:
            argv: "{{ ['setsid', '--wait'] + item }}" # so that interrupting a local run does not kill it halfway
          environment:
            DEBIAN_FRONTEND: noninteractive
            NEEDRESTART_SUSPEND: "1"
          loop: "{{ [['apt-get', 'update']] * (gpupolicy_manager == 'apt') + [gpupolicy_plan.command] }}"
          changed_when: false # the task above reports it, in check mode too
          when: not ansible_check_mode

        - name: Read the host again
          ansible.builtin.include_tasks: read.yml
          when: not gpupolicy_installs_kernel

        - name: Read the host and its boot loader again
          ansible.builtin.include_tasks: read_boot_loader.yml
          when: gpupolicy_installs_kernel

    - name: Remember the transaction
      ansible.builtin.set_fact:
        gpupolicy_served: "{{ gpupolicy_asked }}"
        gpupolicy_unmade: "{{ gpupolicy_plan.installs if ansible_check_mode else [] }}"
