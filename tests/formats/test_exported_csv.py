"""CSV as SAS and Excel export it."""

import re
from pathlib import Path

import polars as pl
import pytest
from support.commands import cli, read_csv
from support.stored_tables import stored_values

import sascsv


def converted(text, **options):
    Path("in.csv").write_text(text, "utf-8")
    sascsv.convert("in.csv", "out.csv", **options)
    return read_csv("out.csv")


def column(cells, delimiter=",", name="pay", **options):
    lines = [f"n{delimiter}{name}", *(f'A{delimiter}"{cell}"' for cell in cells)]
    return [row[1] for row in converted("\n".join(lines), **options)[1:]]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["22,600,000", "1,500", "7", ""], {}, ["22600000", "1500", "7", ""]),
        (
            ["$1,200.50", "-$3.00", "($45.10)", "$-2", ".A"],
            {},
            ["1200.5", "-3", "-45.1", "-2", ".A"],
        ),
        (["$45,200", "$107,200"], {}, ["45200", "107200"]),
        (["1.234,50 €", "12,00 €", "."], {"delimiter": ";"}, ["1234.5", "12", ""]),
        (["1 234,75", "5,5"], {"delimiter": ";"}, ["1234.75", "5.5"]),
        (["1'234.5"], {}, ["1234.5"]),
        (["1,500"], {"decimal": "."}, ["1500"]),
        (["1,500"], {"decimal": ","}, ["1.5"]),
        (["1.234.567", "2.000"], {"decimal": ",", "delimiter": ";"}, ["1234567", "2000"]),
        (["01JAN60", "31dec25"], {"year_cutoff": 1926}, ["1960-01-01", "2025-12-31"]),
        (["01JAN26:10:00:00"], {"year_cutoff": 1926}, ["1926-01-01 10:00:00"]),
        (["1/31/99", "2/1/2003"], {"year_cutoff": 1950}, ["1999-01-31", "2003-02-01"]),
    ],
)
def test_amounts_and_short_years(cells, options, expected):
    assert column(cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["$5", "€5"], {}),
        (["192.168.100.200"], {}),
        (["612 345 678"], {}),
        (["250,401,428"], {"name": "dx_list"}),
        (["012,345,678"], {}),
        (["123456789012345.678901"], {"decimal": "."}),
    ],
)
def test_what_only_looks_like_an_amount_stays_text(cells, options):
    assert column(cells, **options) == cells


@pytest.mark.parametrize(
    ("cells", "option"),
    [(["1,500"], "--decimal"), (["€1.500"], "--decimal"), (["01JAN60"], "--year-cutoff")],
)
def test_a_doubt_names_its_option(cells, option):
    with pytest.raises(sascsv.SasCsvError, match=option):
        column(cells)


def test_separators_that_come_late_in_a_long_file():
    assert column(["7"] * 70_000 + ["1,200.50"])[-2:] == ["7", "1200.5"]


@pytest.mark.parametrize("ending", ["\r\n\x1a", "\x1a"])
def test_a_final_ctrl_z(ending):
    assert converted(f"a\r\n1\r\n3{ending}") == [["a"], ["1"], ["3"]]


@pytest.mark.parametrize("text", ["1,2\n3,4\n", "Ann,F\nBob,M\nCat,F\n", "A01,Ann\nB02,Bob\n"])
def test_no_header(text):
    with pytest.raises(sascsv.SasCsvError, match="--no-header"):
        converted(text)
    rows = [line.split(",") for line in text.split()]
    assert converted(text, no_header=True) == [["column_1", "column_2"], *rows]
    cli("convert", "in.csv", "-o", "named.csv", "--no-header", "--names", "a,b")
    assert read_csv("named.csv") == [["a", "b"], *rows]
    with pytest.raises(sascsv.SasCsvError, match="--names gives 3"):
        converted(text, names=["a", "b", "c"])


def test_a_sas_number_as_text_gives_its_digits():
    sascsv.write(
        pl.DataFrame({"ean": [4006381333931, None], "zip": [501, 7]}),
        "t.sas7bdat",
        declare={"zip": {"format": "Z5."}},
    )
    cli("convert", "t.sas7bdat", "-o", "t.parquet", "--type", "*=text")
    assert pl.read_parquet("t.parquet").rows() == [("4006381333931", "00501"), (None, "00007")]
    cli("verify", "t.sas7bdat", "t.parquet")


