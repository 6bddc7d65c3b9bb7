"""The energy report: from power readings to joules, caps and budgets.

The modules in `sources` read nodes, logs and Prometheus. Each gives an `Observation`, in which every
device has a `Meter` that was fed its readings. `totals` turns an observation into the report, and
`pipeline` joins these steps. Only `sources` and `pipeline` read a file or contact a host.

A moment is a number of seconds since 1970.
"""
