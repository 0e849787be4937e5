"""The pages that the kernel encodes read the same in every library."""

import math
import random
from datetime import date, datetime, timedelta

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from support.built_files import Built, Var
from support.corpus import CORPUS, entries, for_each, needs_corpus
from support.spark import copy_through_spark

import sascsv
from sascsv.formats.parquet import write

EPOCH = datetime(1960, 1, 1)
FORMATS = {"number": "", "date": "DATE", "datetime": "DATETIME", "time": "TIME"}


def value_of(kind, n):
    """The nth distinct value of a kind: as SAS stores it, and as Python has it."""
    if kind == "number":
        return (value := [0.0, -math.inf, 1e300][n] if n < 3 else (-1) ** n * n / 7), value
    if kind == "date":
        return n - 9, date(1960, 1, 1) + timedelta(n - 9)
    if kind == "datetime":
        return 1000.5 * n - 9e4, EPOCH + timedelta(seconds=1000.5 * n - 9e4)
    if kind == "time":
        return n / 4, (EPOCH + timedelta(seconds=n / 4)).time()
    text = f"{'é' * (n % 2)}{n:x}" + "z" * (n % 80 * (kind == "long"))
    return text, text


def random_table(seed, rows):
    """Its columns' numbers of values lie on both sides of each width, and of each limit."""
    draw, variables, stored, expected = random.Random(seed), [], [], {}
    sizes = [1, 2, 3, 4, 5, 16, 17, 256, 257, 4096, 4097, 20_000, 65_535, 65_536, 300_000]
    for number in range(12):
        kind = draw.choice([*FORMATS, "short", "long"])
        size, gaps = draw.choice(sizes), draw.choice([0, 0, 0.01, 0.6, 1])
        # Runs keep the dictionary until it is full. Without them it is given up early.
        picks = [row * 7 // 8 % size if number % 2 else draw.randrange(size) for row in range(rows)]
        blank = "" if kind in ("short", "long") else None
        pairs = [(blank, None) if draw.random() < gaps else value_of(kind, n) for n in picks]
        length = {"short": 8, "long": 90}.get(kind, 8)
        variables.append(Var(f"c{number}", blank == "", length, FORMATS.get(kind, "")))
        stored.append([pair[0] for pair in pairs])
        expected[f"c{number}"] = [pair[1] for pair in pairs]
    return Built(variables, list(zip(*stored, strict=True)), page_size=65536), expected


def in_each_library(path):
    return (
        pq.read_table(path),
        pl.read_parquet(path).to_arrow(),
        duckdb.read_parquet(path).to_arrow_table(),
    )


def values_of(table):
    """Counts of days and microseconds, since Python lacks some dates and times."""
    frame = pl.from_arrow(table)
    return [frame[name].to_physical().to_list() for name in frame.columns]


@pytest.mark.kernel
@pytest.mark.parametrize(("seed", "rows"), [(0, 1), (1, 9), (2, 300), (3, 5000), (4, 80_000)])
def test_random_tables(seed, rows):
    built, expected = random_table(seed, rows)
    sascsv.convert(built.write("in.sas7bdat"), "out.parquet")
    for table in in_each_library("out.parquet"):
        assert table.to_pydict() == expected
    texts = [c["name"] for c in sascsv.info("in.sas7bdat")["columns"] if c["type"] == "text"]
    assert pq.read_table("out.parquet", read_dictionary=texts).to_pydict() == expected
    sascsv.convert("out.parquet", "again.parquet")  # through Arrow's arrays
    assert pq.read_table("again.parquet").to_pydict() == expected


@pytest.mark.kernel
def test_a_full_dictionary_becomes_a_plain_list():
    numbers = [None if row % 9 == 0 else float(row * 7 // 8) for row in range(170_000)]
    rows = [(n, *["" if n is None else f"{n:.0f}"] * 2) for n in numbers]
    Built([Var("n"), Var("t", True, 8), Var("u", True, 12)], rows, page_size=65536).write(
        "in.sas7bdat"
    )
    sascsv.convert("in.sas7bdat", "out.parquet")
    group = pq.read_metadata("out.parquet").row_group(0)
    assert not any(group.column(n).has_dictionary_page for n in range(3))
    assert pl.read_parquet("out.parquet").rows() == [
        tuple(v if v != "" else None for v in r) for r in rows
    ]


@pytest.mark.kernel
def test_statistics_hold_for_each_row_group(monkeypatch):
    monkeypatch.setattr(write, "row_group_bytes", lambda *_: 65536)
    sascsv.convert(random_table(3, 2000)[0].write("in.sas7bdat"), "out.parquet")
    file, stated = pq.ParquetFile("out.parquet"), 0
    for group in range(file.num_row_groups):
        for place, values in enumerate(file.read_row_group(group).to_pydict().values()):
            found = file.metadata.row_group(group).column(place).statistics
            present = [value for value in values if value is not None]
            assert found.null_count == len(values) - len(present)
            if found.has_min_max:
                assert (found.min, found.max) == (min(present), max(present))
                stated += 1
            else:
                assert not present or max(len(min(present)), len(max(present))) > 60
    assert stated > 20


def test_each_unusual_cell_is_counted_and_each_text_is_one_entry():
    rows = [(b"ab\xff", ".A"), (b"ab\xfe", 1), (b"x\0\0\0", ".A"), ("x", 2)] * 50
    Built([Var("t", True, 4), Var("n")], rows).write("in.sas7bdat")
    record = sascsv.convert("in.sas7bdat", "out.parquet", invalid_text="replace")
    assert record["unusual"] == {"replaced_text": {"t": 100}, "special_missing": {"n": 100}}
    text = pq.read_table("out.parquet", read_dictionary=["t"])["t"]
    assert text.to_pylist() == ["ab\ufffd", "ab\ufffd", "x", "x"] * 50


def test_a_fault_names_its_row_in_any_piece_of_a_row_group(monkeypatch):
    monkeypatch.setattr(write, "PIECE_BYTES", 4096)
    Built([Var("t", True, 40)], [("a",)] * 3000 + [(b"\xff!",)]).write("in.sas7bdat")
    with pytest.raises(sascsv.SasCsvError, match="row 3001, column t"):
        sascsv.convert("in.sas7bdat", "out.parquet")


@pytest.mark.kernel
@for_each("sas7bdat", lambda entry: entry["columns"])
@pytest.mark.slow
def test_real_files(entry):
    sascsv.convert(CORPUS / entry["path"], "out.parquet")
    scanned = sascsv.scan(CORPUS / entry["path"], survey_all=True).collect()
    for table in in_each_library("out.parquet"):
        assert values_of(table) == values_of(scanned.to_arrow())


@needs_corpus
@pytest.mark.slow
def test_spark_reads_the_same():
    sources = [CORPUS / entry["path"] for entry in entries("sas7bdat") if entry["columns"]]
    sources += [random_table(n, 80_000 // 30**n)[0].write(f"{n}.sas7bdat") for n in range(3)]
    paths = [f"{number}.parquet" for number in range(len(sources))]
    for source, path in zip(sources, paths, strict=True):
        sascsv.convert(source, path)
    for path, copy in zip(paths, copy_through_spark(paths), strict=True):
        assert values_of(pq.read_table(copy)) == values_of(pq.read_table(path)), path
