---
argument_specs:
  main:
    short_description: What the other roles share
    options:
      gpupolicy_image_mode:
        type: bool
        description: Write configuration only, and leave the running kernel, services and devices alone.
      gpupolicy_reboot:
        type: bool
        description: Let the reboot role reboot.
      gpupolicy_package_manager:
        type: str
        choices:
          - ""
          - apt
          - dnf
        description: Empty finds it out.
      gpupolicy_removable:
        type: list
        elements: str
        description: Patterns of further packages that the transaction may remove.
      gpupolicy_module_key_trusted:
        type: bool
        description: Say that the kernel trusts the key that DKMS signs with.
      gpupolicy_allow_busy:
        type: bool
        description: Change packages and reboot while jobs use the accelerators.
      gpupolicy_ignored_devices:
        type: list
        elements: str
        description: PCI addresses or ids, in lower case, whose settings stay as they are.
      gpupolicy_next_kernel:
        type: str
        description: The kernel that boots next, as an audit found it. Empty asks grubby or GRUB's menu.
      gpupolicy_vendor_table:
        type: dict
        description: Each vendor's modules, device nodes, daemons and packages, from gpupolicy's own tables.
