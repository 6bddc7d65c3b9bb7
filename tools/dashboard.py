"""Writes monitoring/dashboard.json, the Grafana dashboard.

The queries read only raw metrics, so the dashboard works without the alert rules. A count is a sum of ones and zeros.
So it is 0 if there are metrics, and it has no value if there are none.
"""

from __future__ import annotations

import json
import string
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PATH = Path(__file__).parents[1] / "monitoring/dashboard.json"
DATA_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
GRID_WIDTH = 24

# A host's states and their colours, best first. A state's code is its position.
STATES = {"Compliant": "green", "Incomplete": "yellow", "Stale": "orange", "Non-compliant": "red"}
CODE = {state: code for code, state in enumerate(STATES)}

# One series for each report of a selected host. An unreachable host has no policy, and no policy filter hides it.
REPORTS = 'gpupolicy_host_compliant{host=~"$host", policy=~"$policy|"}'
SAME_REPORT = "on (job, instance, host)"
AGE = (
    "time() - (gpupolicy_host_collected_timestamp_seconds"
    " or 0 * gpupolicy_host_assessed + ignoring (host) group_left () gpupolicy_audit_timestamp_seconds)"
)
MAX_AGE = "3 * gpupolicy_node_check_interval_seconds + 300 or 0 * gpupolicy_host_assessed + $stale_hours * 3600"
# The code of each host's worst state in any of its reports.
STATE = f"""max by (host) (
  (0 * {REPORTS} + {CODE["Non-compliant"]} and {SAME_REPORT} gpupolicy_host_rules{{status="fail"}} > 0)
  or (0 * {REPORTS} + {CODE["Stale"]} unless {SAME_REPORT} {AGE} <= ({MAX_AGE}))
  or {CODE["Incomplete"]} * ({REPORTS} == bool 0)
)"""
# The targets that should have metrics, and those of them that have none.
TARGETS = '(up{job="gpupolicy"} or up and on (job, instance) last_over_time(gpupolicy_audit_timestamp_seconds[1d]))'
SILENT_TARGETS = f"{TARGETS} unless on (job, instance) gpupolicy_audit_timestamp_seconds"


def _selected(series: str) -> str:
    """Return a query for those of the series that the host and policy filters select."""
    return f"({series}) and {SAME_REPORT} {REPORTS}"


def _per_host(series: str) -> str:
    """Return a query for the highest value of each selected host."""
    return f"max by (host) ({_selected(series)})"


def _hosts_in(state: str) -> str:
    return f"sum({STATE} == bool {CODE[state]})"


def _rule_count(status: str) -> str:
    """Return a query for how many rules have this status on each selected host, and on the pseudo host (fleet)."""
    racks = f'max by (host) (gpupolicy_host_rules{{host="(fleet)", status="{status}"}})'
    hosts = _per_host(f'gpupolicy_host_rules{{status="{status}"}}')
    return f"{hosts} or {racks}"


FAULTY = _per_host('gpupolicy_host_hardware{state="faulty"} or 0 * gpupolicy_host_hardware{state!="not_checked"}')
HELD_BACK = _per_host("gpupolicy_node_held_back")
LIMIT_REACHED = _per_host("gpupolicy_node_hold_limit_reached")


def _panel(kind: str, title: str, description: str, size: tuple[int, int], queries: list[Json]) -> Json:
    """Return what all panels have. `size` is the width and the height."""
    targets = []
    for letter, query in zip(string.ascii_uppercase, queries, strict=False):
        targets.append({"refId": letter, "datasource": DATA_SOURCE, "editorMode": "code", **query})
    return {
        "type": kind,
        "title": title,
        "description": description,
        "gridPos": {"w": size[0], "h": size[1]},
        "datasource": DATA_SOURCE,
        "targets": targets,
    }


def _instant(expression: str, result_format: str) -> Json:
    return {"expr": expression, "instant": True, "range": False, "format": result_format}


def _override(field: str, properties: Json) -> Json:
    return {
        "matcher": {"id": "byName", "options": field},
        "properties": [{"id": name, "value": value} for name, value in properties.items()],
    }


def _words(colours: dict[str, str]) -> Json:
    """Return the properties of a column that shows the codes 0, 1, ... as these coloured words."""
    options = {}
    for code, (word, colour) in enumerate(colours.items()):
        options[str(code)] = {"text": word, "color": colour, "index": code}
    return {"mappings": [{"type": "value", "options": options}], "custom.cellOptions": {"type": "color-text"}}


def _plain_until(value: int, colour: str) -> Json:
    """Return thresholds that colour a number from this value on. A missing number gets no colour."""
    return {"mode": "absolute", "steps": [{"color": "text", "value": None}, {"color": colour, "value": value}]}


