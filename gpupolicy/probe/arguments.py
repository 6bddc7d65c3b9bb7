"""Decides which kernel arguments leave the node.

A value is kept if a rule reads it or a policy names it. Of other arguments, only the name is kept.
"""

import re
from typing import Dict, Iterator, List, Sequence, Set, Tuple

REDACTED = "REDACTED"
_READ_BY_RULES = """
    amd_iommu default_hugepagesz hugepages hugepagesz intel_iommu iommu iommu.passthrough lockdown
    modprobe.blacklist module.sig_enforce module_blacklist nomodeset pci rd.driver.blacklist
    modules_load rd.driver.post rd.modules_load systemd.mask systemd.wants vfio_pci.ids
"""
# `diff` and `outliers` compare these. Each is a switch, or takes a number, a list or a word from a
# fixed set.
_TUNING = """
    acpi amd_pstate amdgpu.cwsr_enable amdgpu.modeset amdgpu.noretry amdgpu.ppfeaturemask
    amdgpu.ras_enable apparmor audit biosdevname cgroup_disable cgroup_enable cgroup_no_v1
    clocksource console consoleblank cpufreq.default_governor crashkernel debug earlyprintk efi
    enforcing fips i915.enable_guc i915.force_probe i915.modeset ibt idle init_on_alloc init_on_free
    intel_idle.max_cstate intel_pstate iommu.strict irqaffinity isolcpus l1tf loglevel maxcpus mce
    mds mem mem_encrypt memhp_default_state memmap mitigations net.ifnames nmi_watchdog
    no_timer_check noapic nohz nohz_full nokaslr nopti noresume nosmap nosmep nosmt nosoftlockup
    nospectre_v1 nospectre_v2 nouveau.modeset nowatchdog nr_cpus numa numa_balancing
    nvidia.NVreg_EnableGpuFirmware nvidia_drm.fbdev nvidia_drm.modeset nvme_core.io_timeout
    nvme_core.multipath panic pcie_acs_override pcie_aspm pcie_port_pm pcie_ports preempt
    processor.max_cstate psi pti quiet rcu_nocb_poll rcu_nocbs rd.driver.pre recovery retbleed rhgb
    ro rootwait rw selinux single skew_tick spec_store_bypass_disable spectre_v2 splash swapaccount
    swiotlb systemd.unified_cgroup_hierarchy transparent_hugepage tsc tsx vt.handoff xe.force_probe
"""
_KNOWN = frozenset((_READ_BY_RULES + _TUNING).split())
# These can also name a server with its login. They are kept only if they name a local disk or file.
_LOCAL_VALUES = {
    "root": re.compile(r"(?:(?:PART)?(?:UUID|LABEL)=|/dev/)[\w./:+\\-]*|\d+"),  # UUID=12-ab
    "BOOT_IMAGE": re.compile(r"(?:\((?!http|tftp)[\w,/-]+\))?/[\w./@+~-]*"),  # (hd0,gpt2)/vmlinuz
}
_ORDINARY_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
# realloc=off, or a size at an address: 256M@16M
_ORDINARY_VALUE = re.compile(r"[\w.:=+$!#/-]*|[\dxa-f]+[KMGT]?@[\dxa-f]+[KMGT]?")
_URL_OR_LOGIN = re.compile(r"://|@(?!\d+[KMGT]|0x)")
_SOUNDS_SECRET = re.compile(r"(?i)pass|pw|secret|token|cred|auth|key|psk|jwt|bearer|setenv|iscsi")
# One argument as the kernel reads it, which knows only double quotes: a="b c"
_KERNEL_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
# One argument as its author meant it, which the kernel may split: a='b c', a=b\ c, or cloud-init's
# cc: ... end_cc
_INTENDED_WORD = re.compile(
    r"(?s)cc:.*?(?:end_cc|\Z)"
    r"""|(?:\\.|"(?:\\.|[^"\\])*"?|'[^']*'?|\S)+"""
)


def name_of(word: str) -> str:
    """Return an argument's name. The kernel takes `-` and `_` in a name as the same."""
    return word.partition("=")[0].replace("-", "_")


