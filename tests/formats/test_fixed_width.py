"""Fixed-width text with its SAS program, against a plain reading in Python."""

import gzip
import random
import re
import zipfile
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from support.commands import cli, read_csv, read_dicts

import sascsv
from sascsv import SasCsvError
from sascsv.formats.fixed_width.pairing import pair

pytestmark = pytest.mark.kernel

CLAIMS = """
/* A header; with a semicolon */
*** It's a comment too ***;
PROC FORMAT;
  INVALUE N3PF '-99' = . '-88' = .A '-66' = .C OTHER = (|3.|);
  INVALUE N8P2F '-9999.99' = . '-8888.88' = .A OTHER = (|8.2|);
  VALUE sexf 1 = 'Male' 2 = "Fe" 'male';
DATA lib.claims (LABEL='Claims');
INFILE 'C:\\data\\claims.asc' LRECL = 45;
ATTRIB KEY LENGTH=8 FORMAT=Z12. LABEL="Record's key"  AGE LENGTH=3 LABEL='Age, ''years''';
INPUT @13 AGE N3PF. @1 KEY 12. @16 PAY N8P2F. SEX 24 DX $ 25-29 @30 NOTE $CHAR4.
      @34 DAY YYMMDD8. WEIGHT 42-45 .2;
FORMAT SEX sexf.;
RUN;
PROC CONTENTS DATA=lib.claims; RUN;
"""
NAMES = ["KEY", "AGE", "PAY", "SEX", "DX", "NOTE", "DAY", "WEIGHT"]


def random_claims(seed, count):
    """Returns the lines, and the rows that CSV should have."""
    rng, lines, rows = random.Random(seed), [], []

    def digits(text, places=0):
        number = Decimal(text).scaleb(-places * ("." not in text)) if text.strip() else None
        return "" if number is None else f"{number.normalize() + 0:f}"

    for _ in range(count):
        key, age = rng.randrange(10**12), rng.choice(["-99", "-88", "-66", "", "-9", "007", "64 "])
        pay = rng.choice(["-9999.99", "-8888.88", "1234", "-.5", f"{rng.random() * 999:.2f}"])
        sex, dx = rng.choice("12 "), rng.choice(["", "E119", " 4019", "  .", 'a,"b'])
        note, weight = rng.choice(["", " x", "."]), str(rng.randrange(10_000))
        day = rng.choice([None, date(1890, 1, 1) + timedelta(rng.randrange(80_000))])
        stamp = f"{day:%Y%m%d}" if day else ""
        lines.append(f"{key:12}{age:>3}{pay:>8}{sex}{dx:5}{note:4}{stamp:8}{weight:>4}")
        special = {"-99": "", "-88": ".A", "-66": ".C", "-9999.99": "", "-8888.88": ".A"}
        numbers = [special.get(age, digits(age)), special.get(pay, digits(pay, 2)), digits(sex)]
        texts = ["" if dx.strip() == "." else dx.strip(), note, str(day or "")]
        rows.append([f"{key:012}", *numbers, *texts, digits(weight, 2)])
    return lines, rows


def convert(program, data, **options):
    Path("load.sas").write_text(program)
    Path("data.dat").write_bytes(data.encode() if isinstance(data, str) else data)
    options = {"layout": "load.sas", "special_missing": "keep"} | options
    record = sascsv.convert("data.dat", "out.csv", **options)
    return read_csv("out.csv")[1:], record


def values(statements, data, infile="", **options):
    return convert(f"data a; infile 'x' {infile}; {statements}", data, **options)[0]


@pytest.mark.parametrize(
    ("start", "end", "last"), [("", "\n", "\n"), ("\ufeff", "\r\n", "\r\n\r\n\x1a"), ("", "\r", "")]
)
def test_random_claims(start, end, last):
    lines, expected = random_claims(len(end), 400)
    rows, record = convert(CLAIMS, start + end.join(lines) + last)
    assert rows == expected
    assert [column["name"] for column in record["columns"]] == NAMES
    assert [column["label"] for column in record["columns"][:2]] == ["Record's key", "Age, 'years'"]
    assert (record["label"], record["columns"][3]["value_labels"]) == (
        "Claims",
        {"1": "Male", "2": "Female"},
    )


