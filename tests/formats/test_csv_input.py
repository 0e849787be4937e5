"""CSV as people save it gives the clean file's values, or a message. It is never misread."""

import csv
import gzip
import io
import random
from pathlib import Path

import pyarrow as pa
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support.commands import files_below
from support.stored_tables import described, stored_values

import sascsv
from sascsv.formats.csv import cells as cells_module
from sascsv.formats.csv.parse_values import parse_numbers

pytestmark = pytest.mark.kernel

CLEAN = "id,zip,pay,seen,note\n1,00501,12.5,2016-01-28,café\n2,10001,,2016-02-03,NA\n3,,-3,,x y\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def saved(content, name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def converted(content, **options):
    sascsv.convert(saved(content), "out.csv", **options)
    return Path("out.csv").read_bytes().decode()


def column_file(cells):
    out = io.StringIO()
    csv.writer(out).writerows([("n", "x"), *enumerate(cells)])
    return saved(out.getvalue())


def with_dates(first, second):
    return CLEAN.replace("2016-01-28", first).replace("2016-02-03", second)


SAME_TABLE = {
    "clean": CLEAN,
    "BOM": "\ufeff" + CLEAN,
    "BOM and quotes": '\ufeff"id"' + CLEAN[2:],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks after commas": CLEAN.replace(",", ", "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "empty rows": CLEAN.replace("\n", "\n,,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "a comma after each row": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "title": "Visits\n" + CLEAN,
    "titles and a gap": "Visits, by person\nSaved 2016-03-01\n\n" + CLEAN,
    "padded title": "Visits;;;;\nSaved;2016-03-01;;;\n;;;;\n" + SEMICOLONS,
    "day first": with_dates("28.01.2016", "3.2.2016"),
    "month first": with_dates("1/28/2016", "02/03/2016"),
    "SAS dates": with_dates("28JAN2016", "03FEB2016"),
    "month names": with_dates('"January 28, 2016"', "3 Feb 2016"),
    "slashes": with_dates("2016/01/28", "2016/2/3"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table_saved_another_way(content):
    assert converted(content) == CLEAN
    sascsv.convert("in.csv", "out.sas7bdat")
    assert stored_values("out.sas7bdat") == {
        "id": [1, 2, 3],
        "zip": ["00501", "10001", ""],
        "pay": [12.5, ".", -3],
        "seen": [20481, 20487, "."],
        "note": ["café", "NA", "x y"],
    }


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        (CLEAN.encode("cp1252"), "line 2 .*--encoding", {"encoding": "cp1252"}, CLEAN),
        (CLEAN.encode("utf-16"), "line 1 .*--encoding", {"encoding": "utf-16"}, CLEAN),
        ("d\n01/02/2016\n", "column d .*--date-order", {"date_order": "dmy"}, "d\n2016-02-01\n"),
        ("a;b\n1.234;x\n", "column a, .*--decimal", {"decimal": "."}, "a,b\n1.234,x\n"),
        ('a,b\n"1,234",x\n', "column a, .*--decimal", {"decimal": ","}, "a,b\n1.234,x\n"),
        ('a,b\n"1,2",x\n', "column a, .*--decimal", {"decimal": "."}, 'a,b\n"1,2",x\n'),
        ("a,b;c\nd,e;f\n", "--delimiter", {"delimiter": ";"}, '"a,b",c\n"d,e",f\n'),
        ("1,x\n2,y\n", "line 1 looks like data", {"header_line": 1}, "1,x\n2,y\n"),
        ("a,\nx,y\nz,w\n", "line 1.*line 2.*--header-line", {"header_line": 2}, "x,y\nz,w\n"),
        ("Pay\nid,2019\na,1\n", "line 1.*line 2", {"header_line": 2}, "id,2019\na,1\n"),
        ("My ids\n\nid\n1\n2\n", "line 1.*line 3", {"header_line": 3}, "id\n1\n2\n"),
        ("Full name\nDoe, J\nRoe, R\n", "--delimiter", {"delimiter": "tab"}, None),
        ("d\n1/28/16\n", "two-digit years", {"declare": {"d": {"type": "text"}}}, "d\n1/28/16\n"),
    ],
)
def test_what_is_ambiguous_names_its_option(content, message, options, expected):
    with pytest.raises(sascsv.SasCsvError, match=rf"^in\.csv: .*{message}"):
        converted(content)
    assert converted(content, **options) == (expected or 'Full name\n"Doe, J"\n"Roe, R"\n')


