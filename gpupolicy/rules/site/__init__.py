"""The site.<id> rules, which a policy defines under `checks`."""
