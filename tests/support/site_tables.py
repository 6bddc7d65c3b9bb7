"""A site's additions to the knowledge tables."""

import gpupolicy

# A bulletin that the simulated NVIDIA node's driver does not have the fix for.
NEWER = """
as_of: 2026-12-20
nvidia_driver:
  first_later_branch: 625
  bulletins: [{id: NVIDIA 9001, cves: CVE-2027-0001, fixed: [580.200.01, 620.80.01]}]
"""
# With the shipped table, the simulated NVIDIA node has two warnings: for a bulletin whose fixes are not known, and for
# optional parts of its CUDA. These made-up revisions withdraw those bulletins.
SETTLED = """
as_of: 2026-09-30
bulletins:
  - {id: NVIDIA 5755, published: 2026-01-20, revision: 99, rows: []}
  - {id: NVIDIA 5910, published: 2026-11-03, revision: 99, rows: []}
  - {id: NVIDIA 5950, published: 2026-12-07, revision: 99, rows: []}
"""


def site(folder, **files):
    """Write each table into the folder, and return a context in which the tables are in use."""
    for name, text in files.items():
        (folder / f"{name}.yaml").write_text(text)
    return gpupolicy.site_tables(folder)
