"""The ways to run the probe: on this machine, over ssh, Ansible or Slurm, or on an image."""
