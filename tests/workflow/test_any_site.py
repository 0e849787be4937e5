"""Sites that our test cluster cannot be: stand-ins answer for the scheduler's programs."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.commands import BIN, cli, snakemake
from support.slurm import wait_for
from support.tables import mixed_file

from sascsv.study.compile.plan import compile_plan
from sascsv.study.config.model import Config, Origin
from sascsv.study.freshness import Freshness
from sascsv.study.schedule import Request, Schedule
from sascsv.workflow.clusters import pbs, slurm
from sascsv.workflow.resources import Resources

pytestmark = pytest.mark.slow

RUNS_AT_ONCE = """
for word; do case $word in --wrap=*) command=${word#--wrap=};; esac; done
id=$(wc -l < calls/sbatch); SLURM_JOB_ID=$id sh -c "$command" > job$id.log 2>&1
"""
USERS_RULE = '\nrule model:\n  output: "model.txt"\n  shell: "%s"\n'


@pytest.fixture(autouse=True)
def site(monkeypatch, in_empty_folder):
    """Every program fails unless a test gives it an answer, and none reaches a real scheduler."""
    Path("bin").mkdir()
    Path("calls").mkdir()
    for name in [
        "sbatch",
        "squeue",
        "scancel",
        "scontrol",
        "sinfo",
        "sacct",
        "sacctmgr",
        "sshare",
        "qsub",
        "qstat",
        "qdel",
    ]:
        answer(name, "exit 1")
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")
    mixed_file(20).write("data/a.sas7bdat")
    cli("init", ".", "--input", "data")
    Path("config/config.yaml").write_text("input: data\nin_place_mb: 0\n")


def answer(program, script):
    path = Path("bin", program)
    path.write_text(f'#!/bin/sh\necho "$*" >> {Path.cwd()}/calls/{program}\n{script}\n')
    path.chmod(0o755)


def calls(program):
    path = Path("calls", program)
    return path.read_text().splitlines() if path.exists() else []


def add_rule(command):
    Path("Snakefile").write_text(Path("Snakefile").read_text() + USERS_RULE % command)


def on_cluster(*args, profile="slurm", ok=True):
    quick = ("--retries=0", "--latency-wait=1", "--seconds-between-status-checks=1")
    return snakemake(*args, "--profile", profile, *quick, ok=ok)


def test_sbatch_alone_judges_the_account_and_our_job_starts_no_snakemake():
    notices = "echo 'You have used 12 of 4000 jobs'; echo $id; echo 'Maintenance on 3 May'"
    answer("sbatch", f"export HOME=/dev/null/home{RUNS_AT_ONCE}{notices}")
    said = on_cluster("--default-resources", "slurm_account=lab")
    assert "is Slurm job 1 " in said
    [call] = calls("sbatch")
    assert "-A lab" in call
    assert (Path("job1.log").read_text(), calls("sacctmgr")) == ("", [])
    assert Path("results/csv/a.csv").exists()


def test_a_users_job_runs_where_home_cannot_be_written(monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    add_rule("touch {output}")
    answer("sbatch", f"export HOME=/dev/null/home{RUNS_AT_ONCE}echo $id")
    on_cluster("model.txt")
    assert Path("model.txt").exists()


def test_a_job_that_slurm_took_before_a_time_out_is_not_sent_again():
    answer("sbatch", f"{RUNS_AT_ONCE}echo 'error: Socket timed out on send/recv' >&2; exit 1")
    answer("squeue", "echo '1|RUNNING|None|main'")
    on_cluster()
    assert len(calls("sbatch")) == 1


def test_a_late_submission_is_not_taken_for_the_one_that_timed_out():
    answer("sbatch", f"{RUNS_AT_ONCE}echo 'error: Socket timed out on send/recv' >&2; exit 1")
    answer(
        "squeue", "echo '5|PENDING|None|main|job-9_rule_x'; echo '6|RUNNING|None|main|job-0_rule'"
    )
    assert "is Slurm job 6 " in on_cluster()


def test_a_killed_runs_jobs_are_not_forgotten_while_slurm_does_not_answer():
    Path(".snakemake/sascsv").mkdir(parents=True)
    slurm.SlurmRun("killed").remember_clusters("")
    for _ in range(2):
        assert "squeue does not answer" in snakemake(ok=False)


def test_a_job_that_is_listed_again_is_not_held_to_an_earlier_absence():
    answer("sbatch", "echo 1")
    states = '1 | 5) ;; 7) echo "1|TIMEOUT|None|main";; *) echo "1|RUNNING|None|main"'
    answer("squeue", f"case $(wc -l < calls/squeue) in {states}; esac")
    assert "ended as TIMEOUT" in on_cluster(ok=False)


def test_a_failed_jobs_log_is_its_own_and_a_tmpdir_is_made():
    snakemake()
    os.truncate("data/a.sas7bdat", 5000)
    answer("sbatch", f"{RUNS_AT_ONCE}echo $id")
    for options in ([], ["--default-resources", f"tmpdir='{Path.cwd()}/spill'"]):
        on_cluster(*options, ok=False)
        assert "cut off" in Path(".snakemake/sascsv/logs/csv/a.log").read_text()
    assert Path("spill").is_dir()


def test_ctrl_c_cancels_pbs_jobs_while_they_are_asked_about():
    answer("qsub", "echo 1.server")
    answer("qstat", "sleep 2; echo 'job_state = R'")
    process = subprocess.Popen(
        [BIN / "snakemake", "--profile", "profiles/pbs"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: calls("qstat"))
    process.send_signal(signal.SIGINT)
    assert (process.wait(60) != 0, calls("qdel")) == (True, ["1.server"])


def test_a_submission_that_was_given_up_cannot_start_later():
    late = "echo \"$*\" | sed 's/.*--wrap=//' > late; echo 'error: AssocGrpSubmitJobsLimit' >&2"
    after = "sh late && touch ran_twice; echo 2"
    answer("sbatch", f"[ -e late ] || {{ {late}; exit 1; }}{RUNS_AT_ONCE}{after}")
    assert "not accepted yet: AssocGrpSubmitJobsLimit" in on_cluster()
    assert not Path("ran_twice").exists()


def test_each_call_names_the_jobs_cluster_and_status_shows_why_it_never_started():
    answer("sbatch", "echo '7;b'")
    answer("squeue", 'case "$*" in *--clusters=b*) echo "7|PENDING|QOSMaxMemoryPerNode|main"; esac')
    on_cluster("--default-resources", "clusters=b", ok=False)
    assert all("--me" in call for call in calls("squeue"))
    [cancel] = calls("scancel")
    assert cancel.startswith("--name=")
    assert cancel.endswith("--clusters=b 7")
    assert "can never start: QOSMaxMemoryPerNode" in cli("status", ok=False).stdout


@pytest.mark.parametrize(
    ("line", "is_alive", "never"),
    [
        ("REVOKED None main", True, False),
        ("EXPEDITING None main", True, False),
        ("PREEMPTED None main", False, False),
        ("PENDING PartitionNodeLimit main", True, True),
        ("PENDING PartitionNodeLimit main,short", True, False),
        ("PENDING QOSMinCpuNotSatisfied main", True, True),
        ("PENDING MaxMemPerLimit main", True, True),
        ("PENDING InvalidAccount main,short", True, True),
        ("PENDING QOSMaxJobsPerUserLimit main", True, False),
        ("PENDING AssocGrpCpuLimit main", True, False),
    ],
)
def test_states_and_reasons(line, is_alive, never):
    state, reason, partitions = line.split()
    listed = slurm.QueueEntry(state, reason, partitions.split(","))
    assert (listed.is_alive, listed.can_never_start) == (is_alive, never)


def test_a_job_is_shortened_only_if_no_partition_fits():
    answer(
        "scontrol", 'case "$*" in *short) echo MaxTime=00:30:00;; *) echo MaxTime=1-00:00:00; esac'
    )
    assert slurm.shorten_to_fit("b", "7", ["short", "main"], 90) is None
    assert slurm.shorten_to_fit("b", "7", ["short", "main"], 2000) == "1-00:00:00"
    updates = [call for call in calls("scontrol") if "update" in call]
    assert updates == ["--clusters=b update JobId=7 TimeLimit=1-00:00:00"]


def test_a_killed_runs_jobs_are_cancelled_on_each_cluster():
    Path(".snakemake/sascsv").mkdir(parents=True)
    slurm.SlurmRun("killed").remember_clusters("b")
    answer(
        "squeue", '[ -e calls/scancel ] || case "$*" in *=b) echo "7|RUNNING|None|main"; esac; true'
    )
    snakemake()
    assert "--name=killed --clusters=b" in calls("scancel")


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--slurm-array-jobs=convert", "Array jobs are not supported"),
        ("--slurm-qos=long", "Write --sascsv-slurm-qos=long"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(option, said):
    assert said in on_cluster(option, ok=False)
    assert not calls("sbatch")


@pytest.mark.parametrize(("name", "old"), [("slurm", "slurm"), ("pbs", "cluster-generic")])
def test_an_earlier_profile_must_be_renewed_before_any_job(name, old):
    path = Path("profiles", name, "config.yaml")
    current = path.read_text()
    path.write_text(current.replace(f"sascsv-{name}", old))
    assert "sascsv check --renew-profiles" in on_cluster(profile=path.parent, ok=False)
    assert calls("sbatch") == calls("qsub") == []
    cli("check", "--renew-profiles")
    assert path.read_text() == current


def test_a_live_run_on_another_node_is_left_alone_where_locks_do_not_reach():
    Path(".snakemake/sascsv").mkdir(parents=True)
    (heartbeat := Path(".snakemake/sascsv/heartbeat")).write_text("login2 4321")
    slurm.SlurmRun("live").remember_clusters("")
    answer("squeue", "[ -e calls/scancel ] || echo '7|RUNNING|None|main'")
    for options in ([], ["--delete-all-output"]):
        assert "is running in this folder, on login2" in snakemake(*options, ok=False)
    assert not calls("scancel")
    os.utime(heartbeat, (time.time() - 100,) * 2)
    snakemake()
    assert calls("scancel") == ["--name=live"]


@pytest.mark.parametrize(
    ("plain", "with_x", "server", "state"),
    [
        ("job_state = R", "", "up", "alive"),
        ("", "job_state = F; Exit_status = 271", "up", "failed"),  # PBS Pro
        ("", "job_state = F; Exit_status = 0", "up", "gone"),
        ("job_state = C; exit_status = 1", "", "up", "failed"),  # Torque
        ("", "", "up", "gone"),
        ("", "", "", None),
    ],
)
def test_what_qstat_says(plain, with_x, server, state):
    cases = f'case $1 in -f) said="{plain}";; -x) said="{with_x}";; *) said={server};; esac'
    answer("qstat", f'{cases}\n[ -n "$said" ] && echo "    $said" | tr ";" "\\n"')
    assert pbs.state_of("1") == state


def test_a_pbs_job_that_vanishes_half_way_is_no_success():
    add_rule("true")
    answer("qsub", "echo half > model.txt; echo 1.server")
    answer("qstat", "[ $1 = -Q ]")
    assert "ended unfinished" in on_cluster("model.txt", profile="profiles/pbs", ok=False)
    assert not Path("model.txt").exists()


def test_a_killed_runs_pbs_job_is_cancelled_but_not_another_with_its_id():
    answer("qsub", "echo 1.server")
    answer("qstat", "[ ! -e calls/qdel ] && echo 'job_state = R' || [ $1 = -Q ]")
    killed = subprocess.Popen([BIN / "snakemake", "--profile", "profiles/pbs"])
    wait_for((saved := Path(".snakemake/sascsv/pbs-jobs")).exists)
    text = wait_for(saved.read_text)
    killed.kill()
    killed.wait()
    snakemake()
    assert calls("qdel") == ["1.server"]
    for line in ("Variable_List = HOME=/home/other", "Job_Owner = other@login"):
        saved.write_text(text)
        answer("qstat", f"echo 'job_state = R'; echo '{line}'")
        snakemake()
    assert calls("qdel") == ["1.server"]


def test_only_work_that_is_certain_to_be_small_stays_on_the_login_node():
    queries = {
        "small": {"kind": "unique", "from": "a", "columns": "code"},
        "any": {"kind": "sql", "sql": "SELECT count(*) FROM a, a AS b"},
        "book": {"kind": "filter", "from": "a", "formats": ["xlsx"]},
        "listed": {"kind": "filter", "from": "a", "inputs": ["large"]},
    }
    Path("large").touch()
    os.truncate("large", 10**8)
    Path("config/config.yaml").write_text(json.dumps({"input": "data", "queries": queries}))
    answer("sbatch", f"{RUNS_AT_ONCE}echo $id")
    on_cluster()
    sent = [name for name in queries for call in calls("sbatch") if f"wildcards_{name} " in call]
    assert (sent, len(calls("sbatch"))) == (["any", "book", "listed"], 3)


def test_a_retry_asks_for_no_more_threads_and_query_memory_mb_counts():
    plan = compile_plan(Origin(overrides={"queries": {"q": {"kind": "filter", "from": "a"}}}))
    job = Schedule(Freshness(plan), Request()).job(plan.results["q"])
    assert Resources(job, Config(input="data")).memory_mb() == 1250
    assert Resources(job, Config(input="data", query_memory_mb=16000)).memory_mb(2) == 32000
    answer("sbatch", "echo 'sbatch: error: Requested node configuration is not available' >&2")
    answer("squeue", "true")
    snakemake("--profile", "slurm", ok=False)
    assert ["--cpus-per-task=1" in call for call in calls("sbatch")] == [True] * 3
