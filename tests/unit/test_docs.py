"""Checks of the manual that run no command. tests/integration/test_docs.py runs its examples."""

import re

import pytest

import gpupolicy
from gpupolicy.knowledge import site_tables
from tests.support import manual
from tests.support.helpers import ROOT
from tools import generate

# `[text](limits.md#images)` gives the file and the anchor. Either may be empty.
LOCAL_LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
README = (ROOT / "README.md").read_text()


def anchors(page):
    """Return the anchor that GitHub gives to each heading of a page."""
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in set(LOCAL_LINK.findall(page.read_text())):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            assert anchor in anchors(file), target


def test_the_readme_links_to_every_page():
    pages = [f"docs/{page.name}" for page in ROOT.glob("docs/*.md")]
    assert [page for page in pages if f"]({page})" not in README] == []


def test_the_help_of_every_command_has_an_example():
    commands = manual.cli_commands()
    shown = [path for path in commands if not commands[path].hidden]
    assert [path for path in shown if not manual.invocations(commands[path].help)] == []


def test_generated_files_are_current():
    outdated = [path.name for path, text in generate.texts().items() if path.read_text() != text]
    assert outdated == [], "run `make generate`"


@pytest.mark.parametrize("text", manual.blocks("yaml"), ids=lambda text: text.partition("\n")[0])
def test_the_yaml_in_the_manual_loads(text, tmp_path):
    site_table = re.match(r"# site/(\S+)", text)
    if site_table:
        path = tmp_path / site_table[1]
        path.write_text(text)
        assert site_tables.load([str(path)])
        return
    path = tmp_path / "example.yaml"
    path.write_text(text)
    if re.search(r"(?m)^waivers:", text):
        assert gpupolicy.load_waivers(path)
    else:
        assert gpupolicy.load_policy(path).name


@pytest.mark.parametrize(
    ("shown", "real"),
    [
        ("COMPLIANT ...", "NON-COMPLIANT gpu01"),
        ("FAIL a ... FAIL b", "FAIL b FAIL a"),
        ("observed x8", "observed x8 and more"),
        ("of 34 rules, 1 failed", "of 34 rules, 2 failed"),
        ("", "a warning"),
    ],
)
def test_output_that_differs_from_the_page_is_noticed(shown, real):
    with pytest.raises(AssertionError):
        manual.assert_output_is_as_shown(shown, real)