def test_parts_rows_archives_and_other_formats_hold_the_same_rows(monkeypatch):
    monkeypatch.setattr("sascsv.formats.csv.write.PIECE_BYTES", 1000)
    lines, expected = random_claims(5, 500)
    program, text = CLAIMS.replace("LRECL", "FIRSTOBS=3 LRECL"), "\n".join(["title", "", *lines])
    assert convert(program, text, threads=3)[0] == expected
    assert convert(program, text, rows=(77, 301))[0] == expected[77:301]
    assert convert(program, text, columns=["DAY", "AGE"])[0] == [[r[6], r[1]] for r in expected]
    parts = [(convert(program, text, part=(n, 7)), read_csv("out.csv"))[1] for n in range(1, 8)]
    assert [row for part in parts for row in part][1:] == expected
    Path("data.asc.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("sub/claims.asc", text)
        archive.writestr("load.sas", program)
    for source, layout, output in [
        ("data.asc.gz", "load.sas", "a.parquet"),
        ("all.zip", "all.zip/load.sas", "a.sas7bdat"),
        ("all.zip/sub/claims.asc", "load.sas", "a.xpt"),
    ]:
        sascsv.convert(source, output, layout=layout)
        sascsv.convert(output, "back.csv", special_missing="keep")
        assert read_csv("back.csv")[1:] == expected
    assert sascsv.scan("data.dat", layout="load.sas").select("AGE").collect().height == 500


@pytest.mark.parametrize(
    ("informat", "cells"),
    [
        ("9.", {"+1.5e3": "1500", "1d-2": "0.01", "-0": "0", ".": "", ".z": ".Z", "._": "._"}),
        ("8.", {"12345678": "12345678", "       7": "7", "7": "7", "00000000": "0"}),
        ("25.3", {"1234": "1.234", "12.5": "12.5", "1234567890123456789": "1234567890123456.8"}),
        ("comma12.2", {"$1,234": "12.34", "(1,000.5)": "-1000.5"}),
        (
            "yymmdd10.",
            {"2016-02-29": "2016-02-29", "99991231": "9999-12-31", "260101": "1926-01-01"},
        ),
        ("mmddyy10.", {"1/2/2015": "2015-01-02", "12312015": "2015-12-31", "010225": "2025-01-02"}),
        ("ddmmyy10.", {"31.01.1959": "1959-01-31"}),
        ("date11.", {"1jan2015": "2015-01-01", "31-DEC-60": "1960-12-31"}),
        ("yymmn6.", {"201507": "2015-07-01"}),
        ("time12.", {"25:03": "25:03:00", "12:00:01.5AM": "00:00:01.5"}),
        ("datetime20.", {"02JAN1959:03:04:05": "1959-01-02 03:04:05"}),
        ("e8601dt19.", {"2015-01-02T23:59:59": "2015-01-02 23:59:59"}),
        ("n2pf.", {"-9": "", "-7": ".B", "-5": ".N", "-4": "-4"}),
        ("n12p2f.", {"-88888888.88": ".A", "-8888.88": "-8888.88", "150": "1.5"}),
        ("date10f.", {"-666666666": ".C", "07/04/1995": "1995-07-04"}),
    ],
)
def test_informats(informat, cells):
    rows = values(f"input x {informat};", "\n".join(cells), "truncover", year_cutoff=1926)
    assert rows == [[cell] for cell in cells.values()]


@pytest.mark.parametrize("field", ["1 2", "- 1", "1x", "1.2.3", "A", "\0\0", "1e", "--1", "1\t"])
def test_an_invalid_number_stops_unless_the_program_or_an_option_allows_it(field):
    data = f"a    1\nb{field:>5}\n"
    with pytest.raises(SasCsvError, match="row 2, column x: the field is not valid"):
        values("input t $ 1 x 2-6;", data)
    assert values("input t $ 1 x ?? 2-6;", data)[1] == ["b", ""]
    _, record = convert("data; infile x; input x 2-6;", data, invalid_numbers="missing")
    assert record["unusual"] == {"invalid_numbers": {"x": 1}}


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("20150229", "not valid"),
        ("00000000", "not valid"),
        ("2015011", "not valid"),
        ("150101", "two digits"),
    ],
)
def test_an_invalid_date(field, cause):
    with pytest.raises(SasCsvError, match=cause):
        values("input x yymmdd8.;", f"{field:8}\n")