def _tile(title: str, description: str, expression: str, colour: str) -> Json:
    """Return a panel with one count. Its query is instant, so it cannot show an earlier value as the present one."""
    return _panel("stat", title, description, (3, 4), [_instant(expression, "time_series")]) | {
        "fieldConfig": {
            "defaults": {
                "decimals": 0,
                "noValue": "No data",
                "color": {"mode": "thresholds"},
                "thresholds": _plain_until(1, colour),
            },
            "overrides": [],
        },
        "options": {
            "reduceOptions": {"calcs": ["last"], "fields": "", "values": False},
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "textMode": "value",
            "wideLayout": True,
            "showPercentChange": False,
            "percentChangeColorMode": "standard",
        },
    }


def _table(
    title: str, description: str, size: tuple[int, int], labels: list[str], columns: dict[str, str], looks: Json
) -> Json:
    """Return a table with a column for each label, and then one for each query. `looks` has columns' properties."""
    panel = _panel("table", title, description, size, [_instant(query, "table") for query in columns.values()])
    names = {label: label.capitalize() for label in labels}
    for target, heading in zip(panel["targets"], columns, strict=True):
        if len(columns) == 1:
            names["Value"] = heading
        else:
            names[f"Value #{target['refId']}"] = heading
    organize = {
        "excludeByName": {"Time": True},
        "indexByName": {field: index for index, field in enumerate(names)},
        "renameByName": names,
    }
    style = {"align": "auto", "filterable": True, "inspect": False}
    return panel | {
        "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": organize}],
        "fieldConfig": {
            "defaults": {"color": {"mode": "fixed", "fixedColor": "text"}, "custom": style},
            "overrides": [_override(heading, properties) for heading, properties in looks.items()],
        },
        "options": {"frameIndex": 0, "showHeader": True, "cellHeight": "sm"},
    }


def _sorted_by(table: Json, heading: str, descending: bool) -> Json:
    table["options"]["sortBy"] = [{"displayName": heading, "desc": descending}]
    return table


def _graph(title: str, description: str, unit: str, lines: dict[str, str], colours: dict[str, str]) -> Json:
    """Return a graph with a line for each query. A time without metrics is a gap."""
    queries = [{"expr": query, "legendFormat": name, "range": True, "instant": False} for name, query in lines.items()]
    overrides = [_override(name, {"color": {"mode": "fixed", "fixedColor": colours[name]}}) for name in lines]
    style = {"lineInterpolation": "stepAfter", "lineWidth": 2, "showPoints": "never", "spanNulls": False}
    return _panel("timeseries", title, description, (12, 8), queries) | {
        "fieldConfig": {"defaults": {"unit": unit, "min": 0, "custom": style}, "overrides": overrides},
        "options": {
            "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
            "tooltip": {"mode": "multi", "sort": "none"},
        },
    }


def _tiles() -> list[Json]:
    states = {
        "Compliant": "Hosts of which every report is fresh and passes.",
        "Non-compliant": "Hosts on which a rule fails.",
        "Incomplete": "Hosts on which nothing fails, but something could not be checked.",
        "Stale": "Hosts with no known failure, whose audit or evidence is too old.",
    }
    return [
        *(_tile(state, description, _hosts_in(state), STATES[state]) for state, description in states.items()),
        _tile(
            "Not reporting",
            "Agents without an audit, and targets whose metrics vanished in the last day. The filters do not apply.",
            f"sum(group by (job, instance) ({SILENT_TARGETS}) or 0 * group by (job, instance) {TARGETS})",
            "orange",
        ),
        _tile("Faulty hardware", "Hosts with a hardware fault, even if it is waived.", f"sum({FAULTY})", "red"),
        _tile("Held back", "New and failed nodes that a node check keeps jobs off.", f"sum({HELD_BACK})", "orange"),
        _tile("Limit reached", "Failing nodes that the hold limit keeps in service.", f"sum({LIMIT_REACHED})", "red"),
    ]


def _attention_table() -> Json:
    held_back = 'gpupolicy_node_held_back{why="new"} or 2 * gpupolicy_node_held_back{why="failed"}'
    columns = {
        "State": STATE,
        "Failed rules": _rule_count("fail"),
        "Unknown rules": _rule_count("unknown"),
        "Hardware": FAULTY,
        "Held back": _per_host(held_back),
        "Hold limit": LIMIT_REACHED,
        "Scheduler": _per_host("1 - gpupolicy_node_scheduler_ok"),
        "Age": _per_host(AGE),
    }
    looks = {
        "State": _words(STATES),
        "Hardware": _words({"-": "text", "Faulty": "red"}),
        "Held back": _words({"-": "text", "New": "yellow", "Failed": "red"}),
        "Hold limit": _words({"-": "text", "Reached": "red"}),
        "Scheduler": _words({"-": "text", "Not updated": "red"}),
        "Age": {"unit": "s", "decimals": 0},
    }
    description = "The host (fleet) has the rules about racks, and the filters do not apply to it."
    table = _table("Nodes that need attention", description, (24, 9), ["host"], columns, looks)

    filters = []
    for heading in columns:
        if heading != "Age":
            filters.append({"fieldName": heading, "config": {"id": "greater", "options": {"value": 0}}})
    keep_problems = {"type": "include", "match": "any", "filters": filters}
    table["transformations"].append({"id": "filterByValue", "options": keep_problems})
    return _sorted_by(table, "State", descending=True)


