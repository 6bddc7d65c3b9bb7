"""Facts about the next boot."""
