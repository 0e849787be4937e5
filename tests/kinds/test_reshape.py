"""The edges of split, transpose and stream."""

import errno
import glob
import resource
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from support.commands import cli, read_csv, record_of, snakemake

from sascsv import SasCsvError
from sascsv.kinds import split


def test_split_gives_awkward_values_safe_distinct_names(study):
    values = ["../x", "a/b", "a_b", "", "blank", "East", "EAST", "..", "nul", "é" * 200, "é" * 201]
    study.add("a", {"K": values, "N": list(range(len(values)))})
    index = study.query(kind="split", from_="a", by="K", select="N")
    files = {entry["value"]: Path(entry["file"]) for entry in index}
    assert {file.parent.name for file in files.values()} == {"q"}
    assert len({file.name.casefold() for file in files.values()}) == len(values)
    assert [files[value].name for value in ("a_b", "blank", "nul")] == [
        "a_b.csv",
        "blank.csv",
        "_nul.csv",
    ]
    for number, value in enumerate(values):
        assert read_csv("results/queries" / files[value]) == [["K", "N"], [value, str(number)]]


def test_split_in_other_formats_and_a_rerun_leaves_no_stale_file(study):
    study.add("a", {"K": ["x", "2 Y", "x"], "N": [1, 2, ".A"]}, labels={"N": "Count"})
    study.query(kind="split", from_="a", by="K", formats=["parquet", "sas7bdat"])
    assert pl.read_parquet("results/queries/q/x.parquet").rows() == [
        ("x", 1, None),
        ("x", None, "A"),
    ]
    data, meta = pyreadstat.read_sas7bdat("results/queries/q/_2_y.sas7bdat", output_format="dict")
    assert (data["N"], meta.column_labels[1]) == ([2], "Count")
    study.query(kind="split", from_="a", by="K", where="K = 'x'")
    left = sorted(glob.glob("*", root_dir="results/queries/q"))
    assert left == ["x.csv", "x.csv.json", "x.csv.missing"]


@pytest.mark.slow
def test_split_into_ten_thousand_files_under_a_limit_of_256_open_ones():
    pl.DataFrame({"K": [n % 10_000 for n in range(30_000)], "N": range(30_000)}).write_parquet(
        "a.parquet"
    )
    cli("init", ".", "--input", "a.parquet")
    Path("config/config.yaml").write_text(
        "input: a.parquet\nformats: []\nqueries: {q: {kind: split, from: a, by: K}}"
    )
    snakemake(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    assert len(list(Path("results/queries/q").glob("*.csv"))) == 10_000
    assert read_csv("results/queries/q/9999.csv")[1:] == [
        ["9999", str(n)] for n in (9999, 19_999, 29_999)
    ]


def test_split_keeps_row_order_across_bufferfuls(study):
    pl.DataFrame({"K": [n % 3 for n in range(1_500_000)], "N": range(1_500_000)}).write_parquet(
        "data/a.parquet"
    )
    study.run(
        input="data/a.parquet",
        memory_mb=100,
        queries={"q": {"kind": "split", "from": "a", "by": "K"}},
    )
    assert pl.read_csv("results/queries/q/2.csv")["N"].to_list() == list(range(2, 1_500_000, 3))


def test_split_refuses_too_many_values(study, monkeypatch):
    monkeypatch.setattr(split, "MAX_VALUES", 3)
    study.add("a", {"K": [1, 2, 3, 4]})
    with pytest.raises(SasCsvError, match="K has more than 3 values"):
        study.query(kind="split", from_="a", by="K")
    assert not Path("results/queries/q").exists()


def test_transpose_keeps_missing_cells_and_can_be_read_on(study):
    study.add("a", {"ID": [1, 1, 2, 2], "M": [10, 2, 2, 10], "V": [5, None, ".R", 7]})
    wide = {"kind": "transpose", "from": "a", "by": "ID", "names_from": "M", "values_from": "V"}
    study.run(
        queries={"w": wide, "l": {"kind": "transpose", "from": "w", "to": "long", "columns": "V_*"}}
    )
    assert read_csv("results/queries/w.csv") == [
        ["ID", "V_2", "V_10"],
        ["1", "", "5"],
        ["2", ".R", "7"],
    ]
    assert [row["value"] for row in study.result("l")] == ["", "5", ".R", "7"]


def test_two_rows_for_one_cell_are_an_error(study):
    study.add("a", {"ID": [1] * 71, "M": [*range(70), 69], "V": [None] * 71})
    wide = {"kind": "transpose", "from_": "a", "by": "ID", "names_from": "M", "values_from": "V"}
    with pytest.raises(SasCsvError, match="two rows belong to one cell"):
        study.query(**wide)
    assert len(study.query(**wide, where="M < 69")[0]) == 70
    assert study.query(**wide, where="M < 0") == []


@pytest.fixture
def streamed(study):
    study.add("y_1", {"DX": ["042", "E11"], "N": [1, 2]}, labels={"DX": "Diagnosis"})
    study.add("y_2", {"N": [3], "DX": ["250"]})

    def run(**settings):
        study.query(**{"kind": "stream", "from_": "y_*"} | settings)
        return [",".join(row) for row in read_csv("results/queries/q.csv")]

    return run


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"map": "cut -d, -f1"}, ["DX", "042", "E11", "250"]),
        ({"map": "grep 250"}, ["DX,N,source_dataset", "250,3,y_2"]),
        ({"map": "grep nothing"}, ["DX,N,source_dataset"]),
        ({"map": "head -2", "select": "N"}, ["N", "1", "3"]),
        ({"map": "tail -n +2 | wc -l"}, ["column_1", "2", "1"]),
        ({"map": "cat", "reduce": "wc -l", "columns": "lines"}, ["lines", "4"]),
        ({"map": "cat", "reduce": "wc -l", "from_": "y_1"}, ["column_1", "3"]),
        ({"map": "tail -n 1 | cut -d, -f3", "header": False}, ["column_1", "y_1", "y_2"]),
    ],
)
def test_stream_headers(streamed, settings, expected):
    assert streamed(**settings) == expected


