---
- name: Stop where a GPU Operator manages the driver
  ansible.builtin.fail:
    msg: "Stopped before any change: a GPU Operator owns the driver, in /run/nvidia/driver. Set the version there."
  when: gpupolicy_host.operator and nvidia_version | length > 0

- name: Stop where the flavour cannot drive the GPUs
  ansible.builtin.fail:
    msg: "Stopped before any change: the {{ nvidia_flavour }} module cannot drive {{ nvidia_undriven[nvidia_flavour] | join(', ') }}."
  when: nvidia_version | length > 0 and nvidia_undriven[nvidia_flavour] | length > 0

- name: Add the packages to the transaction
  ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
    gpupolicy_requests: "{{ gpupolicy_requests | default({}) | combine({'nvidia': nvidia_request}) }}"
