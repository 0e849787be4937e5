"""A real Slurm on loopback, with two nodes of different sizes. It needs root."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
NODES = {"small": "CPUs=2 RealMemory=4000", "large": "CPUs=4 RealMemory=16000"}


def why_unavailable():
    needed = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch")
    if absent := [name for name in needed if not shutil.which(name, path=PATH)]:
        return f"Slurm is not installed (no {absent[0]}); .ci/run shows the packages"
    if os.geteuid() != 0:
        return "the test cluster needs root"
    if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
        return "the host name does not resolve to 127.0.0.1, so Slurm would listen elsewhere"
    return None


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.env = os.environ | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{folder}/bin:{PATH}",
        }

    def ask(self, *command):
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60)
        return done.stdout.splitlines()

    def jobs(self, fields="%i", states="all"):
        """Those of the working directory, in the order of their submission."""
        lines = self.ask("squeue", "-h", "--all", "-t", states, "-S", "i", "-o", f"%Z|{fields}")
        return [line.split("|")[1:] for line in lines if line.startswith(f"{Path.cwd()}|")]

    def start_controller(self):
        with (self.folder / "daemons.log").open("a") as log:
            self._controller = subprocess.Popen(
                ["slurmctld", "-D"], env=self.env, stdout=log, stderr=log, cwd=self.folder
            )

    def stop_controller(self):
        self._controller.terminate()
        self._controller.wait()

    def change(self, old, new):
        """A line of slurm.conf."""
        config = self.folder / "slurm.conf"
        config.write_text(config.read_text().replace(f"{old}\n", f"{new}\n"))
        self.ask("scontrol", "reconfigure")

    def drain(self):
        self.ask("scancel", "--me")
        wait_for(lambda: not self.ask("squeue", "-h"))


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def write_config(folder, nodes):
    host = socket.gethostname().partition(".")[0]
    controller, *ports = free_ports(1 + len(nodes))
    settings = f"""
        ClusterName=test SlurmUser=root SlurmctldHost={host}(127.0.0.1) SlurmctldPort={controller}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny AuthInfo=socket={folder}/munge.sock
        StateSaveLocation={folder} SlurmdSpoolDir={folder}/%n SlurmdParameters=config_overrides
        SlurmctldPidFile={folder}/controller.pid SlurmdPidFile={folder}/%n.pid
        ProctrackType=proctrack/pgid TaskPlugin=task/none MpiDefault=none MailProg=/bin/true
        SelectType=select/cons_tres SelectTypeParameters=CR_CPU_Memory MinJobAge=3600
        JobAcctGatherType=jobacct_gather/linux JobAcctGatherParams=OverMemoryKill
        JobAcctGatherFrequency=task=1 SchedulerParameters=batch_sched_delay=0 KillWait=5
        PreemptType=preempt/partition_prio PreemptMode=CANCEL
    """
    lines = [*settings.split(), "PartitionName=main Nodes=ALL Default=YES"]
    lines += ["PartitionName=urgent Nodes=ALL PriorityTier=2"]
    lines += ["PartitionName=short Nodes=ALL MaxTime=30 Hidden=YES"]
    for (name, size), port in zip(nodes.items(), ports, strict=True):
        (folder / name).mkdir()
        lines.append(f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} {size}")
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")

    # Snakemake's plugin drops SLURM_CONF inside jobs, and a client without it would ask DNS.
    (folder / "bin").mkdir()
    for client in (
        "srun",
        "sbatch",
        "scancel",
        "scontrol",
        "sinfo",
        "squeue",
        "sacct",
        "sacctmgr",
        "sshare",
    ):
        real = shutil.which(client, path=PATH)
        (folder / "bin" / client).write_text(
            f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {real} "$@"\n'
        )
        (folder / "bin" / client).chmod(0o755)


@contextmanager
def running_cluster(nodes=NODES):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm", dir="/tmp")))
        folder.chmod(0o755)
        write_config(folder, nodes)
        cluster, log = Cluster(folder), stack.enter_context((folder / "daemons.log").open("w"))

        def start(*command):
            daemon = subprocess.Popen(command, env=cluster.env, stdout=log, stderr=log, cwd=folder)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        cluster.ask("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        start(
            "munged",
            "--foreground",
            *(f"--{key}={folder}/munge.{end}" for key, end in files.items()),
        )
        wait_for((folder / "munge.sock").exists)
        cluster.start_controller()
        stack.callback(cluster.stop_controller)
        for name in nodes:
            start("slurmd", "-D", "-N", name)
        wait_for(
            lambda: (
                cluster.ask("sinfo", "-h", "-N", "-p", "main", "-o", "%t") == ["idle"] * len(nodes)
            )
        )
        stack.callback(cluster.drain)
        yield cluster
