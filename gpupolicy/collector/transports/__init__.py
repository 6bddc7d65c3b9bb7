"""The ways to run the probe: on this machine, over ssh, Ansible, Slurm or Kubernetes, or on an image."""
