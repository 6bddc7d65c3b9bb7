---
- name: Work out the packages
  ansible.builtin.include_tasks: plan.yml

- name: Install or change packages
  ansible.builtin.include_role:
    name: gpupolicy
    tasks_from: packages

- name: Add NVIDIA's runtime to the container engines
  when: container_runtime_toolkit_version | length > 0
  block:
    - name: Find the container engines
      ansible.builtin.shell: command -v dockerd; command -v containerd; true
      register: container_runtime_engines
      changed_when: false
      check_mode: false

    - name: Configure Docker
      ansible.builtin.include_tasks: docker.yml
      when: "'dockerd' in container_runtime_engines.stdout"

    - name: Configure containerd
      ansible.builtin.include_tasks: containerd.yml
      when: "'containerd' in container_runtime_engines.stdout"

    - name: Keep the CDI spec current
      ansible.builtin.include_role:
        name: gpupolicy
        tasks_from: devices
      vars:
        gpupolicy_setup:
          name: gpupolicy-cdi
          description: CDI spec and device links of NVIDIA GPUs
          after: gpupolicy-nvidia.service
          source: "{{ lookup('ansible.builtin.file', 'cdi_setup.py') }}"
          arguments: "{{ ['--cdi=/var/run/cdi/nvidia.yaml'] * (container_runtime_cdi | bool) }}"
      when: not gpupolicy_host.operator
