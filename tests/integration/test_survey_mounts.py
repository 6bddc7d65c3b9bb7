"""The mounts of a rollout's survey, with real mounts in a namespace of their own."""

import json
import subprocess
import sys

import msgspec

from gpupolicy.model.survey import Mount, Survey
from gpupolicy.rollout import losses
from tests.support import hung_mount
from tests.support.helpers import ROOT, require
from tests.support.servers import need_root

PROGRAM = """
import ctypes, json, subprocess, sys
from gpupolicy.probe import mounts
from gpupolicy.rollout.remote import file_systems

mounts.ANSWER_S = 1
declared = [f"{sys.argv[1]}/{name}" for name in ("my data", "gone", "frozen", "hidden/below", "pods/1/volumes/a")]
for path in [*declared, f"{sys.argv[1]}/by hand"]:
    subprocess.run(["mount", "--mkdir", "-t", "tmpfs", "none", path], check=True)
before = file_systems.read(declared, ())
subprocess.run(["umount", declared[1], declared[4], f"{sys.argv[1]}/by hand"], check=True)
subprocess.run(["mount", "-o", "remount,ro", declared[2]], check=True)
subprocess.run(["mount", "-t", "tmpfs", "none", f"{sys.argv[1]}/hidden"], check=True)
ctypes.CDLL(None).mount(f"{sys.argv[1]}/dead".encode(), declared[0].encode(), None, 4096, None)  # MS_BIND
print(json.dumps([before, file_systems.read(declared, before)]))
"""


def test_a_mount_that_is_gone_hidden_read_only_or_hung_is_lost(tmp_path):
    need_root()
    (tmp_path / "dead").mkdir()
    namespaces = [require("unshare"), "--mount", "--pid", "--net", "--fork", "--kill-child", "--mount-proc"]
    command = [sys.executable, hung_mount.__file__, tmp_path / "dead", sys.executable, "-c", PROGRAM, tmp_path]
    done = subprocess.run([*namespaces, *command], cwd=ROOT, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    before, after = (Survey(mounts=msgspec.convert(one, dict[str, Mount])) for one in json.loads(done.stdout))
    assert before.mounts[f"{tmp_path}/dead"] == Mount("fuse.dead", problem="did not answer within 1 s")
    assert [str(fault).replace(str(tmp_path), "") for fault in losses.between(before, after)] == [
        "/my data (fuse.dead) no longer answers: did not answer within 1 s",
        "/gone (tmpfs) is no longer mounted",
        "/frozen (tmpfs) is read-only now",
        "/hidden/below (tmpfs) is no longer mounted",
    ]
