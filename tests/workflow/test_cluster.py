"""`snakemake --profile slurm` on a real Slurm, through errors."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.commands import BIN, ROOT, cli, require, snakemake
from support.slurm import running_cluster, wait_for, why_unavailable
from support.tables import expected_csv, mixed_file

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

BUILT = mixed_file(400, gaps=True)
EXPECTED = expected_csv(BUILT)


@pytest.fixture(scope="module")
def started_cluster():
    require(not (reason := why_unavailable()), reason)
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(started_cluster):
    yield started_cluster
    started_cluster.drain()


def new_study(config=""):
    BUILT.write("data/a.sas7bdat")
    cli("init", ".", "--input", "data")
    Path("config/config.yaml").write_text(f"input: data\nin_place_mb: 0\n{config}")


def start(cluster, *args, profile="slurm", before=()):
    with open("snakemake.log", "a") as log:
        command = [*before, BIN / "snakemake", "--profile", profile, *args]
        return subprocess.Popen(command, env=cluster.env, stdout=log, stderr=log)


def finish(process):
    """Waits, and checks all the while that no output is visible unless it is whole."""

    def has_ended():
        for path in Path("results/csv").glob("*.csv"):
            assert path.read_bytes() == EXPECTED
        return process.poll() is not None

    try:
        wait_for(has_ended, 240)
    finally:
        process.kill()
    assert process.returncode == 0, Path("snakemake.log").read_text()
    assert Path("results/csv/a.csv").read_bytes() == EXPECTED
    assert not list(Path("results").rglob("*.tmp"))


@pytest.fixture
def hold(cluster):
    """The first conversion waits, its output written but not published, until `gate` is gone."""
    Path("hook").mkdir()
    Path("hook/sitecustomize.py").write_text(
        "import os, sys, time\n"
        "def pause(event, args):\n"
        "    publishes = event == 'os.rename' and str(args[1]).endswith('.csv')\n"
        "    if publishes and not os.path.exists('held'):\n"
        "        with open('held', 'w') as file:\n"
        "            file.write(os.environ['SLURM_JOB_ID'])\n"
        "        ballast = b'x' * int(open('gate').read() or 0)\n"
        "        while os.path.exists('gate'):\n"
        "            time.sleep(0.1)\n"
        "if 'SLURM_JOB_ID' in os.environ and 'snakemake' in sys.orig_argv:\n"
        "    print(os.environ['SLURM_JOB_ID'], file=open('starts', 'a'))\n"
        "sys.addaudithook(pause)\n"
    )
    Path("gate").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(cluster.env, "PYTHONPATH", os.path.abspath("hook"))
        yield lambda: wait_for(lambda: Path("held").exists() and Path("held").read_text())


def test_a_cancelled_job_is_retried_with_more_time_and_memory(cluster, hold):
    new_study()
    process = start(cluster)
    job = hold()
    assert (
        f"running  csv/a  \n  log: logs/csv/a/{os.listdir('logs/csv/a')[0]}" in cli("status").stdout
    )
    cluster.ask("scancel", job)
    finish(process)
    wait_for(lambda: not cluster.jobs(states="running,completing"))
    assert cluster.jobs("%T|%m|%l") == [
        ["CANCELLED", "1250M", "6:00"],
        ["COMPLETED", "2500M", "12:00"],
    ]
    assert not Path("starts").exists()  # no job started Snakemake
    first, second = sorted(Path("logs/csv/a").iterdir())
    assert first.name.endswith(f"-job{job}.log")
    assert "done" in second.read_text()


def test_a_job_killed_for_its_memory_is_retried(cluster, hold):
    new_study()
    Path("gate").write_text(str(1500 * 2**20))
    finish(start(cluster))
    assert (
        "exceeded memory limit"
        in next(Path("logs/slurm").rglob(f"{hold()}.log")).read_text().lower()
    )


def test_a_rerun_after_kill_9_while_the_old_job_still_runs(cluster, hold):
    new_study()
    killed = start(cluster)
    orphan = hold()
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    assert cluster.jobs(states="running") == [[orphan]]
    finish(start(cluster))
    assert cluster.jobs(states="cancelled") == [[orphan]]
    assert sorted(os.listdir("results/csv")) == ["a.csv", "a.csv.json", "a.csv.missing"]
    assert "Nothing to be done" in snakemake("--profile", "slurm", env=cluster.env)


def test_a_preempted_job_is_retried(cluster, hold):
    new_study()
    process = start(cluster)
    job = hold()
    cluster.ask(
        "sbatch", "-p", "urgent", "-N2", "--exclusive", "-D", "/", "-o", os.devnull, "--wrap=true"
    )
    finish(process)
    assert cluster.jobs(states="preempted") == [[job]]


def test_a_long_outage_of_the_controller_loses_no_job_and_no_submission(cluster, hold):
    new_study("queries: {q: {kind: sql, sql: \"FROM 'results/csv/a.csv'\"}}")
    process = start(cluster, "--retries", "0")
    hold()
    cluster.stop_controller()
    try:
        os.remove("gate")
        time.sleep(75)
    finally:
        cluster.start_controller()
    finish(process)
    assert len(cluster.jobs()) == 2


def test_a_killed_job_that_slurm_forgets_at_once_is_retried(cluster, hold):
    new_study()
    process = start(cluster, "--latency-wait", "3")
    job = hold()
    cluster.change("MinJobAge=3600", "MinJobAge=2")
    try:
        process.send_signal(signal.SIGSTOP)  # so that it cannot ask in between
        cluster.ask("scancel", job)
        wait_for(lambda: not cluster.jobs())
        process.send_signal(signal.SIGCONT)
        finish(process)
    finally:
        cluster.change("MinJobAge=2", "MinJobAge=3600")
    assert "ended unfinished" in Path("snakemake.log").read_text()


def test_a_hidden_partition_of_30_minutes_runs_a_job_that_asks_for_more(cluster):
    new_study()
    cluster.env["SQUEUE_PARTITION"] = "main"
    settings = ("convert:slurm_partition=short", "convert:runtime=90")
    process = start(cluster, "--set-resources", *settings)
    del cluster.env["SQUEUE_PARTITION"]
    finish(process)
    assert cluster.jobs("%P|%l") == [["short", "30:00"]]


def test_jobs_wait_for_their_turn_under_a_submit_limit_of_2(cluster, monkeypatch):
    """The limit needs accounting, so a stand-in for sbatch gives Slurm's own refusal."""
    new_study()
    for name in "bcd":
        BUILT.write(f"data/{name}.sas7bdat")
    Path("limited").mkdir()
    Path("limited/sbatch").write_text(
        f'#!/bin/sh\n[ $(squeue -h | wc -l) -lt 2 ] && exec {cluster.folder}/bin/sbatch "$@"\n'
        "echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2\n"
        "echo 'sbatch: error: Batch job submission failed: Job violates accounting/QOS' >&2\n"
        "exit 1\n"
    )
    Path("limited/sbatch").chmod(0o755)
    monkeypatch.setitem(cluster.env, "PATH", f"{Path('limited').absolute()}:{cluster.env['PATH']}")
    with partition_down(cluster):
        process = start(cluster, "--retries", "0")
        said = wait_for(lambda: "PartitionDown" in (said := cli("status").stdout) and said)
    assert said.count("PartitionDown") == 2
    assert "not accepted yet: AssocMaxSubmitJobLimit" in said
    finish(process)
    assert len(list(Path("results/csv").glob("*.csv"))) == len(cluster.jobs()) == 4


