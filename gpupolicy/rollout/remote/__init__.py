"""What a rollout runs on a node besides the roles. It is sent as the probe is, and runs on Python 3.6.

The roles' own Python travels with it, under its name in a checkout, and so do a few modules of the probe. Each request
has the roles' table of vendors, as `vendors`.
"""
