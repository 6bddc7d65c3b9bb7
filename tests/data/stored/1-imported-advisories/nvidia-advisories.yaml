# Made by `gpupolicy advisories import` from NVIDIA's CSAF files. To change it, run that command again.
# `fixed` has the first fixed version of each branch. `unread` says why a fix could not be read for certain.
# Each CVE has its CVSS base score. `other_cves` are those of Windows and of other products.
as_of: 2026-08-18
vendor: nvidia
sources:
  - NVIDIA Product Security's CSAF files (2 in all, 1 for these components)
bulletins:

  - id: NVIDIA 9001
    published: 2026-11-10
    revision: 1.0.0
    newest_branch: 580
    rows:
      - component: driver
        fixed: [580.200.01]
        cves:
          CVE-2026-90001: 7.8
          CVE-2026-90002: 5.5
      - component: vgpu_guest
        fixed: [580.200.01]
        cves:
          CVE-2026-90001: 7.8
      - component: vgpu_guest
        branches: [580]
        unread: "the fixed version 508.200.01 is not in R580"
        cves:
          CVE-2026-90002: 5.5
