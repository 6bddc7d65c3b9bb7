---
- name: Bring the image to the policy, and seal it
  hosts: all
  gather_facts: false
  vars:
    gpupolicy_image_mode: true
    gpupolicy_golden_seal: true
  roles: [golden]
