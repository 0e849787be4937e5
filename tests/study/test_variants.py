"""Parameters, variants, and the manifest."""

import gzip
import hashlib
import json
import re
import zlib
from pathlib import Path

import pytest
from support.commands import cli, files_below, read_dicts, snakemake
from support.tables import mixed_file

import sascsv
from sascsv import SasCsvError
from sascsv.core.file_bytes import FileBytes

CONFIG = """
params: {least: 2, codes: [a, b], factor: 1}
variants: {strict: {least: 4}, other: {codes: [c], factor: 10}}
queries:
  found: {kind: exact, from: "y*", columns: DX, values: "${codes}"}
  kept: {kind: filter, from: found, steps: {"At least ${least}": "N >= ${least}"}}
  total: {kind: sql, file: total.sql}
  apart: {kind: stream, from: y1, map: "X=3; grep ,${X}$"}
"""


@pytest.fixture
def unrun(study):
    study.add("y1", {"DX": ["a", "b", "c"], "N": [1, 2, 3]})
    study.add("y2", {"DX": ["a", "c"], "N": [4, 5]})
    Path("total.sql").write_text("SELECT ${factor} * sum(N) AS total FROM kept")
    return study


@pytest.fixture
def varied(unrun):
    unrun.run(CONFIG)
    return unrun


def total(folder):
    return read_dicts(f"results/{folder}/total.csv")[0]["total"]


def test_a_variant_writes_what_it_changes_and_shares_the_rest(varied):
    assert [total(f) for f in ("queries", "variants/strict", "variants/other")] == ["6", "4", "80"]
    assert {name.split(".")[0] for name in files_below("results/variants/strict")} == {
        "kept",
        "total",
    }
    assert read_dicts("results/variants/strict/kept.attrition.csv")[1]["step"] == "At least 4"
    assert varied.result("apart") == [{"DX": "c", "N": "3"}]
    assert varied.run() == set()
    assert varied.run(CONFIG.replace("least: 4", "least: 5")) == {
        "variants/strict/kept",
        "variants/strict/total",
    }
    assert varied.run(
        CONFIG.replace("least: 4", "least: 5").replace("factor: 1}", "factor: 2}")
    ) == {
        "queries/total",
        "variants/strict/total",
    }
    assert "strict/kept" in Path("results/report.html").read_text()


@pytest.mark.slow
def test_a_variant_runs_as_jobs_and_is_cleaned_away(varied):
    varied.configure(CONFIG.replace("least: 4", "least: 1"), in_place_mb=0)
    snakemake("-s", sascsv.workflow_root() / "Snakefile", "results/variants/strict/total.csv")
    assert total("variants/strict") == "7"
    varied.run(CONFIG.replace("strict: {least: 4}, ", ""))
    cli("clean", "--yes")
    assert not files_below("results/variants/strict")
    assert varied.run() == set()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("least: 4", "lest: 4", "variants.strict: params has no 'lest'"),
        ("least: 4", "least: NOPE", "variants.strict: queries.kept: steps.At least NOPE"),
        ("strict:", "../up:", "cannot be a folder's name"),
        ("N >= ${least}", "N >= ${codes}", "is a list"),
        ("X=3;", "cat results/queries/kept.csv >/dev/null; X=3;", "which is the main analysis's"),
    ],
)
def test_faults(unrun, old, new, message):
    with pytest.raises(SasCsvError, match=message):
        unrun.run(CONFIG.replace(old, new))


def test_a_negative_value_after_a_minus_starts_no_comment(study):
    study.add("a", {"N": [1]})
    rows = study.query(
        kind="filter", from_="a", compute={"M": "N-${n}"}, config={"params": {"n": -30}}
    )
    assert rows == [{"N": "1", "M": "31"}]


def test_the_run_names_what_a_variant_no_longer_makes(varied, capsys):
    varied.run(CONFIG.replace("least: 4", "least: 2"))
    assert "results/variants/strict/kept.csv" in capsys.readouterr().err


