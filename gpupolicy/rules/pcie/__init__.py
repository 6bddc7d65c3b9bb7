"""The pcie.* and topology.* rules: the paths between accelerators, NICs and CPUs."""
