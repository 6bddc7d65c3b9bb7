"""The node check on Slurm: the `HealthCheckProgram`, and the check at boot. Start at `check.py`."""
