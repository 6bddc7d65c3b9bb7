"""Reads a node and returns the evidence, without its secrets. Rules are applied elsewhere.

The probe needs only the standard library of Python 3.6, and travels to a node as one script.
Start reading at main.py. node.py records each read, and vendors/ has what is special to a vendor.
"""
