"""Spark as a study starts it: on one machine, and on both nodes of a real Slurm."""

import os
import re
import signal
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import Path
from unittest import mock

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.commands import BIN, cli, require, snakemake
from support.slurm import running_cluster, wait_for, why_unavailable
from support.spark import require_spark
from support.studies import StudyFolder

from sascsv import SasCsvError
from sascsv.kinds.spark import node
from sascsv.kinds.spark.installation import find_spark

SQL = "SELECT G, count(*) AS n, sum(N) AS total FROM t GROUP BY G"
# Its tasks wait while there is a gate.
HELD = """
import os, time
def where(_):
    open(f"{HERE}/held", "w").close()
    while os.path.exists(f"{HERE}/gate"):
        time.sleep(0.1)
    time.sleep(0.5)
    return [[os.environ.get("SLURMD_NODENAME", "here")]]
HERE = os.getcwd()
def run(spark):
    return spark.table("t").repartition(6).rdd.mapPartitions(where).toDF("node string").distinct()
"""
# Each node gets a loopback address of its own.
OWN_ADDRESS = """
import os, socket
if node := os.environ.get("SLURMD_NODENAME"):
    socket.gethostname = lambda: {"small": "127.0.0.2", "large": "127.0.0.3"}[node]
"""


@pytest.fixture
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def processes_using(scratch):
    def uses(process):
        with suppress(psutil.Error):
            return process.environ().get("SPARK_CONF_DIR", "").startswith(str(scratch))

    return list(filter(uses, psutil.process_iter()))


def assert_nothing_is_left(scratch):
    wait_for(lambda: not processes_using(scratch), 20)
    wait_for(lambda: not [*scratch.glob("*/driver"), *scratch.glob("*/worker")], 20)
    assert not {"spark-warehouse", "metastore_db", "artifacts"} & set(os.listdir())


def held_study(study, nodes, **queries):
    study.add("a", {"G": ["x", "y", "z"] * 100, "N": [*range(300)]})
    study.add("b", {"G": ["x", "w"] * 50, "N": [*range(100)]})
    cli("init", ".", "--input", "data")
    Path("held.py").write_text(HELD)
    Path("gate").touch()
    held = {"kind": "spark", "script": "held.py", "from": "t", "nodes": nodes}
    study.configure(tables={"t": "*"}, queries={"held": held} | queries)


def start(*arguments, env):
    with open("snakemake.log", "a") as log:
        command = [BIN / "snakemake", *arguments]
        return subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)


def wait_until_held(process):
    wait_for(lambda: Path("held").exists() or process.poll() is not None, 400)
    assert process.poll() is None, Path("snakemake.log").read_text()


@pytest.mark.slow
def test_no_zone_or_calendar_shifts_a_value_in_a_sites_spark(scratch, monkeypatch):
    require_spark()
    (folder := Path("a [b] {c}: *'d', 100%")).mkdir()
    monkeypatch.chdir(folder)
    study = StudyFolder()
    moments = [datetime(1, 1, 1), datetime(1582, 10, 10, 1), datetime(2016, 3, 27, 2, 30)]
    moments += [datetime(9999, 12, 31, 23, 59, 59)]
    columns = {
        "AT": moments,
        "DAY": [date(1, 1, 1), date(1582, 10, 10), None, date(9999, 12, 31)],
        "CLOCK": [time(0), time(12, 30, 1, 250000), None, time(23, 59, 59)],
        "a.b `c`": [" 007", "x", "y", "z"],
    }
    pq.write_table(pa.table(columns), "data/a.parquet")
    cli("init", ".", "--input", "data/a.parquet")
    sql = """SELECT *, date_trunc('minute', "AT") AS cut,
        "AT" = TIMESTAMP '2016-03-27 02:30:00' AS hit FROM t"""
    study.configure(
        input="data/a.parquet",
        tables={"t": {"datasets": "a", "columns": {"a.b `c`": {"pad": 3}}}},
        queries={
            "spark": {"kind": "spark", "sql": sql.replace('"', "`"), "from": "t"},
            "later": {"kind": "filter", "from": "spark", "where": "hit = 1"},
            "duck": {"kind": "sql", "sql": sql},
        },
    )
    (site := scratch / "site").symlink_to(find_spark().home)
    variables = {"TZ": "Europe/Vienna", "TMPDIR": str(scratch), "SPARK_HOME": str(site)}
    snakemake(env=os.environ | variables)
    assert study.result("spark") == study.result("duck")
    assert [row["cut"] for row in study.result("later")] == ["2016-03-27 02:30:00"]
    assert study.result("spark")[-1]["cut"] == "9999-12-31 23:59:00"
    assert os.listdir(scratch) == ["site"]
    assert_nothing_is_left(scratch)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_a_run_that_is_stopped(study, scratch, number):
    require_spark()
    held_study(study, nodes=4)
    process = start(env=os.environ | {"TMPDIR": str(scratch)})
    try:
        wait_until_held(process)
        assert len(processes_using(scratch)) >= 3
        os.killpg(process.pid, number)
        assert process.wait(30) != 0
        assert_nothing_is_left(scratch)
    finally:
        os.remove("gate")


