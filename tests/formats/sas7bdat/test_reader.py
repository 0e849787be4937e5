"""Every layout of the format, with what the corpus lacks."""

import os
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.built_files import MASK, Built, Var, rle
from support.commands import read_csv, side_letters
from support.tables import LAYOUTS, expected_csv, layout_id, mixed_file

import sascsv
from sascsv.formats.csv import write
from sascsv.formats.sas import readstat

pytestmark = pytest.mark.kernel


def converted(built, **options):
    sascsv.convert(built.write("in.sas7bdat"), "out.csv", **options)
    return Path("out.csv").read_bytes()


@pytest.fixture
def small_pieces(monkeypatch):
    """So that even a small file is cut up among the threads."""
    monkeypatch.setattr(write, "PIECE_BYTES", 8192)
    monkeypatch.setattr(readstat, "CELLS_PER_CALL", 1024)


@pytest.mark.parametrize("layout", LAYOUTS, ids=layout_id)
@pytest.mark.parametrize("gaps", [False, True], ids=["plain", "deleted-and-moved"])
@pytest.mark.parametrize("reader", ["native", "pyreadstat"])
def test_every_layout(layout, gaps, reader, small_pieces):
    built = mixed_file(500, gaps=gaps, amended=gaps, **layout)
    assert converted(built, reader=reader, threads=3) == expected_csv(built)
    refused = [7 * number + 3 for number, row in enumerate(built.live_rows) if row[3] == ".R"]
    assert side_letters("out.csv") == dict.fromkeys(refused, "R")


@pytest.mark.parametrize("compression", ["rle", "rdc"])
def test_pyreadstat_windows_with_deleted_rows(compression, small_pieces):
    built = mixed_file(500, compression=compression)
    built.deleted = set(range(0, 500, 7))
    assert converted(built, reader="pyreadstat") == expected_csv(built)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_rows_keep_their_order_on_any_threads(threads, small_pieces):
    built = mixed_file(3000)
    assert converted(built, threads=threads) == expected_csv(built)


@given(st.integers(1, 40), st.sampled_from(LAYOUTS), st.booleans(), st.integers(0, 200))
@pytest.mark.slow
def test_any_number_of_parts_joined_equals_the_whole(parts, layout, gaps, rows):
    built = mixed_file(rows, seed=parts, gaps=gaps, **layout)
    joined = b"".join(converted(built, part=(i, parts)) for i in range(1, parts + 1))
    assert joined == expected_csv(built)


@given(st.integers(0, 320), st.integers(0, 320), st.sampled_from(LAYOUTS))
def test_a_range_of_rows(start, count, layout):
    built = mixed_file(gaps=True, **layout)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(write, "PIECE_BYTES", 8192)
        found = converted(built, rows=(start, start + count))
    assert found == expected_csv(built, slice(start, start + count))


def test_columns_by_name_or_glob_in_the_order_asked():
    converted(mixed_file(1), columns=["PAY", "?d", "c*"])
    assert read_csv("out.csv")[0] == ["pay", "id", "code"]


@pytest.mark.parametrize("compression", ["rle", "rdc"])
def test_long_runs_and_literals(compression):
    rng = random.Random(1)
    sizes = [1, 16, 17, 33, 64, 65, 95, 96, 111, 112, 300, 4159, 4160, 4500]
    texts = ["".join(rng.choice("ab") + rng.choice("cd") for _ in range(n))[:n] for n in sizes]
    texts += [f"<{byte * n}>" for byte in "@ \0z" for n in (3, 17, 18, 19, 280, 4400)]
    built = Built(
        [Var("t", True, 5000)], [[text] for text in texts], compression=compression, page_size=8192
    )
    commands = {rle(built.row_bytes([text]))[0] >> 4 for text in texts}
    assert commands >= {0, 1, 2, 8, 9, 10, 11}
    assert converted(built).decode().split("\n")[1:-1] == texts


def test_an_rdc_copy_may_overlap_its_own_output(monkeypatch):
    monkeypatch.setattr("support.built_files.rdc", lambda row: bytes.fromhex("1000 616263 200015"))
    built = Built([Var("t", True, 40)], [["x"]], compression="rdc")
    assert converted(built) == b"t\n" + (b"abc" * 14)[:40] + b"\n"


@pytest.mark.parametrize("word", [4, 8])
@pytest.mark.parametrize(
    "signature", [b"\xf7" * 8, b"\xfd" + b"\xff" * 7, b"\xfe\xfb" + b"\xff" * 6]
)
def test_a_stored_row_that_looks_like_metadata_is_a_row(word, signature, monkeypatch):
    monkeypatch.setattr("support.built_files.rle", lambda row: row)
    built = Built(
        [Var("t", True, 9)], [[signature + b"x"]] * 2, word, compression="rle", encoding_code=29
    )
    assert converted(built).decode() == "t\n" + f"{signature.decode('latin_1')}x\n" * 2


def test_no_rows():
    assert converted(mixed_file(0)) == b"id,code,day,pay,note,small,at\n"


def test_no_columns():
    assert converted(Built([], [(), ()])) == b""
    assert sascsv.info("in.sas7bdat")["rows"] == 2


def test_metadata_on_an_amendment_page():
    variables = [Var("renamed", label="Relabelled später", format="DATE", width=9)]
    Built(variables, [[0]] * 900, amended=True, label="Claims").write("in.sas7bdat")
    info = sascsv.info("in.sas7bdat")
    assert info["label"] == "Claims"
    assert info["columns"] == [
        {
            "name": "renamed",
            "type": "date",
            "label": "Relabelled später",
            "format": "DATE9.",
            "length": 8,
        }
    ]


def test_bytes_after_the_last_page_are_counted():
    built = mixed_file()
    Path("in.sas7bdat").write_bytes(built.to_bytes() + b"<html>")
    assert sascsv.convert("in.sas7bdat", "out.csv")["unusual"]["bytes_after_last_page"] == 6
    assert Path("out.csv").read_bytes() == expected_csv(built)


@pytest.mark.parametrize("word", [4, 8])
def test_a_file_and_row_count_past_32_bits(word):
    """A sparse file: only its first and last pages are there, and only they may be read."""
    built = Built([Var("n", length=4)], [[n] for n in range(1500)], word)
    data, pages, rows = bytearray(built.to_bytes()), 2**23, 2**33 + 5
    count_at, sizes_end = 204 if word == 4 else 208, 1024 + 4096
    data[count_at : count_at + word] = built.int(pages)
    rows_at = sizes_end - 32 if word == 4 else sizes_end - 808 + 48
    data[rows_at : rows_at + 8] = built.int(rows, 8)
    with open("in.sas7bdat", "wb") as file:
        file.write(data[:sizes_end])
        file.seek(1024 + (pages - 1) * 4096)
        file.write(built.int(MASK ^ pages, 4) + data[-4092:])
    assert os.path.getsize("in.sas7bdat") > 2**35
    assert sascsv.info("in.sas7bdat")["rows"] == rows
    sascsv.convert("in.sas7bdat", "out.csv", part=(pages, pages))
    assert read_csv("out.csv")[-2:] == [["1498"], ["1499"]]
