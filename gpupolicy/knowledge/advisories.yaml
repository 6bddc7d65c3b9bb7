# The security bulletins that the importer could not make. It writes NVIDIA's others to advisories_nvidia.yaml.
# `as_of` is the day up to which the two files together have every bulletin. docs/tables.md explains the fields.
# NVIDIA's index was read up to 2026-11-24, but 5861's revision of 2026-10-13 was not.
as_of: 2026-09-30
sources:
  - NVIDIA/product-security. A language model copied 5861 and 5910 from their Markdown files
  - https://www.amd.com/en/resources/product-security, from the copies in SemiAnalysisAI/ClusterMAX

nvidia_driver:
  disputed: {610: researchers report that CVE-2026-47501 still works on 610.57.04}

bulletins:
  - id: NVIDIA 5861
    published: 2026-09-30
    revision: 1.0.0
    newest_branch: 615
    rows:
      - component: driver
        fixed: [580.178.04, 595.91.07, 610.57.04, 615.71.09]
        cves:
          {CVE-2026-47489: 7.8, CVE-2026-47491: 7.8, CVE-2026-47492: 5.5, CVE-2026-47494: 7.8, CVE-2026-47500: 7.8,
           CVE-2026-47501: 7.8, CVE-2026-47502: 7.8, CVE-2026-47504: 7.8, CVE-2026-47507: 7.8, CVE-2026-47508: 7.8,
           CVE-2026-47509: 6.7, CVE-2026-47510: 7.8, CVE-2026-47511: 7.8, CVE-2026-47512: 7.8, CVE-2026-47513: 7.8,
           CVE-2026-47514: 7.8, CVE-2026-47515: 6.7, CVE-2026-47516: 7.8, CVE-2026-47517: 5.5, CVE-2026-47518: 6.0,
           CVE-2026-47522: 6.7, CVE-2026-47523: 7.8, CVE-2026-47524: 6.7, CVE-2026-47525: 6.7, CVE-2026-47526: 4.4,
           CVE-2026-47527: 6.7, CVE-2026-47528: 7.8, CVE-2026-47529: 6.7, CVE-2026-47530: 7.8, CVE-2026-47531: 4.4,
           CVE-2026-47532: 6.7, CVE-2026-47533: 6.7, CVE-2026-47534: 5.5, CVE-2026-47537: 6.7, CVE-2026-47538: 6.7,
           CVE-2026-47540: 7.8, CVE-2026-47542: 6.7, CVE-2026-47543: 6.7, CVE-2026-47545: 7.8, CVE-2026-47546: 6.7,
           CVE-2026-47547: 6.7, CVE-2026-47548: 7.8, CVE-2026-47551: 7.8, CVE-2026-47552: 7.8, CVE-2026-47553: 7.8,
           CVE-2026-47554: 7.1, CVE-2026-47555: 5.5, CVE-2026-47556: 7.8, CVE-2026-47557: 5.5, CVE-2026-47558: 7.8,
           CVE-2026-47559: 7.8, CVE-2026-47560: 7.8, CVE-2026-47561: 7.8, CVE-2026-47562: 4.4, CVE-2026-47563: 7.8,
           CVE-2026-47565: 6.4, CVE-2026-47566: 5.5, CVE-2026-47567: 5.5, CVE-2026-47568: 5.5, CVE-2026-47569: 7.8,
           CVE-2026-47572: 7.8, CVE-2026-47587: 7.8, CVE-2026-47588: 7.8, CVE-2026-47589: 7.8, CVE-2026-47590: 7.8,
           CVE-2026-47591: 7.8, CVE-2026-47592: 7.8, CVE-2026-47594: 7.8, CVE-2026-47595: 7.8, CVE-2026-47596: 7.0,
           CVE-2026-47597: 7.8, CVE-2026-47598: 7.0, CVE-2026-47599: 7.8, CVE-2026-47600: 7.8, CVE-2026-47601: 7.8,
           CVE-2026-47602: 7.1, CVE-2026-47603: 5.5, CVE-2026-47604: 5.5}
      - component: driver
        fixed: [595.91.07, 610.57.04, 615.71.09]
        cves: {CVE-2026-47549: 5.5, CVE-2026-47586: 6.4}
      - component: vgpu_guest
        fixed: [580.178.04, 595.91.07]
        cves:
          {CVE-2026-47489: 7.8, CVE-2026-47491: 7.8, CVE-2026-47492: 5.5, CVE-2026-47500: 7.8, CVE-2026-47501: 7.8,
           CVE-2026-47509: 6.7, CVE-2026-47510: 7.8, CVE-2026-47511: 7.8, CVE-2026-47514: 7.8, CVE-2026-47515: 6.7,
           CVE-2026-47516: 7.8, CVE-2026-47517: 5.5, CVE-2026-47519: 7.8, CVE-2026-47520: 7.8, CVE-2026-47549: 5.5,
           CVE-2026-47551: 7.8, CVE-2026-47552: 7.8, CVE-2026-47553: 7.8, CVE-2026-47555: 5.5, CVE-2026-47556: 7.8,
           CVE-2026-47557: 5.5, CVE-2026-47558: 7.8, CVE-2026-47559: 7.8, CVE-2026-47560: 7.8, CVE-2026-47561: 7.8,
           CVE-2026-47562: 4.4, CVE-2026-47563: 7.8, CVE-2026-47565: 6.4, CVE-2026-47566: 5.5, CVE-2026-47567: 5.5,
           CVE-2026-47568: 5.5, CVE-2026-47569: 7.8, CVE-2026-47588: 7.8, CVE-2026-47592: 7.8, CVE-2026-47594: 7.8,
           CVE-2026-47595: 7.8, CVE-2026-47596: 7.0, CVE-2026-47597: 7.8, CVE-2026-47598: 7.0, CVE-2026-47600: 7.8,
           CVE-2026-47603: 5.5, CVE-2026-47604: 5.5}
      - component: vgpu_manager
        fixed: [580.178.05, 595.91.04]
        cves:
          {CVE-2026-47489: 7.8, CVE-2026-47492: 5.5, CVE-2026-47493: 7.8, CVE-2026-47495: 7.8, CVE-2026-47496: 7.3,
           CVE-2026-47497: 7.8, CVE-2026-47498: 7.8, CVE-2026-47499: 7.8, CVE-2026-47500: 7.8, CVE-2026-47501: 7.8,
           CVE-2026-47503: 7.8, CVE-2026-47507: 7.8, CVE-2026-47508: 7.8, CVE-2026-47517: 5.5, CVE-2026-47519: 7.8,
           CVE-2026-47520: 7.8, CVE-2026-47521: 7.8, CVE-2026-47523: 7.8, CVE-2026-47528: 7.8, CVE-2026-47534: 5.5,
           CVE-2026-47535: 7.8, CVE-2026-47536: 7.8, CVE-2026-47539: 6.7, CVE-2026-47540: 7.8, CVE-2026-47541: 7.8,
           CVE-2026-47544: 7.8, CVE-2026-47545: 7.8, CVE-2026-47548: 7.8, CVE-2026-47549: 5.5, CVE-2026-47551: 7.8,
           CVE-2026-47552: 7.8, CVE-2026-47555: 5.5, CVE-2026-47557: 5.5, CVE-2026-47561: 7.8, CVE-2026-47562: 4.4,
           CVE-2026-47563: 7.8, CVE-2026-47566: 5.5, CVE-2026-47567: 5.5, CVE-2026-47568: 5.5, CVE-2026-47569: 7.8,
           CVE-2026-47574: 7.8, CVE-2026-47591: 7.8, CVE-2026-47592: 7.8, CVE-2026-47594: 7.8, CVE-2026-47598: 7.0,
           CVE-2026-47602: 7.1, CVE-2026-47603: 5.5, CVE-2026-47604: 5.5}
      - component: driver
        branches: [580]
        unread: R580 is listed for other products, but has no data-centre row
        omitted: yes
        cves: {CVE-2026-47549: 5.5, CVE-2026-47586: 6.4}
    other_cves:
      [CVE-2026-47505, CVE-2026-47506, CVE-2026-47550, CVE-2026-47570, CVE-2026-47571, CVE-2026-47573, CVE-2026-47575,
       CVE-2026-47576, CVE-2026-47577, CVE-2026-47578, CVE-2026-47579, CVE-2026-47580, CVE-2026-47581, CVE-2026-47582,
       CVE-2026-47583, CVE-2026-47584, CVE-2026-47585, CVE-2026-47593]

  # It also calls 13.4.1 affected. The column of updates is followed here.
  - id: NVIDIA 5910
    published: 2026-11-03
    revision: 1.0.0
    rows:
      - {component: cuda, fixed: [13.4.1], part: nvJPEG, cves: {CVE-2026-65160: 5.5}}

  # Its revision is lower than any real one, so that an import replaces it.
  - id: NVIDIA 5950
    published: 2026-12-07
    revision: 0
    newest_branch: 620
    rows:
      - component: driver
        unread: the bulletin is of 2026-12-07 and rated high, and its fixed versions could not be read
        cves: {CVE-2026-65152: unknown}
      - component: vgpu_guest
        unread: >-
          the bulletin is of 2026-12-07 and rated high. It lists guests up to 580.196.07, 595.112.07 and 620.70.06
          as affected, and its fixed versions could not be read
        cves: {CVE-2026-65152: unknown}
      - component: vgpu_manager
        unread: the bulletin is of 2026-12-07 and rated high, and its fixed versions could not be read
        cves: {CVE-2026-65152: unknown}

  # Only the month of these two is known, so they have its first day.
  - id: AMD-SB-6024
    published: 2026-02-01
    rows:
      - {component: rocm, fixed: [6.2.4], models: [MI300A, MI300X, MI308X, MI325X], cves: {CVE-2024-36319: 8.8}}
      - component: rocm
        fixed: [6.2]
        models: [MI210, MI250, MI300A, MI300X]
        cves: {CVE-2023-31323: 7.9, CVE-2023-20548: 7.0}
      - {component: rocm, fixed: [6.4], models: [MI210, MI250, MI300A, MI300X], cves: {CVE-2023-31324: 7.0}}
      - {component: rocm, fixed: [6.4.2], models: [MI210, MI250], cves: {CVE-2023-31313: 7.2}}
  - id: AMD-SB-6027
    published: 2026-05-01
    rows:
      - {component: rocm, fixed: [6.3], models: [MI300A, MI300X, MI308X, MI325X], cves: {CVE-2024-36323: 8.8}}
      - {component: rocm, fixed: [6.4], models: [MI210, MI250], cves: {CVE-2023-31316: 7.1}}
      - {component: rocm, fixed: [7.0], models: [MI210, MI250], cves: {CVE-2023-31317: 8.8, CVE-2022-23817: 7.3}}

  - id: AMD-SB-6034
    published: 2026-09-08
    rows:
      - {component: amdgpu, fixed: [31.40], models: [Instinct], cves: {CVE-2026-43603: unknown}}
  - id: AMD-SB-6033
    published: 2026-09-30
    rows:
      - {component: rocm, fixed: [7.14], models: [Instinct], cves: {CVE-2026-43598: unknown}}
