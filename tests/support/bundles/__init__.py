"""Writes a made-up node as nvidia-bug-report.sh, sos and nvidia-smi would, in the shapes of their real files."""

from tests.support.bundles.bug_report import BugReport
from tests.support.bundles.sosreport import sosreport, write_archive, write_folder
from tests.support.bundles.tools import smi_text

__all__ = ["BugReport", "smi_text", "sosreport", "write_archive", "write_folder"]
