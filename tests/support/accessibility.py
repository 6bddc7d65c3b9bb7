"""Runs axe-core on a page in Chromium."""

from functools import cache

from tests.support.helpers import ROOT, lacking

AXE = ROOT / ".tools/axe/node_modules/axe-core/axe.min.js"
# Only colours differ in the dark, so the other rules run once.
OPTIONS = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}


@cache
def _axe_source():
    if not AXE.exists():
        lacking("axe-core; `make .tools/axe/installed` installs it")
    return AXE.read_text()


def violations(page):
    """Return a line for each element of a Playwright page that breaks one of axe's rules, in the light or the dark."""
    page.evaluate(_axe_source())
    lines = []
    for scheme, options in OPTIONS.items():
        page.emulate_media(color_scheme=scheme)
        script = "options => axe.run({...options, resultTypes: ['violations']}).then(result => result.violations)"
        for violation in page.evaluate(script, options):
            for node in violation["nodes"]:
                lines.append(f"{scheme}: {violation['id']}: {node['html'][:120]}")
    return lines
