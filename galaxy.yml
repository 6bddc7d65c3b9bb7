--- # noqa: galaxy[no-repository]
# The project has no public address yet. Add `repository` before you publish the collection.
namespace: gpupolicy
name: node
version: 0.1.0
description: Roles that set up GPU nodes and their images, with one checked package transaction
readme: roles/README.md
authors: [The gpupolicy project]
license_file: LICENSE
tags: [linux, system, infrastructure, gpu, nvidia, amd, hpc]
# The collection is roles/, meta/ and plugins/, whose two links lead to the modules in roles/gpupolicy.
build_ignore:
  - ".*"
  - ARCHITECTURE.md
  - CHANGELOG.md
  - CONTRIBUTING.md
  - Containerfile
  - README.md
  - SECURITY.md
  - "*.tar.gz"
  - Makefile
  - dist
  - docs
  - gpupolicy
  - inventories
  - kubernetes
  - molecule
  - monitoring
  - policies
  - pyproject.toml
  - reports
  - requirements
  - schemas
  - tests
  - tools
