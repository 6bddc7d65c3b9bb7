"""A tool counts as present only if it works."""

import pytest

from tests.support import helpers

SHIM = '#!/bin/sh\necho "pyenv: ${0##*/}: command not found" >&2\nexit 127\n'


def program(folder, name, text):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    (folder / name).chmod(0o755)
    return str(folder / name)


@pytest.mark.parametrize("tool", ["gcc", *helpers.TRIALS])
@pytest.mark.parametrize("text", [SHIM, "#!/no/such/interpreter\n"], ids=["shim", "no interpreter"])
def test_a_tool_that_does_not_run(tmp_path, tool, text):
    assert not helpers.works(program(tmp_path, tool, text))


def test_another_python_is_not_python_3_6(tmp_path):
    assert not helpers.works(program(tmp_path, "python3.6", "#!/bin/sh\necho 3.11.2\n"))


def test_a_working_tool_behind_a_shim_is_found(tmp_path, monkeypatch):
    program(tmp_path / "shims", "some-tool", SHIM)
    working = program(tmp_path / "bin", "some-tool", "#!/bin/sh\n")
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{tmp_path}/bin")
    assert helpers.require("some-tool") == working


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_shim_alone_skips_the_test_or_fails_it_in_ci(tmp_path, monkeypatch, ci, outcome):
    program(tmp_path, "some-tool", SHIM)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome, match="needs a working some-tool"):
        helpers.require("some-tool")
