---
# Builds a node image from a policy, and audits it. Your choices belong in
# vars/settings.yml, vars/roles.yml and prepare.yml.
prerun: false
dependency:
  name: galaxy
  enabled: false
driver:
  name: default
  options:
    managed: false
    ansible_connection_options:
      ansible_connection: gpupolicy_build
      ansible_pipelining: "true"
      ansible_python_interpreter: /usr/bin/python3
      ansible_remote_tmp: /run/gpupolicy-build/ansible
platforms:
  - name: image
provisioner:
  name: ansible
  env:
    # create.yml links these two folders to the installed gpupolicy.
    # To use roles of your own, add ":${MOLECULE_PROJECT_DIRECTORY}/roles".
    ANSIBLE_ROLES_PATH: ${MOLECULE_EPHEMERAL_DIRECTORY}/roles
    ANSIBLE_CONNECTION_PLUGINS: >-
      ${MOLECULE_EPHEMERAL_DIRECTORY}/connection_plugins
    ANSIBLE_CALLBACK_RESULT_FORMAT: yaml
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
verifier:
  name: testinfra
  directory: tests
  options:
    tb: short
scenario:
  test_sequence:
    - destroy
    - create
    - prepare
    - converge
    - idempotence
    - verify
    - destroy