def test_a_job_gets_more_threads_than_the_login_node_has_and_its_own_scratch(cluster):
    stream = "{kind: stream, from: a, map: 'cat > /dev/null; echo $TMPDIR', header: false}"
    new_study(f"scratch: {Path.cwd()}/spill/$SLURM_JOB_ID\nqueries: {{q: {stream}}}")
    one_cpu = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
    finish(start(cluster, "--set-threads", "convert=3", before=one_cpu))
    assert [count for (count,) in cluster.jobs("%C")].count("3") == 1
    assert re.search(r"/spill/\d+", Path("results/queries/q.csv").read_text())


def test_ctrl_c_cancels_the_jobs(cluster, hold):
    new_study()
    process = start(cluster)
    job = hold()
    process.send_signal(signal.SIGINT)
    assert process.wait(120) != 0
    wait_for(lambda: cluster.jobs(states="cancelled") == [[job]])


@contextmanager
def partition_down(cluster):
    cluster.ask("scontrol", "update", "PartitionName=main", "State=DOWN")
    try:
        yield
    finally:
        cluster.ask("scontrol", "update", "PartitionName=main", "State=UP")


def test_all_jobs_are_queued_largest_first_and_a_corrupt_input_fails_alone(cluster):
    new_study("shard_mb: 0.04\n")
    for name, rows in (("tiny", 1), ("medium", 150), ("bad", 60)):
        mixed_file(rows).write(f"data/{name}.sas7bdat")
    os.truncate("data/bad.sas7bdat", 12_000)
    with partition_down(cluster):
        process = start(cluster, "--retries", "1")
        queued = wait_for(lambda: len(jobs := cluster.jobs("%k")) == 5 and jobs)
    names = [re.search("csv_(a|medium|bad|tiny)", comment)[1] for (comment,) in queued]
    assert names == ["a", "a", "medium", "bad", "tiny"]
    assert process.wait(240) != 0
    assert "data/bad.sas7bdat: the file is cut off" in Path("snakemake.log").read_text()
    assert Path("results/csv/a.csv").read_bytes() == EXPECTED
    assert sorted(path.stem for path in Path("results/csv").glob("*.csv")) == [
        "a",
        "medium",
        "tiny",
    ]
    assert {node for (node,) in cluster.jobs("%N")} == {"small", "large"}


