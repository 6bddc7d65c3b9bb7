"""Reads power history from Prometheus.

`history.read` is the entry. `api` talks to the server, `queries` builds the PromQL, `exporters` knows
the vendors' metrics and labels, `devices` tells which series are of one device, and `series` joins those.
"""
