waivers:
  - {rule: security.advisories, hosts: rootfs.tar, owner: images, reason: The fix is planned., expires: 2027-01-31}
