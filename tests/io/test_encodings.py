"""Encodings and compression, which chardet and xopen tell from a file's content."""

import bz2
import gzip
import lzma

import pytest
from xopen import xopen

from evoensemble import InputError, read_table

TEXT = "n,town\n1,Köln\n2,Bern\n"
FILLER = "1,Bern\n" * 100_000


def towns(path, **options):
    return read_table(path, **options)[1].tolist()


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_any_script_in_any_unicode_encoding(file, notices, encoding):
    words = ["Москва", "日本語", "😀", "Łódź"]
    text = "n,town\n" + "".join(f"{i},{word}\n" for i, word in enumerate(words))
    assert towns(file(text.encode(encoding))) == words
    assert not notices()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [-2, -1, 0, 300_000])
def test_a_late_accent_is_found_even_as_the_last_byte(file, notices, encoding, offset):
    text = ("n,town\n" + FILLER)[: 2**18 + offset - 20].rpartition("\n")[0] + "\n2,"
    word = "é".rjust(2**18 + offset - len(text) + 1, "e")
    for end in ("", "\n"):
        assert towns(file((text + word + end).encode(encoding)))[-1] == word
    line = text.count("\n") + 1
    assert f"where line {line} has" in notices() if encoding == "cp1252" else not notices()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("padding", [b"\x1a", bytes(500)], ids=["dos", "zeros"])
def test_padding_at_the_end_is_no_part_of_the_text(file, encoding, padding):
    assert towns(file(TEXT.encode(encoding) + padding)) == ["Köln", "Bern"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_mark_outranks_the_option(file, encoding):
    assert towns(file(TEXT.encode(encoding)), encoding="cp1250") == ["Köln", "Bern"]


@pytest.mark.parametrize("name", ["ID3", "MZ", "BMI", "OTTO"])
def test_a_first_column_may_be_named_like_a_binary_format(file, name):
    assert list(read_table(file(name + TEXT[1:]))[0]) == [name]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("utf-8-sig") + b"3,K\xf6ln\n", "line 4 is not utf-8"),
        ("n,town\n1,Ürgüp\n".encode("cp850"), "line 2 is neither UTF-8 nor cp1252"),
        (TEXT.encode("utf-16")[:-1], "line 3 is not utf-16"),
    ],
    ids=["marked", "dos", "cut"],
)
def test_text_that_does_not_decode_is_refused(file, content, message):
    with pytest.raises(InputError, match=f"{message}.*--encoding"):
        read_table(file(content))


@pytest.mark.filterwarnings("ignore:.*read as cp1252")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_control_characters_may_separate_columns_or_lie_in_cells(file, encoding):
    assert towns(file(TEXT.replace(",", "\x01").encode(encoding)), sep="\x01") == ["Köln", "Bern"]
    assert towns(file(TEXT.replace("Be", "B\x1b").encode(encoding))) == ["Köln", "B\x1brn"]


@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz", "table.xz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_told_from_the_content_and_not_the_suffix(file, name, pack):
    assert towns(file(pack(TEXT.encode()), name)) == ["Köln", "Bern"]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_lightly_compressed_file_is_read_and_a_damaged_one_refused(tmp_path, file, suffix):
    with xopen(path := tmp_path / f"table.{suffix}", "wb", compresslevel=1, threads=0) as stream:
        stream.write(TEXT.encode())
    assert towns(path) == ["Köln", "Bern"]
    packed = path.read_bytes()
    for damaged in (packed[:-9], packed[:6] + b"\xff" * 40):
        with pytest.raises(InputError, match="damaged or cut short"):
            read_table(file(damaged))


def test_the_notice_shows_the_first_word_that_is_not_utf8(tmp_path, notices):
    (path := tmp_path / "a.csv").write_bytes("town,y\nMalmö,a\n".encode() + b"Cr\xe9teil,b\n")
    read_table(path)
    assert "line 3 has 'Créteil'" in notices()


def test_control_characters_in_cells_leave_a_file_text(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"note,y\n" + b"one\x08 or\x14 two,a\nnone,b\n" * 99)
    assert len(read_table(path)[0]) == 198
