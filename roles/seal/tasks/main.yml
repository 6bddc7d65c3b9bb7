---
- name: Seal the image
  tags: [gpupolicy, gpupolicy_seal]
  block:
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
        tasks_from: enable
      vars:
        __gpupolicy_units: [gpupolicy-host-keys.service]

    - name: Look for ssl-cert, and for a running systemd-random-seed
      gpupolicy_glob:
        patterns: ["{{ __seal_make_ssl_cert }}", "{{ __seal_random_seed_runs }}"]
      register: __seal_present

    - name: Have the first boot create ssl-cert's key
      when: __seal_make_ssl_cert in __seal_present.paths
      block:
        - name: Install a unit that creates ssl-cert's key at the first boot
          ansible.builtin.copy:
            dest: /etc/systemd/system/gpupolicy-snakeoil-key.service
            src: gpupolicy-snakeoil-key.service
            mode: "0644"

        - name: Enable the unit for ssl-cert's key
          ansible.builtin.include_role:
            name: gpupolicy
            tasks_from: enable
          vars:
            __gpupolicy_units: [gpupolicy-snakeoil-key.service]

    - name: Stop the service that would save a new random seed when the builder shuts down
      ansible.builtin.systemd_service:
        name: systemd-random-seed.service
        state: stopped
      when: __seal_random_seed_runs in __seal_present.paths

    - name: Find identity and build residue
      gpupolicy_glob:
        patterns: "{{ __seal_patterns + gpupolicy_seal_extra_paths }}"
      register: __seal_found

    - name: Remove identity and build residue
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      diff: false
      loop: "{{ __seal_found.paths }}"

    - name: Remove private keys
      gpupolicy_private_keys:
        kinds: "{{ __seal_key_kinds }}"
        formats: "{{ __seal_key_formats }}"
        remove: "{{ gpupolicy_seal_remove_keys }}"
        keep: "{{ gpupolicy_seal_keep_keys }}"
        module_key_trusted: "{{ gpupolicy_module_key_trusted }}"

    # Empty, and not missing: systemd then makes a new one without treating the boot as a factory reset.
    - name: Empty the machine id
      ansible.builtin.copy:
        dest: /etc/machine-id
        content: ""
        mode: "0444"
        unsafe_writes: true # a container has it mounted
      diff: false
