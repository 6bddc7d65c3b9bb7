"""The runtime.* rules: whether user-space software fits the driver."""
