"""Code lists as people keep them."""

from pathlib import Path

import openpyxl
import pytest

from sascsv import SasCsvError
from sascsv.engine.code_lists.read import CodeList

CODES = ["0389", "250.00", "E11.9", "1E10"]


@pytest.mark.parametrize(
    ("name", "column", "text"),
    [
        ("a.txt", None, "0389\n250.00\nE11.9\n1E10"),
        (
            "a.txt",
            None,
            "\ufeff# Sepsis, diabetes\r\n 0389\xa0\r\n\r\n"
            "250.00\u200b\t\r\nE11.9\r\n1E10\r\n0389\r\n",
        ),
        ("a.txt", None, "Diabetes codes, 2016\n\n0389\n250.00\nE11.9\n1E10\n"),
        ("a.csv", None, "Code\n0389\n250.00\nE11.9\n1E10\n"),
        ("a.csv", None, '"0389"\n250.00\nE11.9\n1E10\n'),
        (
            "a.csv",
            "icd",
            'My list;;\n;;\nWhat; ICD ;\n"a;b";0389;\n;;\n'
            "b, c;250.00;\n;E11.9;\nd;1E10;\nno code;;\n",
        ),
        ("a.tsv", "code", "text\tcode\na, b\t0389\n\t250.00\n\tE11.9\n\t1E10\n"),
    ],
)
def test_text_files(name, column, text):
    Path(name).write_text(text, "utf-8", newline="")
    assert CodeList(file=name, column=column).read() == CODES


def workbook(rows, formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in formats:
        book.active[cell].number_format = number_format
    book.create_sheet("Empty")
    book.save("a.xlsx")


def test_excel_cells_are_read_as_they_are_shown():
    rows = [
        ["Diabetes"],
        [],
        ["Code", "Text"],
        [389],
        [250],
        ["E11.9\xa0", "x"],
        [],
        ["1E10"],
        [4019],
        [401.9],
    ]
    workbook(rows, [("A4", "0000"), ("A5", "0.00")])
    assert CodeList(file="a.xlsx", column="code").read() == [*CODES, "4019", "401.9"]


@pytest.mark.parametrize(
    ("column", "text", "message"),
    [
        (None, "", "the code list is empty"),
        ("code", "code,text\n ,x\n", "the code list is empty"),
        ("code", "code\n1\n6.818E+10\n", "line 3 holds 6.818E\\+10"),
        ("code", 'code;x\n"6,818E+10";x\n', "line 2 holds"),
        ("cod", "code,text\n1,x\n", "Did you mean 'code'"),
        (None, "icd,text\n1,x\n", "several columns"),
        ("code", "text,code\na, b,1\n", "line 2 has more fields"),
    ],
)
def test_faults_name_the_file(column, text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(SasCsvError, match=f"a.csv: .*{message}"):
        CodeList(file="a.csv", column=column).read()


def test_a_number_whose_digits_excel_lost_is_refused():
    workbook([["code"], [12345678901234567]])
    with pytest.raises(SasCsvError, match="row 2 holds"):
        CodeList(file="a.xlsx").read()


def test_dots_padding_and_short_codes_in_a_query(study, capsys):
    study.add("a", {"DX": ["E119", "E11.9", "0389", "389", "4019"]})
    query = {"kind": "exact", "from_": "a", "columns": "DX", "codes": "c"}

    def found(**code_list):
        return [row["DX"] for row in study.query(config={"codes": {"c": code_list}}, **query)]

    assert found(values=["E11.9"], ignore_dots=True) == ["E119", "E11.9"]
    assert found(values=["389", "4019"]) == ["389", "4019"]
    assert "1 of its codes are shorter" in capsys.readouterr().err
    assert found(values=["389", "4019", "9999"], pad=4) == ["0389", "4019"]
    assert "1 of its 3 codes match no row" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "codes"),
    [
        (
            "a.txt",
            "insulin lispro\nglipizide\ninsulin\n",
            ["insulin lispro", "glipizide", "insulin"],
        ),
        ("a.txt", "ICD-10 codes\nE11.9  # type 2\n'E10',\n\"0389\"\n", ["E11.9", "E10", "0389"]),
        ("a.csv", 'code,size\n="0389",5"\nE11,"two\nlines"\n', ["0389", "E11"]),
    ],
)
def test_no_code_is_lost_or_left_in_its_wrapping(name, text, codes):
    Path(name).write_text(text)
    assert CodeList(file=name).read() == codes


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'code,meaning\nE11,"Type 2\nE10,Type 1\n', "line 2 has a quote that is not"),
        ("a.txt", "E11.9\tType 2\n", "several columns"),
        ("a.txt", "E10\nE11.9, E11.8, 250.00\n", "line 2 holds several codes"),
    ],
)
def test_what_would_match_nothing_is_refused(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(SasCsvError, match=message):
        CodeList(file=name).read()


def test_codes_and_headings_that_are_padded_inside_single_quotes():
    Path("a.csv").write_text("'ICD CODE ','GROUP'\n'25000','1  '\n'4019 ','2  '\n'486  ','2  '\n")
    for heading in ("ICD CODE", "'ICD CODE '"):
        assert CodeList(file="a.csv", column=heading).read() == ["25000", "4019", "486"]


def test_a_code_that_is_padded_inside_double_quotes():
    Path("a.txt").write_text('"E119 "\n"4019"\n')
    assert CodeList(file="a.txt").read() == ["E119", "4019"]


def test_a_line_break_in_a_cell_parts_codes_but_not_a_range():
    Path("a.csv").write_text('code\n"4019\n25000"\nE11\n')
    assert CodeList(file="a.csv").read() == ["4019", "25000", "E11"]
    book = openpyxl.Workbook()
    for cell in ("code", "I10\r\nI11", "250.00-\n250.93"):
        book.active.append([cell])
    book.save("a.xlsx")
    assert CodeList(file="a.xlsx", patterns=True).read() == ["I10", "I11", "250.00-250.93"]


def test_numeric_ids_of_several_lengths_get_no_note_on_leading_zeros(study):
    ids = [201826, 443238, 77777]
    study.add("a", {"CONCEPT": ids, "TEXT": list(map(str, ids))})
    find = {"kind": "exact", "from": "a", "codes": "ids"}
    queries = {name: find | {"columns": name} for name in ("CONCEPT", "TEXT")}
    study.run(codes={"ids": ids}, queries=queries)
    for name in ("CONCEPT", "TEXT"):
        said = Path(f"results/.work/results/{name}.parquet.json").read_text()
        assert ("lost leading zeros" in said) == (name == "TEXT")
