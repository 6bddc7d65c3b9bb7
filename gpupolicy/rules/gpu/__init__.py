"""The gpu.* and firmware.* rules."""
