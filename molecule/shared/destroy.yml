---
- name: Remove the container
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the lab's tool
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.support.lab.container, down, "{{ item.name }}"]
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
