"""The boot.* rules: whether the node will still be right after its next reboot."""
