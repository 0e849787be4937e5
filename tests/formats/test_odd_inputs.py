"""Inputs that once gave a plausible wrong value, or a traceback."""

import random
import struct
import zlib
from datetime import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import zstandard
from support.built_files import write_table
from support.commands import cli, read_csv
from support.tables import expected_csv, mixed_file

import sascsv
from sascsv import SasCsvError


def column(source, **options):
    sascsv.convert(source, "out.csv", **options)
    return [row[0] for row in read_csv("out.csv")[1:]]


def test_a_far_int96_timestamp():
    moments = pa.array(
        [datetime(9999, 12, 31, 23, 59, 59), datetime(2016, 1, 8)], pa.timestamp("us")
    )
    table = pa.table({"at": moments})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert column("in.parquet") == ["9999-12-31 23:59:59", "2016-01-08 00:00:00"]


def test_xlsx_has_every_digit():
    numbers = [0.30000000000000004, 1 / 3, 1.2345678901234567e-20, 5.0]
    sascsv.write(pl.DataFrame({"x": numbers}), "out.xlsx")
    assert [row[0].value for row in openpyxl.load_workbook("out.xlsx").active][1:] == numbers


def test_xlsx_text_is_never_taken_for_markup():
    texts = ["<r>x</r>", "<r>a&b</r>", "=1+1"]
    sascsv.write(pl.DataFrame({"x": texts}), "out.xlsx")
    assert [row[0].value for row in openpyxl.load_workbook("out.xlsx").active][1:] == texts


def test_a_datetime_with_a_clock_format_is_found_in_any_part():
    write_table(
        Path("in.sas7bdat"), {"at": [None] * 300_000 + [1767877509] * 99_999}, {"at": "TOD8"}
    )
    assert column("in.sas7bdat")[-1] == "2016-01-08 13:05:09"
    assert sascsv.convert("in.sas7bdat", "p.csv", part=(1, 9))["columns"][0]["type"] == "datetime"
    [written] = sascsv.convert("out.csv", "back.sas7bdat")["columns"]
    assert (written["type"], written["format"]) == ("datetime", "TOD8.")


def test_a_fraction_of_a_day_is_said_and_can_be_dropped(study, capsys):
    study.add("a", {"d": [15807.75, -0.5, 15807, ".A"]}, formats={"d": "DATE9"})
    said = cli("convert", "data/a.sas7bdat", "-o", "out.csv").stderr
    assert "2 values that are no valid date or time" in said
    assert "--type d=date" in said
    days = ["2003-04-12", "1959-12-31", "2003-04-12", ".A"]
    declare = {"d": {"type": "date"}}
    assert column("data/a.sas7bdat", declare=declare) == days
    assert sascsv.scan("data/a.sas7bdat", declare=declare).collect()["d"].dtype == pl.Date
    study.run(formats=["csv", "parquet"])
    assert capsys.readouterr().err.count("2 values that are no valid date") == 1
    found = study.query(
        kind="filter", from_="a", where="d > '2000-01-01'", config={"options": {"declare": declare}}
    )
    assert len(found) == 2


@pytest.mark.kernel
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_zeroed_block_is_damage(output):
    write_table(Path("in.sas7bdat"), {"n": [*range(9000)], "dx": ["E11", "V5867", ""] * 3000})
    data = bytearray(Path("in.sas7bdat").read_bytes())
    data[40960:45056] = bytes(4096)
    Path("in.sas7bdat").write_bytes(data)
    with pytest.raises(SasCsvError, match=r"damaged.*NUL bytes"):
        sascsv.convert("in.sas7bdat", output)


@pytest.mark.parametrize("texts", [["a", "", "long"], ["ab", ""]])
def test_blank_rows_of_a_file_that_pads_with_nul_are_no_damage(texts):
    pyreadstat.write_sas7bdat(
        pl.DataFrame({"t": texts * 500, "n": [0.0] * len(texts) * 500}), "in.sas7bdat"
    )
    assert column("in.sas7bdat") == texts * 500


def test_a_wide_table_gets_row_groups_of_many_rows():
    frame = pl.DataFrame({f"c{n}": [1.0] for n in range(2000)}).sample(6000, with_replacement=True)
    sascsv.write(frame, "out.parquet")
    assert pq.read_metadata("out.parquet").num_row_groups == 1


@pytest.mark.parametrize("shard_mb", [None, 0.9])
def test_packed_csv_is_one_member_and_one_frame(study, shard_mb):
    (built := mixed_file(25_000)).write(Path("data/a.sas7bdat"))
    study.run(formats=["csv.gz", "csv.zst"], **{"shard_mb": shard_mb} if shard_mb else {})
    member = zlib.decompressobj(31)
    assert member.decompress(Path("results/csv.gz/a.csv.gz").read_bytes()) == expected_csv(built)
    assert (member.eof, member.unused_data) == (True, b"")
    assert zstandard.decompress(Path("results/csv.zst/a.csv.zst").read_bytes()) == expected_csv(
        built
    )
    for extension in ("csv.gz", "csv.zst"):
        cli("verify", "data/a.sas7bdat", f"results/{extension}/a.{extension}")


@pytest.mark.parametrize("extension", ["xpt", "parquet"])
def test_damaged_metadata_is_one_message(extension):
    sascsv.write(pl.DataFrame({"n": [1.0, 2.0], "t": ["a", "b"]}), f"good.{extension}", label="L")
    good, rng, refused = Path(f"good.{extension}").read_bytes(), random.Random(0), 0
    start = 0 if extension == "xpt" else len(good) - 8 - struct.unpack("<I", good[-8:-4])[0]
    for _ in range(600):
        data = bytearray(good)
        data[rng.randrange(start, len(good))] = rng.choice([0, 0xFF, rng.randrange(256)])
        Path(f"in.{extension}").write_bytes(data)
        try:
            sascsv.convert(f"in.{extension}", "out.csv", threads=1)
        except SasCsvError:
            refused += 1
    assert refused


def test_status_survives_logs_that_it_cannot_read(study):
    study.add("a", {"ID": [1]})
    study.configure(formats=["csv"])
    Path("logs/csv/a/1T1.log").mkdir(parents=True)
    Path("logs/csv/a/2T2.log").write_text("2026-01-01T00:00:00 started {}\n")
    Path("logs/csv/a/3T3.log").write_text("2026-01-01T00:00:00 started []\n")
    assert "1 waiting" in cli("status").stdout
