---
- name: Create the build container
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the base image
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, gpupolicy.scenario, create]
      changed_when: true

    - name: Find the roles
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - gpupolicy
          - vars
          - --roles-path
      register: roles_path
      changed_when: false

    - name: Link the roles to where molecule.yml looks for them
      ansible.builtin.file:
        src: "{{ roles_path.stdout }}"
        dest: "{{ molecule_ephemeral_directory }}/roles"
        state: link
        follow: false
