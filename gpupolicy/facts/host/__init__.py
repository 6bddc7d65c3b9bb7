"""Facts about the host around the accelerators."""
