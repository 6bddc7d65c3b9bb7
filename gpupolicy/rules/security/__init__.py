"""The security.* rules."""
