"""What holds for every kind that mines data."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sascsv.core.errors import SasCsvError


def queries(x="X", code="CODE", **more):
    own = {
        "profile": {},
        "correlate": {"columns": [x, "Y"]},
        "density": {"column": x, "by": [code]},
        "associations": {"columns": [code], "by": ["ID"]},
        "mixture": {"response": x, "covariates": ["Y"], "components": [1, 2], "starts": 2},
    }
    return {kind: {"kind": kind, "from": "a"} | keys | more for kind, keys in own.items()}


def columns(rows, codes=("A", "B", "C")):
    random = np.random.default_rng(11)
    return {
        "ID": random.integers(0, rows // 3, rows).astype(float),
        "X": random.normal(5 * random.integers(0, 2, rows)),
        "Y": random.normal(size=rows),
        "CODE": random.choice(codes, rows).tolist(),
    }


def figure_text(name):
    return "".join(ElementTree.parse(f"results/queries/{name}.svg").getroot().itertext())


@pytest.mark.slow
def test_same_bytes_at_any_thread_count(study):
    pq.write_table(pa.table(columns(140_000)), "data/a.parquet", row_group_size=30_000)
    outputs = []
    for threads in (1, 4):
        shutil.rmtree("results", ignore_errors=True)
        study.run(input="data/a.parquet", queries=queries(), threads=threads)
        files = [f for f in Path("results/queries").iterdir() if f.suffix in (".csv", ".svg")]
        outputs.append({file.name: file.read_bytes() for file in files})
    assert len(outputs[0]) == 11
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("more", [{}, {"suppress_below": 11}])
def test_an_empty_input_is_a_result(study, more):
    study.add("a", columns(30))
    own = queries(where="ID < 0", **more) | {"mixture": queries(where="ID < 0")["mixture"]}
    study.run(queries=own, person="ID")
    for kind in ("density", "associations", "mixture"):
        assert study.result(kind) == []
        assert "nothing to show" in figure_text(kind)
    assert [row["r"] for row in study.result("correlate")] == [""] * 4
    assert [row["rows"] for row in study.result("profile")] == ["" if more else "0"] * 4


def test_users_text_stays_text(study):
    name, data = "$\\x$ \"'<b>", columns(90, ["$\\bad{$", "_it's\x01", "糖尿病"])
    data[name], data["value"] = data.pop("X"), data.pop("CODE")
    pq.write_table(pa.table(data), "data/a.parquet")
    study.run(input="data/a.parquet", queries=queries(name, "value"))
    for kind in ("profile", "correlate", "density", "mixture"):
        assert name in figure_text(kind)
    for kind in ("density", "associations"):
        assert all(code in figure_text(kind) for code in ("$\\bad{$", "_it's", "糖尿病"))
    assert "show data values" in Path("results/report.html").read_text()


@pytest.mark.parametrize("kind", ["correlate", "density", "mixture"])
def test_text_for_a_number_is_refused_before_any_job(study, kind):
    study.add("a", columns(30))
    with pytest.raises(SasCsvError, match="CODE holds text"):
        study.run(queries={kind: queries("CODE")[kind]})
    assert not Path("results/queries").exists()


def test_planning_draws_nothing_and_imports_no_mining_library(study):
    study.add("a", columns(30))
    study.configure(queries=queries())
    script = "from sascsv.commands.check import Origin, check_study; check_study(Origin())"
    script += "; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sascsv.kinds.mining.mixture.query" in modules
    assert not {"matplotlib", "scipy"} & set(modules)
    assert not Path("results/queries").exists()


def test_the_booleans_and_decimals_of_a_query(study):
    study.add("data", columns(90))
    sql = "SELECT ID::INT AS ID, X::DECIMAL(9, 2) AS X, Y, Y > 0 AS CODE FROM data"
    study.run(queries={"a": {"kind": "sql", "sql": sql}} | queries())
    assert {study.result("profile")[-1][top] for top in ("top1", "top2")} == {"0", "1"}
    assert {row["CODE"] for row in study.result("density")} == {"0", "1"}
    assert {row["antecedent"] for row in study.result("associations")} == {"0", "1"}
