"""A browser's tab that works the same in Chromium and in Firefox, and measurements of what it shows and prints."""

import base64
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path
from typing import NamedTuple

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.helpers import require

HEIGHT = 800
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()
MARGIN_PT = 14 / 25.4 * 72


class Printout(NamedTuple):
    text: str
    smallest_font_pt: float
    beyond_the_margin: list[str]


class Tab:
    """Each method does what a reader would, or says what the reader sees."""

    def __init__(self, driver, folder):
        self.driver = driver
        self._folder = folder
        self._paths = {}
        self._width = None

    def open(self, html, address="", width=1280):
        """Load a page from a file, after an empty page. `address` starts with "#"."""
        if html not in self._paths:
            self._paths[html] = self._folder / f"{len(self._paths)}.html"
            self._paths[html].write_text(html)
        self.driver.get("about:blank")
        self.resize(width)
        self.driver.get(self._paths[html].as_uri() + address)

    def resize(self, width):
        # A window cannot be as narrow as a phone, but its viewport can.
        if width != self._width:
            size = {"width": width, "height": HEIGHT}
            self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)
            self._width = width
            self.wait_for_paint()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait_for_paint(self):
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def wait_until(self, condition):
        WebDriverWait(self.driver, 20, poll_frequency=0.02).until(lambda _: condition())

    def click(self, selector):
        element = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def type_search(self, text, enter=False):
        """Type into the search box, key by key."""
        self.driver.find_element(By.NAME, "text").send_keys(text, Keys.ENTER if enter else "")

    def set_field(self, name, value):
        """Replace a filter's value at once, as pasting does."""
        script = """const field = document.querySelector(`[name=${arguments[0]}]`);
            field.value = arguments[1];
            field.dispatchEvent(new Event("input", {bubbles: true}));"""
        self.run(script, name, value)

    def texts(self, selector):
        """Return the text of each element that is displayed."""
        script = """const all = [...document.querySelectorAll(arguments[0])];
            return all.filter(one => one.checkVisibility()).map(one => one.textContent);"""
        return self.run(script, selector)

    def is_in_view(self, selector):
        """Say whether all of the first such element is on the screen, with nothing in front of its middle."""
        script = """const element = document.querySelector(arguments[0]);
            const box = element.getBoundingClientRect();
            const front = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            const isOnScreen = box.left >= 0 && box.top >= -1 && box.right <= innerWidth && box.bottom <= innerHeight;
            return isOnScreen && element.contains(front);"""
        return self.run(script, selector)

    @property
    def address(self):
        return self.run("return location.hash")

    def layout_faults(self):
        """Unfold everything, and return what is off the screen, squeezed or broken in the middle."""
        self.run("for (const one of document.querySelectorAll('details')) one.open = true")
        self.wait_for_paint()
        self.wait_for_paint()
        return self.run(LAYOUT_FAULTS)

    def printout(self):
        """Print on A4, and return what the PDF has."""
        options = PrintOptions()
        options.set_page_size(PrintOptions.A4)
        options.background = True
        pdf = self._folder / "printout.pdf"
        pdf.write_bytes(base64.b64decode(self.driver.print_page(options)))
        # The sizes are whole numbers, so the zoom gives them more digits.
        zoom = 3
        command = [require("pdftohtml"), "-xml", "-i", "-stdout", "-zoom", str(zoom), pdf]
        document = ElementTree.fromstring(subprocess.run(command, capture_output=True, check=True).stdout)
        texts = []
        beyond = []
        for page in document.iter("page"):
            for line in page.iter("text"):
                texts.append("".join(line.itertext()))
                right = int(line.get("left")) + int(line.get("width"))
                if (int(page.get("width")) - right) / zoom < MARGIN_PT - 3:
                    beyond.append(texts[-1])
        smallest = min(int(font.get("size")) for font in document.iter("fontspec")) / zoom
        return Printout(" ".join(" ".join(texts).split()), smallest, beyond)