def test_the_sample_study_gives_the_same_results_as_on_one_machine(cluster):
    cli("init", ".", "--input", ROOT / "examples/data")
    shutil.copytree(ROOT / "config", "config", dirs_exist_ok=True)
    Path("examples").symlink_to(ROOT / "examples")
    snakemake("--config", "output=local")
    snakemake(
        "--profile",
        "slurm",
        "results/queries/dx.csv",
        "results/queries/starts.csv",
        env=cluster.env,
    )
    assert not cluster.jobs()  # none of it is worth a job
    as_jobs = [f"results/{folder}/table1.csv" for folder in ("queries", "variants/short")]
    snakemake("--profile", "slurm", *as_jobs, "--config", "in_place_mb=0", env=cluster.env)
    assert len(cluster.jobs()) > 6
    snakemake("--profile", "slurm", env=cluster.env)
    results = [path.relative_to("local") for path in Path("local").rglob("*.csv") if path.is_file()]
    assert Path("queries/table1.csv") in results
    for path in results:
        assert ("results" / path).read_bytes() == ("local" / path).read_bytes()


def test_formats_that_share_a_read_share_a_job(cluster):
    new_study()
    snakemake("--profile", "slurm", "--config", "formats=[csv,parquet]", env=cluster.env)
    assert len(cluster.jobs()) == 1
    assert Path("results/csv/a.csv").read_bytes() == EXPECTED
    assert Path("results/parquet/a.parquet").exists()


def test_the_pbs_profile_notices_a_killed_job(cluster, hold):
    """Through Slurm's Torque commands, since Debian has no PBS."""
    require(shutil.which("qsub"), "slurm-wlm-torque is not installed")
    new_study()
    process = start(cluster, "--latency-wait", "3", profile="profiles/pbs")
    cluster.ask("qdel", hold())
    finish(process)
    assert len(cluster.jobs()) == 2


def test_a_crowd_is_one_job(cluster):
    new_study()
    Path("config/config.yaml").write_text("input: data")
    for number in range(205):
        os.link("data/a.sas7bdat", f"data/{number}.sas7bdat")
    finish(start(cluster))
    assert (len(cluster.jobs()), len(list(Path("results/csv").glob("*.csv")))) == (1, 206)