@pytest.mark.slow
def test_two_nodes_share_the_tasks_in_private_and_a_cancelled_job_is_retried(study, scratch):
    require_spark()
    require(not (reason := why_unavailable()), reason)
    held_study(
        study,
        nodes=2,
        spark={"kind": "spark", "sql": SQL, "from": ["t", "held"], "nodes": 2, "formats": "tsv"},
        duck={"kind": "sql", "sql": SQL, "formats": "tsv"},
        later={"kind": "summary", "from": "spark", "sum": "n"},
    )
    Path("hook").mkdir()
    Path("hook/sitecustomize.py").write_text(OWN_ADDRESS)
    variables = {"TMPDIR": str(scratch), "PYTHONPATH": os.path.abspath("hook")}
    with running_cluster() as cluster:
        process = start("--profile", "slurm", env=cluster.env | variables)
        try:
            wait_until_held(process)
            assert_is_private(scratch)
            [job] = [job for job, nodes in cluster.jobs("%i|%D", "running") if nodes == "2"]
            process.send_signal(signal.SIGSTOP)  # so that no retry tidies up
            cluster.ask("scancel", job)
            assert_nothing_is_left(scratch)
            wait_for(lambda: not [*scratch.glob("sascsv*"), *Path("results").rglob("*.tmp")], 20)
            os.remove("gate")
            process.send_signal(signal.SIGCONT)
            assert process.wait(600) == 0, Path("snakemake.log").read_text()
        finally:
            process.kill()
        wait_for(lambda: not cluster.jobs(states="running,completing"))
        on_two_nodes = [state for state, nodes in cluster.jobs("%T|%D") if nodes == "2"]
        assert on_two_nodes == ["CANCELLED", "COMPLETED", "COMPLETED"]
    assert study.result("held") == [{"node": "large"}, {"node": "small"}]
    results = Path("results/queries")
    assert (results / "spark.tsv").read_text() == (results / "duck.tsv").read_text()
    assert study.result("later") == [{"rows": "4", "sum_n": "400"}]
    [log] = Path("logs/queries/spark").iterdir()
    hosts = re.findall(r"at ([\d.]+):\d+ ran [1-9]\d* tasks", log.read_text())
    assert sorted(hosts) == ["127.0.0.2", "127.0.0.3"]
    assert not [*scratch.iterdir(), *Path("results").rglob("*.tmp")]
    assert_nothing_is_left(scratch)


def assert_is_private(scratch):
    configs = [path.read_text() for path in scratch.glob("*/*/spark-defaults.conf")]
    [secret] = {re.search(r"authenticate.secret (\w{32,})", text)[1] for text in configs}
    assert len(configs) == 4
    assert {folder.stat().st_mode & 0o777 for folder in scratch.iterdir()} == {0o700}
    for process in psutil.process_iter(["cmdline"]):
        assert secret not in " ".join(process.info["cmdline"] or [])
    sockets = [s for process in processes_using(scratch) for s in process.net_connections()]
    listening = (s.laddr for s in sockets if s.status == psutil.CONN_LISTEN)
    hosts = {port: host.removeprefix("::ffff:") for host, port in listening}
    assert set(hosts.values()) == {"127.0.0.1", "127.0.0.2", "127.0.0.3"}
    assert not {4040, 6066, 7077, 8080, 8081} & hosts.keys()
    logs = "".join(path.read_text() for path in scratch.glob("*/*/log"))
    pages = re.findall(r"service '(?:Master|Worker)UI' on port (\d+)", logs)
    assert len(pages) == 3
    for port in pages:
        assert hosts[int(port)] == "127.0.0.1"
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(f"http://127.0.0.1:{port}/json/")


@pytest.mark.slow
def test_check_says_what_to_install_and_the_rest_of_the_study_runs(study):
    study.add("t", {"G": ["x"], "N": [1]})
    cli("init", ".", "--input", "data")
    both = {kind: {"kind": kind, "sql": SQL, "from": "t"} for kind in ("spark", "sql")}
    study.configure(queries=both)
    bare = os.environ | {"SPARK_HOME": os.getcwd(), "JAVA_HOME": os.getcwd()}
    for said in (cli("check", ok=False, env=bare).stderr, snakemake(ok=False, env=bare)):
        assert "pip install 'sascsv[spark]'" in said
        assert "Java 17" in said
    assert study.result("sql") == [{"G": "x", "n": "1", "total": "1"}]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "either sql or script"),
        ({"sql": SQL, "nodes": 0}, "nodes: .* at least 1"),
        ({"sql": SQL, "from": "t*"}, "a view needs a name"),
        ({"sql": SQL, "from": "tt"}, "no table 'tt'"),
        ({"script": "broken.py"}, "broken.py, line 1"),
        ({"script": "idle.py"}, r"idle.py must define run\(spark\)"),
    ],
)
def test_a_dry_run_finds_these_without_spark(study, settings, said):
    study.add("t", {"G": ["x"]})
    Path("broken.py").write_text("def run(spark:")
    Path("idle.py").write_text("def main(): pass")
    with pytest.raises(SasCsvError, match=said):
        study.run(queries={"q": {"kind": "spark", "from": "t"} | settings})
    assert not Path("logs").exists()


@pytest.mark.parametrize("version", ["4.0.1", "4.4.0"])
def test_a_version_of_spark_that_was_not_tested_is_refused(monkeypatch, version):
    Path("jars").mkdir()
    Path(f"jars/spark-core_2.13-{version}.jar").touch()
    monkeypatch.setenv("SPARK_HOME", os.getcwd())
    with pytest.raises(SasCsvError, match=rf"Spark 4\.1 to 4\.3, and .* has {version}"):
        find_spark()


def test_a_node_whose_name_resolves_to_loopback_gives_its_routable_address(monkeypatch):
    addresses = {"here": "127.0.1.1", "there": "192.0.2.2"}
    network = mock.MagicMock(gethostname=lambda: "here", gethostbyname=addresses.get)
    route = network.socket.return_value.__enter__.return_value
    route.getsockname.return_value = ("192.0.2.1", 9)
    monkeypatch.setattr(node, "socket", network)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: mock.Mock(stdout="here\nthere\n"))
    monkeypatch.setenv("SLURM_JOB_NODELIST", "here,there")
    assert node.own_address() == "192.0.2.1"
    route.connect.assert_called_once_with(("192.0.2.2", 1))