def _rule_tables() -> list[Json]:
    failures = _selected('gpupolicy_rule_status{status="fail"}')
    rack_failures = 'gpupolicy_rule_status{host="(fleet)", status="fail"}'
    by_count = _table(
        "Failing rules",
        "On how many hosts each rule fails.",
        (12, 9),
        ["rule"],
        {"Hosts": f"count by (rule) (group by (rule, host) ({failures}))"},
        {"Hosts": {"min": 0, "color": {"mode": "fixed", "fixedColor": "red"}, "custom.cellOptions": {"type": "gauge"}}},
    )
    by_host = _table(
        "Failures by host",
        "Each rule that fails on each host, with the rule's severity.",
        (12, 9),
        ["host", "rule", "severity"],
        {"Status": f"group by (host, rule, severity) ({failures} or {rack_failures})"},
        {"Status": _words({"-": "text", "Fail": "red"})},
    )
    return [_sorted_by(by_count, "Hosts", descending=True), _sorted_by(by_host, "Host", descending=False)]


def _graphs() -> list[Json]:
    durations = _per_host("gpupolicy_node_check_duration_seconds")
    return [
        _graph("Trend", "How many hosts were in each state.", "none", {s: _hosts_in(s) for s in STATES}, STATES),
        _graph(
            "Check duration",
            "How long the node checks of Kubernetes and Slurm took.",
            "s",
            {"Slowest": f"max({durations})", "Median": f"quantile(0.5, {durations})"},
            {"Slowest": "purple", "Median": "blue"},
        ),
    ]


def _upkeep_tables() -> list[Json]:
    expiry = "min by (rule, hosts, subject, owner) (gpupolicy_waiver_expiry_timestamp_seconds)"
    waivers = _table(
        "Waivers",
        "Waivers that have findings. A negative number means that the waiver has expired. The filters do not apply.",
        (12, 8),
        ["rule", "hosts", "subject", "owner"],
        {"Days left": f"floor(({expiry} - time()) / 86400)"},
        {},
    )
    silent = _table(
        "Targets that are not reporting",
        "The hosts of these targets are missing from the other panels. The filters do not apply.",
        (12, 8),
        ["job", "instance", "node"],
        {"Scrape": f"max by (job, instance, node) ({SILENT_TARGETS})"},
        {"Scrape": _words({"Down": "red", "Up, but no audit": "orange"})},
    )
    return [_sorted_by(waivers, "Days left", descending=False), silent]


def _laid_out(panels: list[Json]) -> list[Json]:
    """Give each panel its id and its place, in rows from the top left."""
    x = y = 0
    for number, panel in enumerate(panels, start=1):
        panel["id"] = number
        panel["gridPos"] |= {"x": x, "y": y}
        x += panel["gridPos"]["w"]
        if x == GRID_WIDTH:
            x = 0
            y += panel["gridPos"]["h"]
    return panels


def _label_filter(label: str) -> Json:
    return {
        "type": "query",
        "name": label,
        "label": label.capitalize(),
        "datasource": DATA_SOURCE,
        "query": f"label_values(gpupolicy_host_compliant, {label})",
        "refresh": 2,  # when the time range changes
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def _variables() -> list[Json]:
    return [
        {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus", "refresh": 1},
        _label_filter("policy"),
        _label_filter("host"),
        {
            "type": "textbox",
            "name": "stale_hours",
            "label": "Stale after (hours)",
            "description": "For audits that do not report their interval.",
            "query": "3",
            "current": {"text": "3", "value": "3"},
        },
    ]


def text() -> str:
    """Return the dashboard as JSON."""
    dashboard = {
        "uid": "gpupolicy",
        "title": "gpupolicy",
        "description": "Which accelerator nodes meet their policy, and which are held back.",
        "tags": ["gpupolicy"],
        "schemaVersion": 39,
        "editable": True,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": "now-24h", "to": "now"},
        "annotations": {"list": []},
        "templating": {"list": _variables()},
        "panels": _laid_out([*_tiles(), _attention_table(), *_rule_tables(), *_graphs(), *_upkeep_tables()]),
    }
    return json.dumps(dashboard, indent=2) + "\n"
