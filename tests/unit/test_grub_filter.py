"""GRUB's files, as the probe rewrites them, choose what the originals choose."""

from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy.facts.boot import grub, loader_entries
from gpupolicy.model.kernel_args import name_of, split_arguments
from gpupolicy.model.reading import MissingError
from gpupolicy.probe.arguments import ArgumentFilter
from gpupolicy.probe.grub_filter import GrubFilter
from tests.support.boot_loaders import RHEL, UBUNTU, block


class Boot(NamedTuple):
    kernel: str
    initrds: object
    arguments: list


KEEP = ArgumentFilter(["site=1", "flag"])


def outcome(script, environment, entry):
    """Return the kernel and the arguments that are kept, or the reason why there are none."""

    def entries():
        return [runner.imported("id", "id.conf", loader_entries.blscfg_values(entry))]

    runner = grub.Script(grub.environment_block(environment), "", entries, efi=True)
    try:
        chosen = runner.next_entry(script, "grub.cfg")
    except MissingError as error:
        return error.unread.reason
    if chosen is None:
        return None
    words = [KEEP.word(word) for word in split_arguments(chosen.arguments)]
    return Boot(chosen.kernel, chosen.initrds, [word for word in words if name_of(word) in KEEP.names])


def rewritten(script, environment, entry):
    """Return the three files as the probe stores them."""
    files = GrubFilter({"script": script}, {"environment": environment}, KEEP).rewrite({"entry": entry})
    return files["script"], files["environment"], files["entry"]


def one_of(*texts):
    return st.sampled_from(texts)


PLAIN_ARGUMENTS = ["ro", "iommu=pt", "site=2", "flag", "--", r"memmap=4G\$8G"]
WITH_VARIABLES = ["$a", "${b}", "$unset", "iommu=$c", "pw=$c", "root=UUID=$c", "site=$c"]
WITH_SECRETS = [
    "pw=FAKE",
    "FAKE",
    "pw='FAKE FAKE=1'",
    r"pw=FAKE\ FAKE",
    "pw=x$FAKE",
    r"ds=n\;s=FAKE",
    "ds=n;FAKE",
    "# FAKE",
]
ARGUMENTS = st.lists(st.sampled_from(PLAIN_ARGUMENTS + WITH_VARIABLES + WITH_SECRETS), max_size=4).map(" ".join)
NAMES = one_of("0", "1", "one", "'two 2'", '"sub>one"', "xen", "$saved", '"${saved}"')
TESTS = one_of(
    '[ "$t" ]',
    "[ x$t = xFAKE1 ]",
    '[ "$t" != FAKE2 ]',
    '[ -z "$a" ]',
    '[ "$saved" = one ]',
    "[ x$b = x ]",
    '[ "$t" = "$u" ]',
    '[ "$a" = ro ]',
    "[ -f /FAKE ]",
    "[ -s $prefix/grubenv ]",
    "check FAKE",
    '[ "$t" = 1 -o "$u" ]',
)
COMMANDS = st.one_of(
    st.builds('set {}="{}"'.format, one_of("a", "b"), ARGUMENTS),
    st.builds("{}={}".format, one_of("t", "u"), one_of("", "1", "FAKE1", "FAKE2", "xFAKE1", "$t", "FAKE$u")),
    st.builds("set {}={}".format, one_of("default", "saved"), NAMES),
    one_of("set c=off", "set c=", "load_env", "load_env saved FAKE", "export a b", "blscfg", "password me FAKE"),
)
STATEMENTS = COMMANDS | st.builds("if {}; then\n{}\nelse\n{}\nfi".format, TESTS, COMMANDS, COMMANDS)
MENU = """
menuentry FAKE3 --users FAKE {{\nlinux /vmlinuz-1 {0}\n}}
menuentry 'two 2' --id xen {{\nlinux /vmlinuz-2 {1}\ninitrd /initrd-2\n}}
submenu sub {{\nmenuentry FAKE4 {{\nlinux /vmlinuz-3\n}}\nmenuentry FAKE5 --id=one {{\nlinux /vmlinuz-4 {0}\n}}\n}}
"""
SETTINGS = st.builds("a={}\nsaved={}\nt=FAKE1\nFAKE7=FAKE".format, ARGUMENTS, one_of("", "one", "sub>1", "two 2", "id"))


@settings(max_examples=400)
@given(st.lists(STATEMENTS, max_size=6), ARGUMENTS, ARGUMENTS, SETTINGS, ARGUMENTS)
def test_the_same_boots_or_it_is_unknown(statements, first, second, environment, options):
    script = "\n".join(statements) + MENU.format(first, second)
    files = (script, block(environment), f"title FAKE6\nlinux /vmlinuz-5\noptions {options} quiet\nFAKE FAKE\n")
    kept = rewritten(*files)
    assert "FAKE" not in "".join(kept)
    if "not_followed" in "".join(kept) and outcome(*kept) == "undetermined":
        return
    assert outcome(*kept) == outcome(*files)


@pytest.mark.parametrize(
    "script",
    [
        UBUNTU,
        RHEL,
        'set v=6.8\nset uuid=12-ab\nmenuentry "Linux $v" {\nlinux /vmlinuz-$v root=UUID=$uuid ro\n}',
        'set pw=hunter2\nset extra="pw=$pw iommu=pt"\nset extra="$extra flag"\nmenuentry a {\nlinux /k $extra\n}',
        "if [ $grub_platform = efi ]; then load=linuxefi; else load=linux; fi\nmenuentry a {\n$load /k ro\n}",
        'set env=$prefix/grubenv\nload_env -f "$env"\nmenuentry a {\nlinux /k $kernelopts\n}',
    ],
)
def test_usual_scripts_are_followed_to_the_end(script):
    files = (script, block("kernelopts=ro pw=hunter2 site=2"), "linux /k\noptions $kernelopts $tuned_params\n")
    kept = rewritten(*files)
    assert outcome(*kept) == outcome(*files)
    assert outcome(*kept).arguments != []
    assert "hunter2" not in "".join(kept)


@pytest.mark.parametrize(("options", "arguments"), [("$kernelopts", ["ro", "iommu=pt"]), ("ro $tuned", ["ro"])])
def test_a_semicolon_ends_the_arguments_only_where_blscfg_pastes_it(options, arguments):
    script = "load_env\nset tuned='ds=a;b iommu=pt'\nblscfg\n"
    kept = rewritten(script, block("kernelopts=ro $tuned"), f"linux /k\noptions {options}\n")
    assert outcome(*kept).arguments == arguments


def test_a_secret_that_may_bring_other_arguments_makes_the_next_boot_unknown():
    kept = rewritten("set pw='hunter2 iommu=off'\nmenuentry a {\nlinux /k pw=$pw\n}", "", "")
    assert outcome(*kept) == "undetermined"
    assert "hunter2" not in "".join(kept)