def test_short_and_long_lines():
    statements, data = "input a 1-2 b 3-5;", "11222\n334\n"
    with pytest.raises(SasCsvError, match="row 2, column b: the line ends before"):
        values(statements, data)
    for infile, options, last in [
        ("pad missover", {}, "4"),
        ("missover", {}, ""),
        ("", {"short_lines": "pad"}, "4"),
    ]:
        assert values(statements, data, infile, **options) == [["11", "222"], ["33", last]]
    rows, record = convert(f"data; infile x lrecl=5; {statements}", "11222 rest\n")
    assert (rows, record["unusual"]) == ([["11", "222"]], {"long_lines": 1})
    with pytest.raises(SasCsvError, match="its fields have moved"):
        values("input t $ 1-2 a 3-4;", "éa12\n", "lrecl=4")
    assert values("input t $ 1-2 a 3-4;", "éa12\n".encode("cp1252"), "encoding=wlatin1") == [
        ["éa", "12"]
    ]


def test_records_of_a_fixed_length():
    statements = "input t $char2. a 1.;"
    for data, length in ((b"a\n1b 2", 3), (b"a\n1\r\nb 2\r\n", 5)):
        assert values(statements, data, f"recfm=f lrecl={length}") == [["a\n", "1"], ["b", "2"]]
    assert values(statements, b"a 1\nb 2\n", "recfm=f lrecl=3") == [["a", "1"], ["b", "2"]]
    with pytest.raises(SasCsvError, match="row 2, column a"):
        values(statements, b"a 1b ", "recfm=f lrecl=3 pad")
    with pytest.raises(SasCsvError, match="no line ends"):
        values(statements, b"a 1b 2", "lrecl=3")


def test_conditions_treat_missing_values_as_sas_does():
    program = """missing r; input a 1-2 b 3-4 t $ 5-6 flag 7; drop flag;
        if a in (98, 99) then a = .; else if a < 0 then a = .n;
        if flag = 1 and not (1 <= b < 5) then do; b = .b; t = ' '; end;
        if t eq 'zz' or t > 'zz' then t = '';"""
    data = "98 7ab1\n-1 4zz1\n R 9cd0\n 0  ef \n"
    expected = [["", ".B", ""], [".N", "4", ""], [".N", "9", "cd"], ["0", "", "ef"]]
    assert values(program, data) == expected
    assert values(program, data, columns=["t"]) == [row[2:] for row in expected]


def test_lists_pointers_lengths_and_a_second_step():
    program = """proc format; invalue yn (upcase) 'Y' = 1 'N' = 0 8-9 = .d other = _same_;
        filename raw 'x.dat' lrecl=12;
        data a; length last $1 unread 8; infile raw;
        input @3 (dx1-dx3) (2*$1. +1) @1 first yn. @; input +1 second yn1. last $ 8-10 set 11;
        data b; set a; format dx1-dx3 code.; label first = 'One'; run;"""
    rows, record = convert(
        program.replace("@1 first yn. @; input +1", "@1 first yn. @; input"), "y9ab c xyz7\n"
    )
    assert read_dicts("out.csv") == [
        {
            "last": "x",
            "unread": "",
            "dx1": "a",
            "dx2": "b",
            "dx3": "c",
            "first": "1",
            "second": ".D",
            "set": "7",
        }
    ]
    assert (record["columns"][2]["format"], record["columns"][5]["label"]) == ("$CODE.", "One")
    assert len(rows) == 1


def test_long_ids_are_named_and_can_be_kept_as_text():
    program, data = "data; infile x; input id 19.;", "9007199254740993000\n0000000000000000012\n"
    assert convert(program, data)[1]["unusual"] == {"rounded_integers": {"id": 1}}
    assert convert(program, data, declare={"id": {"type": "text"}})[0] == [
        [x] for x in data.split()
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "a = a / 100;",
        "if a = 1;",
        "if a = 1 then delete;",
        "if a = 1 then input b 2;",
        "input b 2;",
        "b = 1;",
        "output;",
        "retain a 0;",
        "rename a = b;",
        "%recode(a);",
        "%include 'more.sas';",
        "array x a; do over x; x = .; end;",
        "run; data b; set a; where a > 1;",
        "label a = 'never closed;",
        "if a = 9 then a = .",
    ],
)
def test_what_may_change_a_value_is_refused_by_line(statement):
    with pytest.raises(SasCsvError, match=r"load\.sas: line 3: "):
        convert(f"data a; infile 'x';\r\ninput a 1;\r\n{statement}", "1\n")


