waivers:
  - {rule: pcie.link, hosts: [gpu05], owner: ops, reason: Riser on order., expires: 2027-01-31}
