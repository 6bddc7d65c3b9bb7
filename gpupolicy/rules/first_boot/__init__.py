"""Predicts from an image's files what the rules would find after its first boot.

A prediction passes or fails only where the files decide. Where hardware or a script decides, it is skipped, and says
which setting it leaves to the running node.
"""