@pytest.mark.parametrize(
    "step",
    [
        "data a; infile x; input a b;",
        "data a; infile x; input a 1 / b 1;",
        "data a; infile x; input a pd4.;",
        "data a; infile x; input a 5-3;",
        "data a; infile x; input @&start a 1.;",
        "data a; infile x dsd; input a 1;",
        "data a; infile x obs=5; input a 1;",
        "data a; infile x lrecl=2; input a 1-3;",
        "data a (keep=a); infile x; input a 1 b 2;",
        "options obs=10; data a; infile x; input a 1;",
        "data a; infile x; input a 2000000;",
    ],
)
def test_an_input_that_is_not_understood_is_refused_by_line(step):
    with pytest.raises(SasCsvError, match=r"load\.sas: line 2: "):
        convert(f"/* */\n{step}", "1\n")


def test_code_in_comments_is_named_and_not_applied():
    program = (
        "/*\nPROC FORMAT; VALUE f 1='x';\n*/ data; infile x; input a 1; /*\n IF a=1 THEN a=.; */"
    )
    rows, record = convert(program, "1\n")
    assert (rows, record["unusual"]) == ([["1"]], {"inactive_code": 1})


def test_a_program_for_several_files():
    program = "data a; infile 'a.dat'; input x 1; data b; infile 'dir/DATA.dat'; input y 2;"
    assert convert(program, "12\n")[0] == [["2"]]
    assert convert(program, "12\n", member="a")[0] == [["1"]]


def test_a_program_as_a_catalog():
    Path("formats.sas").write_text(
        """libname library '.'; %macro x; %mend; data a; input n $; datalines;
        O'Neil
        ; proc format library=library cntlout=x;
        value n (default=9) low - -.5 = 'below' 0, 01 = 'it''s few' 2 <- 5 = [inner.]
          .a = "refused" other = rest;
        value inner 3 = 'three';
        value $ t ' ' = 'blank' a, 'b' = 'letter';
        value broken 1 = 'one' x; run; data x; set y; z = 1;"""
    )
    program = "data; infile x; input n 1-2 t $ 3 b 4; format n n. t t. b broken.;"
    data = "-1a1\n 1b1\n 2 1\n 3c1\n 4c1\n.Ac1\n"
    rows, _ = convert(program, data, catalog="formats.sas", value_labels=True)
    assert [row[0] for row in rows] == ["below", "it's few", "rest", "three", "4", "refused"]
    assert [row[1] for row in rows[:4]] == ["letter", "letter", "blank", "c"]


def test_init_pairs_a_delivery_and_a_study_runs_on_it(study):
    lines, expected = random_claims(9, 300)
    Path("delivery/programs").mkdir(parents=True)
    for name in ("claims_001.dat", "claims_002.dat", "orphan.asc", "README.txt"):
        Path("delivery", name).write_text("\n".join(lines))
    Path("delivery/programs/claims_read_v8.sas").write_text(CLAIMS)
    with zipfile.ZipFile("delivery/other.zip", "w") as archive:
        archive.writestr("OTHER.ASC", "\n".join(lines))
        archive.writestr("load_it.sas", CLAIMS.replace("claims.asc", "other.asc"))
    said = cli("init", "new", "--input", "delivery").stdout
    assert "a study of 3 datasets" in said
    assert "No load program was found for orphan.asc." in said
    assert Path("new/read_sascsv.R").exists()
    drafted = Path("new/config/config.yaml").read_text()
    more = "shard_mb: 0.004\nqueries: {q: {kind: summary, from: claims, by: SEX}}\n"
    Path("config/config.yaml").write_text(drafted + more)
    assert "orphan.asc" in cli("check").stdout
    assert any("/part-" in step for step in study.run())
    for name in ("claims_002", "other/OTHER"):
        assert [row[0] for row in read_csv(f"results/csv/{name}.csv")[1:]] == [
            r[0] for r in expected
        ]
    assert sum(int(row["rows"]) for row in study.result("q")) == 600
    assert study.run() == set()
    Path("delivery/programs/claims_read_v8.sas").write_text(CLAIMS.replace("SEX 24", "SEX 45"))
    assert "csv/claims_001" in study.run()
    assert re.search("fixed-width.*--layout", cli("info", "delivery/orphan.asc", ok=False).stderr)


