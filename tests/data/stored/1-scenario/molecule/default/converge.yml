---
- name: Compile the policy
  hosts: localhost
  gather_facts: false
  vars_files: [vars/settings.yml]
  tasks:
    - name: Write the policy as role variables
      ansible.builtin.command:
        chdir: ../..
        expand_argument_vars: false
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - gpupolicy
          - vars
          - --namespaced
          - --policy={{ policy }}
          - --output={{ molecule_ephemeral_directory }}/policy.yml
      changed_when: false

- name: Build the image
  hosts: all
  gather_facts: false
  vars:
    gpupolicy_image_mode: true
  tasks:
    - name: Load the policy's variables, and then the site's
      ansible.builtin.include_vars:
        file: "{{ item }}"
      loop:
        - "{{ molecule_ephemeral_directory }}/policy.yml"
        - "{{ playbook_dir }}/vars/roles.yml"

    - name: Run the roles
      ansible.builtin.include_role:
        name: golden
