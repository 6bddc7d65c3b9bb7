"""Reads power logs in CSV, as nvidia-smi, dashboards and spreadsheets write them.

`logs.read` is the entry. For each file, `lines` opens it, `table` finds its header and first rows,
`detect` works out from those how the rows are laid out, and `reader` feeds every row to a meter.
A log that could be read in two ways is refused, with the option that would settle the doubt.
"""
