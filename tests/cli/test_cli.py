"""The command, as a user meets it."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest
from support.built_files import Built, Var
from support.commands import BIN, cli, files_below, read_csv, record_of
from support.tables import expected_csv, mixed_file

from sascsv.cli import main
from sascsv.core.parallel import allowed_threads, cpu_quotas


@pytest.fixture
def built():
    built = mixed_file(2000)
    built.write("in.sas7bdat")
    return built


def test_convert_leaves_the_output_and_its_record(built):
    assert cli("convert", "in.sas7bdat", "-o", "new/out.csv", umask=0o007).stdout == ""
    data, record = Path("new/out.csv").read_bytes(), record_of("new/out.csv")
    assert data == expected_csv(built)
    assert files_below("new") == ["out.csv", "out.csv.json", "out.csv.missing"]
    assert {Path("new", name).stat().st_mode & 0o777 for name in files_below("new")} == {0o660}
    assert (record["rows"], record["checksum"]) == (2000, f"crc32:{zlib.crc32(data):08x}")
    assert record["columns"][2] == {
        "name": "day",
        "type": "date",
        "label": "",
        "format": "DATE9.",
        "length": 4,
    }


def test_options_reach_the_conversion(built):
    options = ["--columns", "id, day", "--rows", "3:5", "--raw", "--threads", "1"]
    rows = [f"{row[0]},{'' if row[2] is None else row[2]}" for row in built.rows[3:5]]
    assert cli("convert", "in.sas7bdat", "-o", "-", *options).stdout.split() == ["id,day", *rows]


def test_a_closed_pipe_ends_quietly():
    mixed_file(30_000).write("in.sas7bdat")
    done = subprocess.run(
        f"{BIN}/sascsv convert in.sas7bdat -o - | head -1", shell=True, capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"id,code,day,pay,note,small,at\n", b"")


def test_a_folder_converts_every_good_file_and_names_the_bad_one(built):
    built.write("delivery/a.sas7bdat")
    built.write("delivery/sub/it's, $b.SAS7BDAT")
    Path("delivery/bad.sas7bdat").write_bytes(b"no")
    done = cli("convert", "delivery", "-o", "out", "--to", "tsv", ok=False)
    assert "1 of 3 files failed:\ndelivery/bad.sas7bdat" in done.stderr
    assert Path("out/sub/it_s___b.tsv").read_bytes() == expected_csv(built, delimiter="\t")
    assert Path("out/a.tsv").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["absent.sas7bdat", "-o", "out.csv"], "absent.sas7bdat: cannot read"),
        (["in.sas7bdat", "-o", "in.sas7bdat"], "the output is the input"),
        (["in.sas7bdat", "-o", "link.csv"], "the output is the input"),
        (["in.sas7bdat", "-o", "out.doc"], "the extension must name a format"),
        (["in.sas7bdat", "-o", "in.sas7bdat/out.csv"], "cannot write"),
        (["in.sas7bdat", "-o", "/proc/out.csv"], "cannot write"),
        (["in.sas7bdat", "-o", "folder.csv"], "taken by a folder"),
        (["in.sas7bdat", "-o", "out.csv", "--columns", "pai"], "Did you mean 'pay'"),
        (["in.sas7bdat", "-o", "out.csv", "--encoding", "klingon"], "no encoding 'klingon'"),
        (["in.sas7bdat", "-o", "out.csv", "--encoding", "utf-16"], "does not store text as utf-16"),
        (["in.sas7bdat", "-o", "out.csv", "--part", "3/2"], "part must be I/N"),
        (["in.sas7bdat", "-o", "out.csv", "--rows", "5:2"], "rows must be START:STOP"),
    ],
)
def test_a_fault_is_one_line_and_changes_nothing(built, args, message):
    Path("link.csv").symlink_to("in.sas7bdat")
    Path("folder.csv").mkdir()
    before = files_below(".")
    [line] = cli("convert", *args, ok=False).stderr.splitlines()
    assert message in line
    assert files_below(".") == before
    assert Path("in.sas7bdat").read_bytes() == built.to_bytes()


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.csv.gz", "out.sas7bdat"])
def test_a_write_that_runs_out_of_room_keeps_the_earlier_output(built, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    Path(output).write_text("earlier")
    assert (
        f"{output}: cannot write"
        in cli("convert", "in.sas7bdat", "-o", output, ok=False, preexec_fn=limit).stderr
    )
    assert Path(output).read_text() == "earlier"
    assert files_below(".") == ["in.sas7bdat", output]


def test_a_full_disk_is_named(built):
    with open("/dev/full", "w") as full:
        command = [BIN / "sascsv", "convert", "in.sas7bdat", "-o", "-"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left on device. Free some space" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_conversion_leaves_no_output_and_the_next_one_tidies_up(number):
    mixed_file(60_000).write("in.sas7bdat")
    command = ["convert", "in.sas7bdat", "-o", "out.csv"]
    process = subprocess.Popen([BIN / "sascsv", *command, "--reader", "pyreadstat"])
    while process.poll() is None and not list(Path().glob(".*/*/out.csv")):
        time.sleep(0.005)
    process.send_signal(number)
    assert process.wait() != 0
    assert not Path("out.csv").exists()
    assert (files_below(".") == ["in.sas7bdat"]) == (number == signal.SIGTERM)
    cli(*command)
    assert files_below(".") == ["in.sas7bdat", "out.csv", "out.csv.json", "out.csv.missing"]


def test_a_terminal_gets_a_progress_bar(built):
    ours, theirs = pty.openpty()
    subprocess.run(
        [BIN / "sascsv", "convert", "in.sas7bdat", "-o", "out.csv"], stderr=theirs, check=True
    )
    shown = os.read(ours, 10_000).decode()
    assert "100%" in shown
    assert "2,000 rows, 7 columns" in shown


def test_info():
    variables = [Var("born", format="DATE", width=9, label="Date of \x1b[2Jbirth")]
    Built(variables, [[1]] * 3, compression="rdc", encoding_code=0).write("in.sas7bdat")
    text = " ".join(cli("info", "in.sas7bdat").stdout.split())
    for part in (
        "rows 3",
        "compression rdc",
        "cp1252 (assumed",
        r"born date 8 DATE9. Date of \x1b[2J",
    ):
        assert part in text
    assert (
        json.loads(cli("info", "in.sas7bdat", "--json").stdout)["columns"][0]["format"] == "DATE9."
    )


@pytest.mark.parametrize("output", ["out.csv", "out.csv.zst", "out.parquet", "out.sas7bdat"])
def test_verify_accepts_a_true_output_with_its_recorded_options(built, output):
    cli("convert", "in.sas7bdat", "-o", output, "--columns", "pay,note,at", "--part", "2/3")
    assert "of 3 columns agree" in cli("verify", "in.sas7bdat", output).stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            b"\n10000001234,",
            b"\n10000009999,",
            "1 cell(s) differ from in.sas7bdat, first at row 1235, column id",
        ),
        (b"\n10000001234,", b"\nSECRET,", "row 1235, column id"),
        (b"id,code", b"id,cude", "column 2 is not named code"),
        (b",.R,", b",.S,", "column pay"),
    ],
)
def test_verify_names_the_cell_that_differs(built, old, new, message):
    cli("convert", "in.sas7bdat", "-o", "out.csv", "--special-missing", "keep")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(old, new))
    said = cli("verify", "in.sas7bdat", "out.csv", ok=False).stderr
    assert message in said
    assert new.decode().strip("\n,") not in said


def test_verify_notices_lost_rows_without_a_record(built):
    Path("out.csv").write_bytes(expected_csv(built, slice(1999)))
    assert (
        "1,999 rows, and the source has 2,000"
        in cli("verify", "in.sas7bdat", "out.csv", ok=False).stderr
    )
    assert len(read_csv("out.csv")) == 2000


@pytest.mark.parametrize(
    "name", [name for name, command in main.commands.items() if not command.hidden]
)
def test_help_has_an_example(name):
    assert f"    sascsv {name}" in cli(name, "--help").stdout


@pytest.mark.parametrize(
    ("output", "unwanted"),
    [("out.csv", "numpy pyarrow pydantic polars"), ("out.parquet", "pandas pydantic polars")],
)
def test_converting_imports_nothing_heavy(built, output, unwanted):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "sascsv",
        "convert",
        "in.sas7bdat",
        "-o",
        output,
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "sascsv._kernel" in imported
    assert not imported & {*unwanted.split(), "duckdb", "snakemake", "scipy", "matplotlib"}


def test_threads_default_to_what_the_process_is_allowed(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6))
    monkeypatch.setattr("sascsv.core.parallel.cpu_quotas", list)
    assert allowed_threads() == 6
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert allowed_threads() == 3


def test_container_quotas_of_both_versions_are_found():
    files = {
        "self": "0::/job/step\n3:cpu,cpuacct:/old\n",
        "job/step/cpu.max": "max 100000\n",
        "job/cpu.max": "250000 100000\n",
        "cpu,cpuacct/old/cpu.cfs_quota_us": "400000\n",
        "cpu,cpuacct/old/cpu.cfs_period_us": "100000\n",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert list(cpu_quotas(Path("self"), Path())) == [3, 4]


def test_originals_are_never_replaced(study):
    study.add("a", {"X": [1, 2]})
    Path("data/b.csv").write_text("X\n1\n")
    Path("mine.sas").write_text("data mine; run;")
    study.configure(input="data/*")
    before = {path: path.read_bytes() for path in [*Path("data").iterdir(), Path("mine.sas")]}
    for *words, message in (
        ("convert", "data/b.csv", "-o", "data/a.sas7bdat", "may be an original"),
        ("sql", "FROM a", "-o", "data/b.csv", "another file that is read"),
        ("convert", "data/b.csv", "-o", "mine.csv", "--sas-program", "is not replaced"),
    ):
        assert message in cli(*words, ok=False).stderr
    assert before == {path: path.read_bytes() for path in before}
