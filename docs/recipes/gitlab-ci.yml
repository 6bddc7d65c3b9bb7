# Save this as .gitlab-ci.yml, in a repository that has mkosi.conf and policy.yaml.
variables:
  GPUPOLICY_SOURCE: git+https://git.example.com/gpupolicy # any git URL, or the path of a clone

gpu-node:
  image: debian:trixie
  tags: [privileged] # mkosi needs a runner that lets it make namespaces and mounts
  before_script:
    - apt-get update
    - apt-get install -y --no-install-recommends ca-certificates git pipx e2fsprogs fdisk kmod
    - apt-get install -y --no-install-recommends mkosi systemd-repart systemd-boot cpio dosfstools mtools zstd
    - pipx install --global "$GPUPOLICY_SOURCE"
  script:
    - mkosi build
    - gpupolicy audit -p policy.yaml --image mkosi.output/gpu-node.raw --save html,junit,cyclonedx
    # Publish the image here. GitLab gets this far only if the audit passed.
  artifacts:
    when: always
    paths: [reports/]
    reports:
      junit: reports/audit.xml
      cyclonedx: reports/audit.cdx.json
