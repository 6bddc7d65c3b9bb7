"""A reader for each kind of file system. `base.py` says what they have in common."""