def test_stream_keeps_types_and_labels(streamed):
    streamed(map="grep 250")
    columns = record_of("results/queries/q.csv")["columns"]
    assert [(c["type"], c["label"]) for c in columns[:2]] == [("text", "Diagnosis"), ("number", "")]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo no such model >&2; exit 3", "status 3"),
        ("false | cat", "status 1"),
        ("grep -e", "status 2"),
        ("cat; echo one,more", "its line 4"),
        ("tail -n 1 | cut -d, -f3", "may be a header or a row"),
    ],
)
def test_a_failing_program_fails_the_job(streamed, command, message):
    with pytest.raises(SasCsvError, match=message):
        streamed(map=command)
    assert not Path("results/queries/q.csv").exists()
    logs = "".join(path.read_text() for path in Path("logs/queries").rglob("*.log"))
    assert ("said:\n    no such model" in logs) == ("model" in command)


def test_a_changed_script_redoes_the_stream(streamed):
    Path("pick.sh").write_text("cut -d, -f1")
    assert streamed(map="sh pick.sh")[0] == "DX"
    Path("pick.sh").write_text("cut -d, -f2")
    assert streamed(map="sh pick.sh")[0] == "N"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"map": "grep ,y_", "reduce": "wc -l"}, ["column_1", "3"]),
        ({"map": "grep nothing", "reduce": "wc -l"}, ["column_1", "0"]),
        ({"map": "grep -c 250"}, ["column_1", "0", "1"]),
        ({"map": "grep 250 || [ $? = 1 ]"}, ["DX,N,source_dataset", "250,3,y_2"]),
        ({"map": "grep -q 250 && echo 1"}, ["column_1", "1"]),
        (
            {"map": "echo not, even; echo '\"CSV'", "reduce": "wc -l", "header": False},
            ["column_1", "4"],
        ),
        ({"map": "perl -ne 'print if /250/'"}, ["DX,N,source_dataset", "250,3,y_2"]),
        ({"map": "cat", "reduce": "tail -n 1"}, ["DX,N,source_dataset", "250,3,y_2"]),
    ],
)
def test_reduce_gets_what_map_printed(streamed, settings, expected):
    assert streamed(**settings) == expected


@pytest.mark.parametrize(
    "command",
    [
        "grep -v zzz | awk 'NR == 2 {exit 1} {print}'",
        "false | grep nothing",
        "(false | grep nothing)",
        "grep -q zzz; false",
    ],
)
def test_only_a_grep_may_end_with_1(streamed, command):
    with pytest.raises(SasCsvError, match="status 1"):
        streamed(map=command)


def test_a_stream_with_no_room_is_one_message(streamed, monkeypatch):
    def full(*args, **settings):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pyarrow.parquet.ParquetWriter", full)
    with pytest.raises(SasCsvError, match="No space left"):
        streamed(map="cat")


def test_a_value_that_is_also_a_columns_name_is_not_dropped(study):
    study.add("a", {"ID": [1, 2, 3], "STATE": ["NY", "ID", "CA"]})
    query = {"kind": "stream", "from_": "a", "map": "tail -n +2 | cut -d, -f2", "reduce": "sort"}
    with pytest.raises(SasCsvError, match="Set `header`"):
        study.query(**query, columns="state")
    assert len(study.query(**query, columns="state", header=False)) == 3
