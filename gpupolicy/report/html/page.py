"""What all pages share: escaping, the style sheets, and a security policy that forbids requests."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from gpupolicy.model.units import count_of, show_watts
from gpupolicy.report.html import name_lists
from gpupolicy.report.screen import escape_controls, fold_names

_TEMPLATES = Path(__file__).with_name("templates")
_COMPACT_JSON = json.JSONEncoder(separators=(",", ":"))
_STYLES = (
    "styles/colours.css",
    "styles/page.css",
    "styles/tables.css",
    "styles/charts.css",
    "styles/print.css",
)
_SCRIPTS = ("scripts/elements.js", "scripts/tables.js", "scripts/print.js")
# For a page with a search box and hosts that its address can open. They go before the page's own scripts.
SEARCH_STYLES = ("styles/search.css",)
SEARCH_SCRIPTS = (
    "scripts/hostlist.js",
    "scripts/query.js",
    "scripts/search_box.js",
    "scripts/address.js",
    "scripts/navigation.js",
)
# Each status has a sign of its own, so that colour is never the only difference.
SIGNS = {
    "fail": "\u2715",
    "unknown": "?",
    "warn": "!",
    "waived": "W",
    "pass": "\u2713",
    "skipped": "\u2013",
}


def render(template: str, scripts: tuple[str, ...], styles: tuple[str, ...], **values: object) -> Iterator[str]:
    """Return the pieces of a page. Its own scripts and style sheets follow those that every page has."""
    style = "".join(_read(name) for name in (*_STYLES, *styles))
    script = "".join(_read(name) for name in (*_SCRIPTS, *scripts))
    hashes = f"style-src {_csp_hash(style)}; script-src {_csp_hash(script)}"
    page = _environment().get_template(template)
    return page.generate(
        style=Markup(style),
        script=Markup(script),
        csp=f"default-src 'none'; img-src data:; {hashes}",
        **values,
    )


def script_json(value: object) -> str:
    """Return a value as JSON that is safe inside a script element, as the filter `tojson` does."""
    return str(jinja2.utils.htmlsafe_json_dumps(value, _COMPACT_JSON.encode))


@cache
def _environment() -> jinja2.Environment:
    """Return the one Jinja environment, so that each template is compiled only once."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_output,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["fold"] = fold_names
    environment.filters["unbroken"] = name_lists.unbroken
    environment.filters["first_names"] = name_lists.first_names
    environment.filters["prose"] = _prose
    environment.filters["count_of"] = count_of
    environment.filters["watts"] = show_watts
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["SIGNS"] = SIGNS
    return environment


def _read(name: str) -> str:
    return (_TEMPLATES / name).read_text("utf-8")


def _escape_output(value: object) -> object:
    """Escape the control characters of any text that a template writes. Jinja escapes the HTML."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return escape_controls(value)
    return value


def _prose(text: str) -> Markup:
    """Return text as HTML in which each command between backticks is code."""
    parts = escape_controls(text).split("`")  # prose and commands take turns
    for index in range(1, len(parts), 2):
        parts[index] = Markup("<code>{}</code>").format(parts[index])
    return Markup().join(parts)


def _csp_hash(text: str) -> str:
    """Return the entry of a content security policy that allows this inline style or script."""
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
