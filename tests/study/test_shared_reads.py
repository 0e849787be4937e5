"""Formats that are due together come from one read of their input."""

import threading
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from support.built_files import Built, Var
from support.commands import files_below, record_of, snakemake

import sascsv
from sascsv.core.file_bytes import FileBytes
from sascsv.core.parallel import ordered_map, waiting
from sascsv.formats.csv import write, write_gzip
from sascsv.formats.parquet import write as parquet
from sascsv.study.runs import cpu_time

VARIABLES = [Var("id"), Var("pay"), Var("day", format="DATE"), Var("note", True, 100)]
ROWS = [(n, n / 2, n, f"note {n % 7}") for n in range(4000)]
QUERY = {"total": {"kind": "summary", "from": "a", "sum": "pay"}}


@pytest.fixture
def passes(study, monkeypatch):
    """A function that gives how often the input was read since its last call."""
    for module in (write, write_gzip, parquet):
        monkeypatch.setattr(module, "PIECE_BYTES", 8192)
    monkeypatch.setattr(parquet, "row_group_bytes", lambda *_: 32768)
    Built(VARIABLES, [*ROWS, (0, ".R", 0, "")], page_size=4096).write("data/a.sas7bdat")
    sizes, original = [], FileBytes._read_into

    def counted(self, buffer, offset):
        sizes.append(len(buffer))
        original(self, buffer, offset)

    def since():
        total = sum(sizes)
        sizes.clear()
        return round(total / Path("data/a.sas7bdat").stat().st_size)

    monkeypatch.setattr(FileBytes, "_read_into", counted)
    return since


def assert_as_if_alone(*formats):
    for extension in formats:
        alone = sascsv.convert("data/a.sas7bdat", f"alone.{extension}")
        made = Path(f"results/{extension}/a.{extension}")
        assert record_of(made)["unusual"] == alone["unusual"]
        if made.is_dir():
            assert pl.read_parquet(made / "*").equals(pl.read_parquet("alone.parquet"))
        else:
            assert made.read_bytes() == Path(f"alone.{extension}").read_bytes()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("formats", [["csv", "parquet"], ["parquet", "csv.gz", "tsv"], ["csv"]])
def test_formats_and_a_query(study, passes, formats, threads):
    study.run(formats=formats, queries=QUERY, threads=threads)
    assert passes() == 1
    assert study.result("total") == [{"rows": "4001", "sum_pay": "3999000"}]
    assert_as_if_alone(*formats)
    assert not Path("results/.work/ahead").exists()
    assert study.run() == set()


def test_shards_with_a_late_special_missing(study, passes):
    study.run(formats=["csv", "parquet"], shard_mb=0.2)
    assert passes() == 1
    assert len(files_below("results/parquet/a.parquet")) > 2
    assert_as_if_alone("csv", "parquet")


@pytest.mark.parametrize("sharding", [{}, {"shard_mb": 0.2}])
def test_a_late_date_that_is_none(study, passes, sharding):
    Built(VARIABLES, [*ROWS, (0, 0, 0.5, "")], page_size=4096).write("data/a.sas7bdat")
    study.run(formats=["csv", "parquet"], **sharding)
    assert_as_if_alone("csv", "parquet")


@pytest.mark.parametrize("sharding", [{}, {"shard_mb": 0.2}])
def test_adding_formats_redoes_no_other(study, passes, sharding):
    study.run(formats=["csv"], queries=QUERY, **sharding)
    passes()
    ran = study.run(formats=["csv", "tsv", "csv.gz"], queries=QUERY, **sharding)
    assert ({name.split("/")[0] for name in ran}, passes()) == ({"tsv", "csv.gz"}, 1)


def test_a_format_that_fails_spoils_no_other(study):
    study.add("a", {"n": [".A"], "n__missing": ["taken"]})
    with pytest.raises(sascsv.SasCsvError, match="two columns would be named"):
        study.run(formats=["csv", "parquet"])
    assert Path("results/csv/a.csv").read_text() == "n,n__missing\n,taken\n"


def test_a_job_of_its_own_makes_only_what_is_asked_for(study, passes):
    study.configure(formats=["csv", "tsv", "parquet"], in_place_mb=0)
    workflow = ["-s", sascsv.workflow_root() / "Snakefile"]
    snakemake(*workflow, "results/tsv/a.tsv")
    assert [path.name for path in Path("results").rglob("a.*sv")] == ["a.tsv"]
    assert not Path("logs/parquet").exists()
    snakemake(*workflow)
    assert Counter(path.parts[1] for path in Path("logs").glob("*/a/*.log")) == Counter(
        ["csv", "tsv", "parquet"]
    )
    assert "Nothing to be done" in snakemake(*workflow)


def test_spare_threads_wait_together_and_compute_one_at_a_time():
    all_waiting, computing = threading.Barrier(3, timeout=30), threading.Lock()

    def work(number):
        with waiting():
            all_waiting.wait()
        assert computing.acquire(blocking=False)
        time.sleep(0.002)
        computing.release()
        return number

    assert list(ordered_map(work, range(9), threads=1, spare=2)) == list(range(9))


def test_steps_that_run_side_by_side_share_the_cpu_time(monkeypatch):
    clock = iter([10, 12, 18, 19])
    monkeypatch.setattr(cpu_time, "time", SimpleNamespace(process_time=lambda: next(clock)))
    first, second = cpu_time.CpuMeter(), cpu_time.CpuMeter()
    assert [first.stop(), second.stop()] == pytest.approx([5, 4])
