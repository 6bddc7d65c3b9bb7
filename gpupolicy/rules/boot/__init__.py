"""The boot.* rules."""
