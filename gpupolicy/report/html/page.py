"""What the pages share: escaping, the style sheet, and a content security policy that forbids any request."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path

import jinja2
from markupsafe import Markup

from gpupolicy.model.units import count_of, show_watts
from gpupolicy.report.screen import escape_controls, fold_names

_FOLDER = Path(__file__).with_name("templates")
# Each status has a sign of its own, so that none is told by colour alone.
SIGNS = {"fail": "\u2715", "unknown": "?", "warn": "!", "waived": "W", "pass": "\u2713", "skipped": "\u2013"}


def _shown(value: object) -> object:
    return escape_controls(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """What stands between backticks is a command."""
    parts = escape_controls(text).split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def render(template: str, scripts: tuple[str, ...], **values: object) -> Iterator[str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"fold": fold_names, "prose": _prose, "count_of": count_of, "watts": show_watts}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["SIGNS"] = SIGNS
    style, script = (
        (_FOLDER / "style.css").read_text("utf-8"),
        "".join((_FOLDER / s).read_text("utf-8") for s in scripts),
    )
    policy = f"default-src 'none'; img-src data:; style-src {_source(style)}; script-src {_source(script)}"
    return environment.get_template(template).generate(style=Markup(style), script=Markup(script), csp=policy, **values)
