---
- name: Destroy the build container
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the container
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, gpupolicy.scenario, destroy]
      changed_when: true
