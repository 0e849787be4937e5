"""The checker accepts what SAS wrote, and notices each kind of damage."""

from pathlib import Path

import polars as pl
import pytest
from support import sas_checker
from support.corpus import CORPUS, for_each
from support.sas_checker import ATTRIBUTES, COUNTS, FORMAT, HASH, NAMES, ROW_SIZE, TEXT, SasFile

import sascsv


def written_by_sas_9(entry):
    release = entry["sas_release"]
    return entry["columns"] and release[0] in "9V" and release != "9.0000M0"  # Stat/Transfer


@for_each("sas7bdat", written_by_sas_9)
def test_real_files_break_no_rule(entry):
    assert sas_checker.broken_rules(CORPUS / entry["path"]) == []


def test_hash_buckets_of_a_real_file():
    names = [b"DTYEAR", b"DTYEAR2", b"DTYEAR3", b"DTYEAR4"]
    assert sas_checker.hash_buckets(names, 5) == [4, 3, -2, 0, -1]


# The rule, then where a byte is changed (header, page index or subheader), its offset and the bits.
DAMAGE = [
    ("file_size", "header", 208, 1),
    ("platform_bytes", "header", 57, 1),
    ("platform_bytes", "header", 66, 1),
    ("password_words", "header", 304, 1),
    ("password_words", "header", 168, 1),
    ("page_numbers", ("page", 1), 0, 1),
    ("page_numbers", ROW_SIZE, 440, 1),
    ("page_numbers", ROW_SIZE, 130, 1),
    ("pointer_tables", ("page", 0), 40 + 24 * 10 + 16, 1),
    ("pointer_tables", ("page", 0), 40 + 24 * 3 + 8, 4),
    ("subheader_sizes", TEXT, 8, 4),
    ("subheader_sizes", NAMES, 16 + 3 * 8, 1),
    ("column_descriptions", TEXT, 56, 32),
    ("text_references", FORMAT, 54, 4),
    ("text_references", ROW_SIZE, 674, 4),
    *(("row_size_summary", ROW_SIZE, at, 1) for at in (72, 80, 88, 96, 512, 536, 576, 748, 750)),
    ("counts_entries", COUNTS, 24, 1),
    ("counts_entries", COUNTS, 136, 1),
    ("columns_tile_the_row", ATTRIBUTES, 16, 4),
    ("hash_table", HASH, 38, 4),
    ("hash_table", HASH, 28, 2),
    ("row_total", ROW_SIZE, 48, 1),
    ("page_order", ("page", 1), 9, 1),
    ("page_order", ROW_SIZE, 32, 1),
    ("mix_page", ROW_SIZE, 120, 1),
    ("mix_page", ROW_SIZE, 795, 4),
    ("data_pages", ROW_SIZE, 766, 1),
    ("data_pages", ("page", 1), 34, 2),
    ("free_space", ("page", 2), 24, 1),
    ("free_space", ("page", 1), 65535, 1),
    ("first_and_last_row", ROW_SIZE, 552, 1),
    ("first_and_last_row", ROW_SIZE, 568, 1),
    ("subheader_order", ("page", 0), 40 + 17, 1),
    ("hash_table_size", TEXT, 44, 128),
    ("counts_summary", COUNTS, 112, 1),
    ("row_size_extras", ROW_SIZE, 776, 1),
    ("row_geometry", ROW_SIZE, 40, 48),
    ("unused_bytes_are_zero", ("page", 2), 60000, 1),
    ("unused_bytes_are_zero", "header", 500, 1),
]


@pytest.fixture
def sound():
    rows = range(5000)
    table = pl.DataFrame({"id": rows, "name": [f"name {n:05}" for n in rows], "born": rows})
    sascsv.write(table, "t.sas7bdat", declare={"born": {"format": "DATE9."}})
    assert sas_checker.broken_rules("t.sas7bdat", own=True) == []
    return Path("t.sas7bdat")


@pytest.mark.parametrize(("rule", "part", "offset", "bits"), DAMAGE)
def test_damage_breaks_its_rule(sound, rule, part, offset, bits):
    with sound.open("rb") as stream:
        file = SasFile(stream)
    if isinstance(part, tuple):
        offset += file.pages[part[1]].start
    elif part != "header":
        offset += file.of(part)[0].start
    data = bytearray(sound.read_bytes())
    data[offset] ^= bits
    sound.write_bytes(data)
    assert rule in sas_checker.broken_rules(sound, own=True)


def test_every_rule_has_its_damage():
    real = sas_checker.RULES + sas_checker.UNCOMPRESSED_RULES
    assert len(real) == 18
    assert {rule.__name__ for rule in real + sas_checker.OWN_RULES} == {case[0] for case in DAMAGE}
