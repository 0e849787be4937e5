"""Real catalogs, control datasets, transport files and awkward inputs, with expected values."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support.built_files import write_table
from support.commands import cli, read_csv
from support.corpus import FORMATS_CORPUS, for_each
from support.stored_tables import stored_values

import sascsv
from sascsv.core.options import Options
from sascsv.formats.opening import open_source


def each(kind, keep=lambda entry: True):
    return for_each(kind, keep, FORMATS_CORPUS)


def expected_json(path):
    return json.loads((FORMATS_CORPUS / path).read_text())


def labelled(formats, values, catalog, encoding, **options):
    """A dataset with a column for each format, opened with the catalog."""
    columns = {f"c{n}": column for n, column in enumerate(values)}
    write_table(Path("t.sas7bdat"), columns, dict(zip(columns, formats, strict=True)))
    settings = Options(catalog=str(catalog), catalog_encoding=encoding, **options)
    return open_source(Path("t.sas7bdat"), settings)


def check_formats(catalog, expected, encoding):
    def label(said):
        return said if isinstance(said, str | None) else "nested"

    formats = expected["formats"]
    blanks = [["x" if name.startswith("$") else 1] for name in formats]
    with labelled(formats, blanks, catalog, encoding) as source:
        for column, (name, stated) in zip(source.columns, formats.items(), strict=True):
            found = column.value_labels
            keys = ("start", "end", "start_excluded", "end_excluded")
            assert {(*(getattr(r, k) for k in keys), label(r.label)) for r in found.ranges} == {
                (*(r[k] for k in keys), label(r["label"])) for r in stated["ranges"]
            }, name
            assert label(found.other) == label(stated["other"]), name


@each("sas7bcat")
def test_catalogs_and_their_probes(entry):
    expected, catalog = expected_json(entry["expected"]), FORMATS_CORPUS / entry["path"]
    check_formats(catalog, expected, entry["encoding"])
    probes = expected["probes"]
    names = [probe["format"] for probe in probes]
    values = [[None if p["value"] == "." and p["format"][0] != "$" else p["value"]] for p in probes]
    with labelled(names, values, catalog, entry["encoding"], value_labels=True) as source:
        [found] = source.batches()
    sascsv.convert("t.sas7bdat", "plain.csv")
    for probe, array, plain in zip(probes, found, read_csv("plain.csv")[1], strict=True):
        assert array[0].as_py() == (plain if probe["label"] is None else probe["label"]), probe
    for name in expected["pictures"]:
        with labelled([name], [[1]], catalog, entry["encoding"]) as source:
            assert source.unusual_file["format_not_applied", f"c0 ({name}: a picture)"]


def check_values(source, expected, **options):
    sascsv.convert(source, "t.parquet", raw=True, special_missing="blank", **options)
    wanted = pq.read_table(FORMATS_CORPUS / expected).to_pydict() if expected else {}
    wanted = {name: [None if v == "" else v for v in values] for name, values in wanted.items()}
    assert pq.read_table("t.parquet").to_pydict() == wanted
    cli("verify", source, "t.parquet")


@each("sas7bdat")
def test_odd_datasets_and_control_datasets(entry):
    path = FORMATS_CORPUS / entry["path"]
    check_values(path, entry["expected"], encoding=entry["encoding"])
    if "expected_formats" in entry:
        check_formats(path, expected_json(entry["expected_formats"]), entry["encoding"])


@each("sas7bdat", lambda entry: entry["traits"][0].startswith("declares"))
def test_check_gives_the_line_for_a_wrong_encoding(entry):
    path = FORMATS_CORPUS / entry["path"]
    cli("init", ".", "--input", path)
    line = cli("check", ok=False).stderr.splitlines()[-1].strip()
    assert line == f'datasets: {{"{path.stem}": {{encoding: cp1252}}}}'
    with open("config/config.yaml", "a") as config:
        config.write(line)
    cli("check")


@each("xpt")
def test_transport_files(entry):
    path = FORMATS_CORPUS / entry["path"]
    for member in entry["members"]:
        options = {"member": member["name"] or None, "encoding": member["encoding"]}
        check_values(path, member["expected"], **options)
        assert [c["length"] for c in sascsv.info(path, **options)["columns"]] == member["lengths"]
        for missing in member["special_missings"]:
            assert missing["code"] in stored_values(path, **options)[missing["column"]]
        if "expected_formats" in member:
            check_formats(path, expected_json(member["expected_formats"]), None)


@each("csv")
def test_csv_files(entry):
    path, expected = FORMATS_CORPUS / entry["path"], expected_json(entry["expected"])
    if "no single" in " ".join(entry["traits"]):
        with pytest.raises(sascsv.SasCsvError, match=r"--encoding|--header-line"):
            sascsv.convert(path, "t.csv")
        return
    options = {"no_header": not entry["header"], "date_order": "mdy"}
    if not entry["header"]:
        assert "--no-header" in cli("convert", path, "-o", "t.csv", ok=False).stderr
    assert sascsv.convert(path, "t.csv", **options)["rows"] == entry["lines"] - entry["header"]
    sascsv.convert(path, "t.csv", declare={"*": {"type": "text"}}, **options)
    found = read_csv("t.csv")[not entry["header"] :]
    width = len(found[0])
    assert found == [(line + [""] * width)[:width] for line in expected["lines"]]
