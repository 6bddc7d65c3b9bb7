"""Bytes as text, however a file was saved, and the limit on a file's size."""

import os
import threading
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, files, load_policy
from gpupolicy.files import decode, read_limited, write_atomically
from gpupolicy.yamlschema import document

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
MIB = 1 << 20


@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs", "Cf"])),
    st.sampled_from(UNICODE),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_unicode_is_read_as_it_was_written(value, encoding, line_end):
    assert decode(f"a: {value}{line_end}".encode(encoding), "f") == f"a: {value}\n"


@pytest.mark.parametrize("text", ["é", "name: Zürich", "a: „groß“", "a: «\xa0activé\xa0»", "a:\n\xa0\xa0b: 5 €\n"])
def test_windows_1252(text):
    assert decode(text.encode("cp1252"), "f") == text


@pytest.mark.parametrize("text", ["", "a", "name: кластер\nversion: 1\n", "\x1b[1mx\x1b[0m\n"])
def test_short_utf_8(text):
    assert decode(text.encode(), "f") == text


def test_marks_at_the_ends_of_a_file_are_not_text():
    assert decode("\ufeffa: 1\r\n\x1a".encode("utf-8-sig"), "f") == "a: 1\n"


@pytest.mark.parametrize("layout", [b"# caf\xe9\n%s\n", b"%s # caf\xe9\n", b"%s\n# \xe9", b"# \x81\xe9\r%s\r"])
def test_a_stray_byte_in_a_comment_changes_no_value(tmp_path, layout):
    (tmp_path / "p.yaml").write_bytes(layout % "description: Zürich-训练".encode())
    assert load_policy(tmp_path / "p.yaml").description == "Zürich-训练"


@given(st.binary())
def test_any_bytes_give_text_or_a_message(data):
    try:
        text = decode(data, "f")
    except InputError as error:
        assert str(error) == "f: is not a text file"
    else:
        assert "\0" not in text.encode().decode()


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('"x~y"', "x~y"),
        ("'~x~'", "~x~"),
        ('&anchor~"x~y"~#~note', "x~y"),
        ('"x~y\n~~~~z"', "x~y z"),
        ("|~\n~~~~x~y\n\n~~~~z", "x~y\n\nz\n"),
        ("x~y", "x y"),
    ],
)
def test_no_break_spaces_indent_and_stay_in_quoted_values(written, value):
    text = f"# Zürich 训练 🚀\na:\n~~b:~{written}\n~~c:~1\n".replace("~", "\xa0")
    ((_, mapping),) = document.parse(text, "f").pairs
    assert [node.text for _, node in mapping.pairs] == [value.replace("~", "\xa0"), "1"]


def test_a_copy_with_only_no_break_spaces_has_none_in_its_values():
    ((_, node),) = document.parse('model:\xa0"H100\xa0SXM"', "f").pairs
    assert node.text == "H100 SXM"


@pytest.mark.parametrize("character", ["\x07", "\x7f", "\x9b", "\uffff"])
def test_the_line_of_a_control_character(character):
    with pytest.raises(InputError, match="f:3: contains a control character"):
        document.parse(f"a: 训练训练训练\nb: 1\nc: {character}\nd: 1\ne: 1\n", "f")


@pytest.fixture
def peak_memory():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def test_a_large_file_is_refused_before_it_is_read(tmp_path, peak_memory):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(64 * MIB + 1)
    with pytest.raises(InputError, match="larger than the limit of 64 MiB"):
        read_limited(str(tmp_path / "large"), 64 * MIB)
    assert peak_memory() < MIB


@pytest.mark.parametrize("content", [b"", b"abc"])
def test_a_small_file_takes_little_memory(tmp_path, peak_memory, content):
    (tmp_path / "small").write_bytes(content)
    assert read_limited(str(tmp_path / "small"), 1024 * MIB) == content
    assert peak_memory() < MIB


def test_a_pipe_is_read_up_to_the_limit(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[b"x" * MIB])
    writer.start()
    assert read_limited(str(tmp_path / "pipe"), MIB) == b"x" * MIB
    writer.join()


def test_an_endless_device_is_refused():
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read_limited("/dev/zero", MIB)


@pytest.mark.parametrize("folder", ["gpupolicy/roles", "roles"], ids=["installed", "checkout"])
def test_a_shipped_folder_is_inside_the_package_or_beside_it(tmp_path, monkeypatch, folder):
    (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setattr(files, "__file__", str(tmp_path / "gpupolicy/files.py"))
    assert files.shipped_folder("roles") == tmp_path / folder


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def pieces():
        yield b"half"
        raise OSError("no space left")

    path = tmp_path / "report"
    path.write_bytes(b"earlier")
    with pytest.raises(OSError, match="no space left"):
        write_atomically(str(path), pieces())
    assert path.read_bytes() == b"earlier"
    assert list(tmp_path.iterdir()) == [path]