def test_a_copy_that_changes_values_is_a_dataset_of_its_own():
    load = "input a 1 b 2; run; data tmp; set _last_;"
    with pytest.raises(SasCsvError, match=r"several datasets: A.*TMP"):
        values(f"{load} b = 0; keep b;", "12\n")
    assert values(f"{load} b = 0; keep b;", "12\n", member="a") == [["1", "2"]]
    assert values(f"{load} b = 0; keep b;", "12\n", member="tmp") == [["0"]]
    assert values(f"{load} format b z2.;", "12\n") == [["1", "02"]]
    assert values("input a 1; run; proc sort; by a; data a; set a; a = 3;", "1\n") == [["3"]]


@pytest.mark.parametrize(
    "later",
    [
        "proc sort data=a out=s; by a; data a; set s; if a = 9 then a = .;",
        "proc sql; update a set a = . where a = 9;",
        "proc sort nodupkey; by a;",
        "proc datasets; modify a; rename a = b;",
        "proc stdize data=a out=work.a;",
    ],
)
def test_a_later_step_that_changes_the_dataset_is_refused(later):
    with pytest.raises(SasCsvError, match=r"line 2: this (PROC|step)"):
        values(f"input a 1; run;\n{later}", "9\n")


@pytest.mark.parametrize(
    ("infile", "data", "expected"),
    [
        ("termstr=crlf lrecl=6 pad", "12a\nbc\r\n34defg\r\n", [["12", "a\nbc"], ["34", "defg"]]),
        (
            "recfm=f lrecl=6",
            "12abcd\n4efgh56ijkl",
            [["12", "abcd"], ["\n4", "efgh"], ["56", "ijkl"]],
        ),
        ("pad", "1\n2\x1a", [["1", ""], ["2", ""]]),
        ("", "12éab\n", [["12", "éab"]]),
        ("", "12éabc\n", "fields have moved"),
        ("truncover", "12abcd\r34efgh\n", "other line ends"),
        ("", "", "it is empty"),
    ],
)
def test_line_ends_and_wide_characters(infile, data, expected):
    statements = "input a $char2. b $ 3-6;"
    if isinstance(expected, str):
        with pytest.raises(SasCsvError, match=expected):
            values(statements, data, infile)
    else:
        assert values(statements, data, infile) == expected


def test_lists_of_files_prefixes_and_labels_without_quotes():
    program = """proc format; value $z -1 = 'INAP'; filename in ('x_001.dat' 'x_002.dat') lrecl=4;
        data a; retain dx2 dx1; infile in print; input dx1 $ 1-2 dx2 $ 3-4; format dx: $z.;
        label dx2 = Cost in $1,000s;"""
    rows, record = convert(program, "-1ab\n", value_labels=True)
    assert (rows, record["columns"][0]["label"]) == ([["ab", "INAP"]], "Cost in $1,000s")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("2018/a.dat 2018/a.sas 2019/a.dat", {"2018/a.dat": "2018/a.sas"}),
        ("old/a.dat old/a.sas new/a.dat new/a.SAS", {"old/a.dat": "old/a.sas"}),
        ("d/2018/a.dat p/2018/a.sas p/2019/a.sas", {"d/2018/a.dat": "p/2018/a.sas"}),
        ("NIS_2019_Core.ASC SASLoad_NIS_2018_Core.sas", {}),
        ("hc_209.dat hc_201.sas", {}),
        ("readme.txt load.sas", {}),
        ("adult.dat load.sas", {"adult.dat": "load.sas"}),
        ("h201.dat h201su.txt h209.dat", {"h201.dat": "h201su.txt"}),
        ("da6693.txt sa6693.sas cb6693.txt", {"da6693.txt": "sa6693.sas"}),
        ("medpar18.txt other.dat load.sas", {"medpar18.txt": "load.sas"}),
    ],
)
def test_data_gets_only_its_own_program(names, expected):
    program = "filename in pipe 'gunzip -c /x/medpar*.txt.gz'; data a; infile in; input a 1;"
    for path in (Path("d", name) for name in names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(program + "a = a + 1;" * (path.suffix == ".SAS"))
    found = pair(Path("d"), [Path("d")]).layouts
    assert {str(data)[2:]: str(own)[2:] for data, own in found.items()} == expected
