"""The fabric.* rules: NVSwitch, NVLink and xGMI."""
