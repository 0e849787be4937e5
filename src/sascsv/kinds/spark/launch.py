"""Runs the driver: in local mode, or with a master and workers on the nodes of a Slurm job."""

from __future__ import annotations

import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sascsv.core.errors import StorageError
from sascsv.kinds.spark.installation import Installation
from sascsv.kinds.spark.messages import Membership, Outcome, Work
from sascsv.kinds.spark.node import LOOPBACK, Node, Process, open_node, own_address

# What the first node needs beside the data: our job, and Spark's master, worker and driver.
OWN_MB = 2500
_START_SECONDS, _STOP_SECONDS = 600, 60
_BYTES_PER_PARTITION = 2**25  # of Parquet, which is far smaller than its rows in memory
_LOG_END = 3000
RIGHT_VALUES = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.timeType.enabled": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.variable.substitute": "false",
}


@dataclass(frozen=True)
class Share:
    """The resources that Spark may use. The cores and memory are per node."""

    nodes: int
    cores: int
    memory_mb: int

    @property
    def executor_mb(self) -> int:
        return 300 + int(0.6 * self._spare_mb)

    @property
    def driver_mb(self) -> int:
        return 600 + int(0.1 * self._spare_mb) + (self.executor_mb if self.nodes == 1 else 0)

    @property
    def _spare_mb(self) -> int:
        return max(500, self.memory_mb - OWN_MB)


def granted_nodes(wanted: int) -> int:
    return min(wanted, int(os.environ.get("SLURM_JOB_NUM_NODES", 1)))


def run_driver(spark: Installation, work: Work, share: Share, size: int) -> Outcome:
    """Runs the Spark driver, and returns its outcome. `size` is its views' size in bytes."""
    secret = secrets.token_hex(32)
    with ExitStack() as stack:
        node = stack.enter_context(open_node(spark.home, secret))
        settings = _settings(node, share, size)
        helpers: list[Process] = []
        if share.nodes > 1:
            master, helpers = stack.enter_context(_cluster(node, share, secret))
            settings |= {"spark.master": master, "spark.driver.host": own_address()}
        asked, answered = node.folder / "work.json", node.folder / "outcome.json"
        asked.write_text(work.model_dump_json(), "utf-8")
        paths = [*spark.python_path, *filter(None, [os.environ.get("PYTHONPATH")])]
        driver = node.start(
            "driver",
            [sys.executable, "-P", "-m", f"{__package__}.driver", str(asked), str(answered)],
            settings,
            {"PYTHONPATH": os.pathsep.join(paths), "PYTHONDONTWRITEBYTECODE": "1"},
        )
        while not answered.exists():
            if (
                any(each.poll() is not None for each in (driver, *helpers))
                and not answered.exists()
            ):
                raise StorageError(
                    "a process of Spark's was killed, as when it runs out of memory or its job is "
                    "cancelled."
                )
            time.sleep(0.05)
        outcome = Outcome.model_validate_json(answered.read_bytes())
        if not outcome.has_started:
            raise _not_started(node.log_of("driver"))
        return outcome


def _settings(node: Node, share: Share, size: int) -> dict[str, object]:
    cores = share.nodes * share.cores
    return {
        **RIGHT_VALUES,
        "spark.master": f"local[{share.cores}]",
        "spark.driver.host": LOOPBACK,
        "spark.driver.memory": f"{share.driver_mb}m",
        "spark.executor.memory": f"{share.executor_mb}m",
        "spark.locality.wait": 0,  # all nodes see all files
        "spark.sql.shuffle.partitions": max(2 * cores, size // _BYTES_PER_PARTITION),
        "spark.sql.warehouse.dir": (node.folder / "warehouse").as_uri(),
        "spark.ui.showConsoleProgress": "false",
    }


@contextmanager
def _cluster(node: Node, share: Share, secret: str) -> Iterator[tuple[str, list[Process]]]:
    """Starts a Spark cluster, and waits until all its workers have joined.

    Yields the master's address, and the processes that must keep running.
    """
    master = node.start_daemon("master")
    log = node.folder / "workers.log"
    log.touch()

    def wait_for(pattern: str, count: int, *processes: Process) -> str:
        deadline = time.monotonic() + _START_SECONDS
        while len(found := re.findall(pattern, node.log_of("master"))) < count:
            if time.monotonic() > deadline or any(each.poll() is not None for each in processes):
                raise _not_started(node.log_of("master") + log.read_text(errors="replace"))
            time.sleep(0.1)
        return str(found[0])

    address = wait_for(r"Starting Spark master at (spark://\S+)", 1, master)
    membership = Membership(
        home=str(node.home),
        master=address,
        secret=secret,
        cores=share.cores,
        memory_mb=share.executor_mb,
    )
    with _workers(share, membership, log) as workers:
        wait_for("Registering worker", share.nodes, master, workers)
        yield address, [master, workers]


@contextmanager
def _workers(share: Share, membership: Membership, log: Path) -> Iterator[Process]:
    """Starts a worker on each node, and yields the `srun` process.

    Each worker gets the secret on its standard input, which `srun` copies to all of them,
    and exits when that input closes.
    """
    command = ["srun", f"--nodes={share.nodes}", f"--ntasks={share.nodes}", "--ntasks-per-node=1"]
    command += [f"--cpus-per-task={share.cores}", "--input=all", "--export=ALL", "--mpi=none"]
    command += ["--kill-on-bad-exit", sys.executable, "-P", "-m", f"{__package__}.worker"]
    with log.open("wb") as file:
        srun = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=file, stderr=file)
    assert srun.stdin
    try:
        with suppress(BrokenPipeError):  # its log then says why
            srun.stdin.write(membership.model_dump_json().encode() + b"\n")
        yield srun
    finally:
        srun.stdin.close()
        try:
            srun.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            srun.kill()


def _not_started(log: str) -> StorageError:
    """Returns the error for a Spark that did not start, with the end of its log.

    No data has been read yet, so the log can be shown.
    """
    return StorageError(f"Spark did not start. The end of its log:\n{log[-_LOG_END:]}")