ROWS = "1,61.5,a\n2,70,b\n3,82,c\n"
CLEAN = {"id": [1, 2, 3], "kg": [61.5, 70, 82], "note": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("id,kg,note\n,kilograms,\n" + ROWS, "line 2 .*--data-line 3", {"data_line": 3}),
        ("id,kg,note\nPerson,Weight,Note\n,(kg),\n" + ROWS, "--data-line 4", {"data_line": 4}),
        (f"id,kg,note\n{ROWS}Total,213.5,\n", "line 5 .*--footer-lines 1", {"footer_lines": 1}),
        (f"id,kg,note\n{ROWS}\nSUM:,213.5,\nSource: our study,,\n", "line 6", {"footer_lines": 2}),
    ],
)
def test_units_and_totals_are_not_taken_for_data(text, message, options):
    Path("t.csv").write_text(text)
    with pytest.raises(sascsv.SasCsvError, match=message):
        stored_values("t.csv")
    assert stored_values("t.csv", **options) == CLEAN


@pytest.mark.parametrize(
    "rows",
    [",kg,NA\n1,70,2\n2,NA,3\n3,1,1", "1,2,3\n2,3,4\nTotal (n=2),5,7", "a,2,3\nb,3,4\nMean,2,3"],
)
def test_other_spellings_of_such_rows(rows):
    Path("t.csv").write_text(f"id,kg,cm\n{rows}\n")
    with pytest.raises(sascsv.SasCsvError, match=r"--(data-line|footer-lines)"):
        stored_values("t.csv")


def test_such_rows_can_be_kept_and_codes_are_not_taken_for_them():
    Path("t.csv").write_text(f"id,kg,note\n,kilograms,\n{ROWS}Total,213.5,\n")
    assert len(stored_values("t.csv", data_line=2, footer_lines=0)["id"]) == 5
    Path("t.csv").write_text("dx,kg\nE119,NA\n4019,1\n2500,2\n")
    assert stored_values("t.csv")["dx"] == ["E119", "4019", "2500"]
    Path("t.csv").write_text("name,result\nann,<5\nbob,12\ncy,13\n")
    assert stored_values("t.csv")["result"] == ["<5", "12", "13"]


def test_blanks_after_a_closing_quote_are_padding():
    Path("t.csv").write_text('"id","note"   \n1,"a "" b"   \n2,"two\nlines" \n"3" ,"c" \n')
    assert stored_values("t.csv") == {"id": [1, 2, 3], "note": ['a " b', "two\nlines", "c"]}


@pytest.mark.parametrize(("name", "options"), [("t.txt", {}), ("t.dat", {"delimiter": "|"})])
def test_delimited_text_under_another_extension(name, options):
    Path(name).write_text(f"id,kg,note\n{ROWS}".replace(",", "|"))
    assert stored_values(name, **options) == CLEAN


@pytest.mark.parametrize("start", [4096, -4096])
def test_a_zeroed_block_is_refused(start):
    data = bytearray(b"id,note\n" + b"".join(b"%d,some text\n" % n for n in range(2000)))
    data[start : (start + 4096) or None] = bytes(4096)
    Path("t.csv").write_bytes(data)
    with pytest.raises(sascsv.SasCsvError, match="NUL bytes"):
        sascsv.convert("t.csv", "t.parquet")


@pytest.mark.parametrize(
    ("end", "dates"),
    [("first", ["2013-07-01", "2012-01-01"]), ("last", ["2013-07-31", "2012-12-31"])],
)
def test_a_partial_date_needs_an_end_of_its_period(end, dates):
    Path("t.csv").write_text("onset\n2013-07-04\n2013-07\n2012\n")
    words = ["convert", "t.csv", "-o", "out.csv", "--type", "onset=date"]
    assert re.search("row 2.*--partial onset=first", cli(*words, ok=False).stderr)
    cli(*words, "--partial", f"onset={end}")
    assert Path("out.csv").read_text().split() == ["onset", "2013-07-04", *dates]
