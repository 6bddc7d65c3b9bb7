"""What a rollout runs on a node besides the roles. It is sent as the probe is, and runs on Python 3.6.

The roles' own programs travel with it, as the modules host_state, plan_packages and power_cap. Each request has the
roles' table of vendors, as `vendors`.
"""
