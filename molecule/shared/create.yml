---
- name: Start the container
  hosts: localhost
  gather_facts: false
  vars:
    image: "{{ lookup('ansible.builtin.env', 'GPUPOLICY_IMAGE') if molecule_scenario_directory | basename == 'site' else '' }}"
  tasks:
    - name: Run the lab's tool
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.support.lab.container, up, "{{ item.name }}", "{{ molecule_ephemeral_directory }}", "{{ image }}"]
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
