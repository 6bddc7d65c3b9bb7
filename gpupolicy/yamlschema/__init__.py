"""Reads YAML against a declared shape, and reports each mistake with its line.

It knows nothing about policies. `document` parses the text, `shapes` has the kinds of list and mapping, `scalars` has
the general kinds of single value, and `checked_file` puts them together for one file.
"""
