---
# Add your own tasks at the end, such as one that installs a kernel.
- name: Prepare the base image
  hosts: all
  gather_facts: false
  tasks:
    # The image may have no Python yet, so a task before this one must be `raw`.
    - name: Install Python, systemd, gpg and CA certificates if they are missing
      ansible.builtin.raw: gpupolicy-prerequisites
      register: prerequisites
      changed_when: "'Installed:' in prerequisites.stdout"
