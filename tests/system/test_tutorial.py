"""The dry run of docs/tutorial.md, against a container. tests/integration/test_tutorial.py has the other steps."""

import json
import shlex

from tests.support import manual


def test_the_dry_run_shows_the_change_and_changes_nothing(node, tmp_path):
    # The page's inventory has only names, so the way to reach its first host goes in a file beside it.
    container, *settings = shlex.split((node.folder / "inventory.ini").read_text())
    variables = dict(setting.split("=", 1) for setting in settings)
    variables |= {"ansible_host": container, "ansible_user": "root"}
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/node1.json").write_text(json.dumps(variables))

    steps = manual.tutorial_steps()
    reader = manual.Reader(tmp_path)
    for step in steps:
        if isinstance(step, manual.File):
            reader.follow(step)
    [dry_run] = [step for step in steps if manual.is_dry_run(step)]

    before = node.state()
    reader.follow(dry_run)
    assert node.state() == before
