---
# yamllint disable rule:line-length
# Paths start at the folder that contains molecule/.

# The base image: the tar file of a root file system, or an image's name.
image: "ubuntu:24.04"

# A file, or the name of a shipped policy. It is read again at each run.
policy: "policy.yaml"

# Files of waivers. In their `hosts`, this image is called rootfs.tar.
waivers: ["waivers.yaml"]

# Each `molecule verify` replaces this file with the built root file system.
output: "molecule/default/rootfs.tar"

# The kernel's root= argument, if the roles must write GRUB's menu.
# root_device: LABEL=root

# Folders that the build can read, such as "mirror/cuda:/mnt/cuda".
volumes: []

# More options for `podman run`, such as "--network=host".
podman_options: []
