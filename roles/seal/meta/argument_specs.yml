---
argument_specs:
  main:
    short_description: Removes an image's identity and build residue
    options:
      gpupolicy_seal_extra_paths:
        type: list
        elements: str
        description: Patterns of further files to remove.
      gpupolicy_seal_remove_keys:
        type: list
        elements: str
        description: Private keys to remove although the role would keep them. Each is a kind or a pattern of paths.
      gpupolicy_seal_keep_keys:
        type: list
        elements: str
        description: Private keys to keep in any case. Each is a kind or a pattern of paths.
      # Ansible refuses a role's parameter that is not listed here.
      seal_extra_paths: {type: raw, description: A short name.}