@pytest.mark.parametrize("rows_before", [3, 30_000])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b"1,secret,3\n", "has 3 field"),
        (b"secret\n", "has 1 field"),
        (b'1,"secret\n2,"b"\n', "has a quote"),
        (b'1,"secret\n', "has a quote"),
        (b'1,"secret"b\n', "has a quote"),
        (b"1,secr\xe9t\n", "is not valid utf-8"),
    ],
)
def test_a_bad_row_is_an_error_with_its_line(rows_before, bad, message):
    content = b"a,b\n" + b'1,"x\ny"\n' * rows_before + bad + b"3,c\n"
    with pytest.raises(sascsv.SasCsvError, match=f"line {2 + 2 * rows_before} {message}") as raised:
        converted(content)
    assert "secr" not in str(raised.value)
    assert files_below(".") == ["in.csv"]


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "00501"],
        ["1", "12345678901234567"],
        ["1", "9007199254740993"],
        ["1", "1E10"],
        ["1", "+49123"],
        ["1", "NA"],
        ["1", "inf"],
        ["1", "5."],
        ["1", "-"],
        ["F", "F"],
        ["250.00", "401.9"],
        ["428.0", "428"],
        ["0.1234567890123456789", "1"],
        ["12:30", "01:15"],
        ["2016-01-08", "2016-02-30"],
        ["2016-01-08", "0000-00-00"],
        ["2016-01-08", "5"],
        ["13/01/2016", "01/13/2016"],
        ["2016-01-08T10:00:00+02:00"],
        ['5" pipe', " a"],
    ],
    ids=" ".join,
)
def test_doubtful_columns_stay_text(cells):
    assert stored_values(column_file(cells))["x"] == cells


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["9007199254740992", "-0.5", ".5", " 7 "], "number", [2**53, -0.5, 0.5, 7]),
        (["12.50", "3.25", "0"], "number", [12.5, 3.25, 0]),
        (["3.0", "0.25", "1e-05", "1.5E10"], "number", [3, 0.25, 1e-5, 1.5e10]),
        (["1", ".A", "."], "number", [1, ".A", "."]),
        (["1960-01-02", ".B", "9999-12-31"], "date", [1, ".B", 2_936_547]),
        (["1960-01-01T00:01:00.25Z", "1960-01-02"], "datetime", [60.25, 86_400]),
        (["01JAN1960:01:00:00", "1/1/1960 1:00 PM"], "datetime", [3600, 46_800]),
        (["25:30:00", "-00:00:01.5", ""], "time", [91_800, -1.5, "."]),
        (["", ""], "text", ["", ""]),
    ],
)
def test_types(cells, kind, values):
    assert stored_values(column_file(cells))["x"] == values
    assert described(sascsv.info("in.csv"), "type")["x"] == kind


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("389", "0389", ["389", "0389"]),
        ("389", "V5867", ["389", "V5867"]),
        ("11", "10.6", [11, 10.6]),
        ("", "1960-01-02", [".", 1]),
        ("1960-01-02", "1960-01-01 00:00:05", [86_400, 5]),
        ("02/01/1960", "13/01/1960", [1, 12]),
        ("a", "a much longer text", ["a", "a much longer text"]),
    ],
)
def test_the_last_row_counts(usual, last, expected):
    sascsv.convert(column_file([usual] * 80_000 + [last]), "t.sas7bdat")
    assert stored_values("t.sas7bdat")["x"] == expected[:1] * 80_000 + expected[1:]


def test_numbers_are_those_that_python_reads():
    generator = random.Random(1)
    texts = [
        repr(generator.uniform(-1, 1) * 10.0 ** generator.randint(-30, 15)) for _ in range(5000)
    ]
    texts += [str(generator.randrange(10 ** generator.randint(1, 15))) for _ in range(5000)]
    texts += [f"{generator.uniform(0, 9999):.{generator.randint(1, 9)}f}" for _ in range(5000)]
    parsed = parse_numbers(pa.array(texts), ".", lossless=True)
    assert parsed.rows == len(texts)
    assert parsed.numbers.tolist() == list(map(float, texts))


@pytest.mark.parametrize("text", ["1:", "/1", "1é", "٣", "1 2", "1\0", "00", "01234567"])
def test_neighbours_of_digits_are_not_digits(text):
    assert parse_numbers(pa.array(["12345678", text]), ".", lossless=True).rows == 1


