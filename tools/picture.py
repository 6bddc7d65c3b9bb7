"""Rewrites the README's picture: the top of the demo's report, beside one host's topology."""

from __future__ import annotations

import base64
from pathlib import Path

from gpupolicy import demo, render
from tools.browser import chromium

with chromium() as browser:
    page = browser.new_page(viewport={"width": 1000, "height": 1010})
    page.set_content(render(demo.run(), "html"))
    page.evaluate("document.querySelectorAll('.finding').forEach(one => { one.open = false; })")
    top = page.screenshot()
    page.locator(".heat").get_by_role("button", name="gpu05").click()
    page.get_by_role("heading", name="Topology").evaluate("heading => heading.scrollIntoView()")
    images = "".join(
        f'<img src="data:image/png;base64,{base64.b64encode(one).decode()}">' for one in (top, page.screenshot())
    )
    both = browser.new_page(viewport={"width": 2000, "height": 1010})
    both.set_content(f'<body style="margin: 0; display: flex">{images}')
    both.screenshot(path=Path(__file__).parent.parent / "docs/report.png")
