"""One host's way through a rollout: admit, draining, emptying, changing, rebooting, starting, leaving.

Each step takes all hosts that are at it as far as they can go without waiting, and is written to the journal before it
is taken.
"""