def manifest():
    return json.loads(Path("results/manifest.json").read_text())


def test_the_manifest_names_what_made_the_results(study):
    study.add("a", {"ID": [7654321, 2], "DX": ["Zxqv", "E11"]})
    Path("list.txt").write_text("E11\n")
    Path("q.sql").write_text("FROM found")
    queries = {
        "found": {"kind": "exact", "from": "a", "columns": "DX", "codes": "some"},
        "ids": {"kind": "exact", "from": "a", "columns": "ID", "values": "${id}"},
        "q": {"kind": "sql", "file": "q.sql"},
    }
    study.run(
        codes={"some": "list.txt", "ids": ["7654321"]}, queries=queries, params={"id": 7654321}
    )
    stated = manifest()
    for name, digest in (stated["files"] | stated["config"]["files"]).items():
        assert digest == f"sha256:{hashlib.sha256(Path(name).read_bytes()).hexdigest()}"
    assert list(stated["files"]) == ["list.txt", "q.sql"]
    assert stated["results"]["found"]["reads"] == ["a"]
    assert stated["results"]["q"]["reads_files"] == ["q.sql"]
    assert stated["results"]["q"]["versions"]["sascsv"] == sascsv.__version__
    assert "7654321" not in json.dumps(stated)
    cli("check", "--manifest")

    Path("list.txt").write_text("# the same codes\nE11\n")
    study.add("a", {"ID": [7654321, 3], "DX": ["Zxqv", "E11"]})
    Path("results/queries/q.csv").write_text("ID\n")
    said = cli("check", "--manifest", ok=False).stderr
    for name in ("list.txt", "data/a.sas7bdat", "results/queries/q.csv"):
        assert f"{name}: it has changed" in said
    study.run()
    assert manifest()["files"] != stated["files"]
    cli("check", "--manifest")


@pytest.mark.parametrize(
    "settings", [{}, {"shard_mb": 0.05}, {"options": {"reader": "pyreadstat"}, "shard_mb": 0.05}]
)
def test_an_inputs_checksum_costs_no_extra_read(study, monkeypatch, settings):
    data = mixed_file(3000).to_bytes()
    contents = {
        "a.sas7bdat": data,
        "b.sas7bdat.gz": data,
        "c.csv": b"n\n1\n",
        "d.csv": b"Title here\n\nn,m\n1,2\n",
    }
    for name, content in contents.items():
        Path("data", name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    read, original = [], FileBytes._read_into

    def counted(self, buffer, offset):
        read.append(len(buffer) * (self.path.name == "a.sas7bdat"))
        original(self, buffer, offset)

    monkeypatch.setattr(FileBytes, "_read_into", counted)
    monkeypatch.setattr("sascsv.publish.manifest._QUICK_TO_READ", 0)
    study.run(input="data/*", formats=["csv"], **settings)
    assert "options" in settings or len(data) < sum(read) < 1.5 * len(data)
    assert [own["checksum"] for own in manifest()["inputs"].values()] == [
        f"crc32:{zlib.crc32(content):08x}" for content in contents.values()
    ]


def test_a_users_own_manifest_is_not_replaced(study):
    study.add("a", {"N": [1]})
    Path("results").mkdir()
    Path("results/manifest.json").write_text("{}")
    with pytest.raises(SasCsvError, match=r"manifest\.json: no record shows"):
        study.run(formats=["csv"])
    assert Path("results/manifest.json").read_text() == "{}"


def test_the_report_draws_each_variants_rounded_attrition(study):
    study.add("a", {"N": list(range(200))})
    kept = {"kind": "filter", "from": "a", "steps": {"enough": "N >= ${n}"}, "suppress_below": 11}
    study.run(
        queries={"kept": kept}, params={"n": 50}, variants={"near": {"n": 53}, "far": {"n": 80}}
    )
    page = Path("results/report.html").read_text()
    assert re.findall(r">enough</text>\n.*?n = (\d+)", page) == ["145", "145", "115"]