def split(line: str) -> Iterator[Tuple[str, bool]]:
    """Yield each word of `ro a="b c" -- init` as the kernel reads it.

    With each word comes whether it continues the value of an earlier word. What follows `--` is
    for init, and is left out.
    """
    intended_starts = {found.start() for found in _INTENDED_WORD.finditer(line)}
    for found in _KERNEL_WORD.finditer(line):
        word = found.group().replace('"', "")
        yield word, found.start() not in intended_starts
        if word == "--":
            return


def may_be_secret(name: str, value: str) -> bool:
    """Say whether a setting sounds like a secret, or has a URL or a login."""
    return bool(_URL_OR_LOGIN.search(value) or _SOUNDS_SECRET.search(f"{name}={value}"))


def quote(word: str) -> str:
    """Return the word as it must stand on a command line."""
    if re.fullmatch(r"\S+", word):
        return word
    return f'"{word}"'


class ArgumentFilter:
    """Withholds the arguments that no rule and no policy asks about.

    `named` is what the policies ask. `name=value` keeps that argument's value. A bare `name` only
    shows whether the argument is there. `*text*` shows which arguments contain the text.
    """

    def __init__(self, named: Sequence[str]) -> None:
        self.asked = sorted({*_KNOWN, *_LOCAL_VALUES, *named})
        self.names = {name_of(word) for word in self.asked}
        self._searched_texts: List[str] = []
        self._policy_values: Dict[str, Set[str]] = {}  # by name, and split at each comma
        for word in named:
            if word.startswith("*") and word.endswith("*"):
                self._searched_texts.append(word[1:-1])
            if "=" in word:
                parts = word.partition("=")[2].split(",")
                self._policy_values.setdefault(name_of(word), set()).update(parts)

    def line(self, text: str) -> str:
        """Turn `ro iommu=pt token=abc xyz` into `ro iommu=pt token=REDACTED REDACTED`."""
        kept = []
        for word, continues in split(text):
            kept.append(quote(self.word(word, continues)))
        return " ".join(kept)

    def word(self, word: str, continues: bool = False) -> str:
        """Return what is kept of one argument.

        If the word `continues` an earlier value, even its name may be a part of a secret.
        """
        kept = self._reduce(word, continues)
        for text in self._searched_texts:
            if text in word and text not in kept:
                kept += f",({text})"
        return kept

    def needs_value(self, name: str) -> bool:
        """Say whether a policy's answer may depend on the value of the argument with this name."""
        if self._searched_texts:
            return True
        return name_of(name) in self._policy_values or name_of(name) in _KNOWN

    def _reduce(self, word: str, continues: bool) -> str:
        """Return the word with REDACTED in place of each part that may be secret."""
        name, equals_sign, value = word.partition("=")
        is_asked = name_of(word) in self.names
        if not equals_sign:
            if is_asked or word in ("", "--"):
                return word
            return REDACTED
        if is_asked:
            return f"{name}={self._reduce_value(name_of(word), value)}"
        is_base64_padding = not value.strip("=")
        if continues or is_base64_padding or not _ORDINARY_NAME.fullmatch(name):
            return f"{REDACTED}={REDACTED}"
        return f"{name}={REDACTED}"

    def _reduce_value(self, name: str, value: str) -> str:
        """Return what is kept of the value of an argument that is asked about.

        A part that the policy itself spells out is no secret, whatever the argument is called.
        """
        if name in _LOCAL_VALUES and _LOCAL_VALUES[name].fullmatch(value):
            return value
        may_show = self._may_show_value(name, value)
        kept: List[str] = []
        for part in value.split(","):
            is_in_policy = part in self._policy_values.get(name, ())
            if is_in_policy or (may_show and _ORDINARY_VALUE.fullmatch(part)):
                kept.append(part)
            elif not kept or kept[-1] != REDACTED:
                kept.append(REDACTED)
        return ",".join(kept)

    def _may_show_value(self, name: str, value: str) -> bool:
        """Say whether parts of the value may be kept even if no policy spells them out."""
        if _URL_OR_LOGIN.search(value):
            return False
        if name in _KNOWN:
            return True
        return name in self._policy_values and not _SOUNDS_SECRET.search(f"{name}={value}")