@given(rows=st.lists(st.tuples(*[st.text('a,"\r\n\ufeffé', min_size=1)] * 2), min_size=1))
def test_blocks_may_end_anywhere(rows):
    out = io.StringIO()
    csv.writer(out).writerows([("x", "y"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells_module, "_MAX_BLOCK", 3)
        values = stored_values(saved(out.getvalue()), delimiter=",", header_line=1)
    assert list(zip(*values.values(), strict=True)) == rows


def test_stray_quotes_join_no_rows():
    assert stored_values(saved('n,x\n1,5" a\n2,"b\nc"\n3,6" d\n'))["x"] == ['5" a', "b\nc", '6" d']


def test_what_is_left_out_is_counted():
    record = sascsv.convert(saved("Title\n\na,b\n1,2\n\n,\n3,4\n"), "out.csv")
    assert (record["rows"], record["unusual"]) == (2, {"empty_rows": 2, "lines_above_header": 2})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n", {"a": [], "b": []}),
        ("a", {"a": []}),
        ('a\n1\n""\n\n2\n', {"a": [1, ".", 2]}),
        ("Person id\n1\n2\n", {"Person id": [1, 2]}),
        (",a\n0,x\n", {"column_1": [0], "a": ["x"]}),
        ("a,A, a \nx,y,z\n", {"a": ["x"], "A_2": ["y"], "a_3": ["z"]}),
        ("state,2019,2020\nNY,1,2\n", {"state": ["NY"], "2019": [1], "2020": [2]}),
        ("a;b\n1,234;5,678\n", {"a": [1.234], "b": [5.678]}),
    ],
)
def test_small_tables(content, expected):
    assert stored_values(saved(content)) == expected


@pytest.mark.parametrize("content", ["", "\n\n", "\ufeff"])
def test_an_empty_file_is_refused(content):
    with pytest.raises(sascsv.SasCsvError, match="no header row"):
        converted(content)


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("zst", zstandard.compress)])
def test_packed_files_whole_and_cut_off(suffix, pack):
    packed = pack(("n\n" + "".join(f"{n}\n" for n in range(100_000))).encode())
    assert stored_values(saved(packed, f"in.csv.{suffix}")) == {"n": list(range(100_000))}
    with pytest.raises(sascsv.SasCsvError, match="damaged or cut off"):
        stored_values(saved(packed[:-50], f"in.csv.{suffix}"))


@pytest.mark.parametrize(
    ("cells", "declared", "expected"),
    [
        (["007", "1E3"], {"type": "number"}, [7, 1000]),
        (["19600102"], {"type": "date"}, [1]),
        (["1960-01-02 00:00:00"], {"type": "date"}, [1]),
        (["1960-01-02 00:00:00"], {"format": "DATE9."}, [1]),
        (["1960-01-02"], {"format": "DATETIME20."}, [86_400]),
        (["1"], {"format": "DATE9."}, [1]),
        (["01:30"], {"type": "time"}, [5400]),
        (["5"], {"format": "$5."}, ["5"]),
    ],
)
def test_declared_types(cells, declared, expected):
    sascsv.convert(column_file(cells), "t.sas7bdat", declare={"x": declared})
    assert stored_values("t.sas7bdat")["x"] == expected


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "V5867"], "number"),
        (["1", "12345678901234567"], "number"),
        (["2016-01-08", "2016-02-30"], "date"),
        (["2016-01-08", "2016-01-08 10:00"], "date"),
    ],
)
def test_a_value_that_does_not_fit_its_declared_type(cells, kind):
    with pytest.raises(sascsv.SasCsvError, match=f"row 2, column x: the value is not a {kind}"):
        sascsv.convert(column_file(cells), "t.sas7bdat", declare={"x": {"type": kind}})


def test_chosen_rows_and_columns():
    name = column_file(["01/02/2016"] * 90_000)
    assert stored_values(name, columns=("n",), rows=(70_000, 70_002)) == {"n": [70_000, 70_001]}


def test_diagnosis_codes_keep_their_zeros_and_amounts_are_numbers():
    Path("in.csv").write_text("DX1,pay\n250.00,12.50\n401.90,3.00\n")
    assert stored_values("in.csv") == {"DX1": ["250.00", "401.90"], "pay": [12.5, 3]}


@pytest.mark.parametrize("amount", ["1 234,75", "1\xa0234,75", "1.234,75", "1,234.75"])
def test_thousands_separators_are_read(amount):
    Path("in.csv").write_text(f"id;pay\n123 456 789;12\n234 567 890;{amount}\n")
    assert stored_values("in.csv") == {"id": ["123 456 789", "234 567 890"], "pay": [12, 1234.75]}


def test_na_is_missing_in_a_declared_column_only():
    Path("in.csv").write_text("pay,day,state\nNA,NA,NA\n2,1960-01-02,3\n")
    sascsv.convert(
        "in.csv", "out.csv", declare={"pay": {"type": "number"}, "day": {"type": "date"}}
    )
    assert stored_values("out.csv") == {"pay": [".", 2], "day": [".", 1], "state": ["NA", "3"]}
