"""Spark's processes on one node: in a private folder, behind a secret, and never left behind."""

from __future__ import annotations

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import IO

from sascsv.core.staging import scratch_folder

Process = subprocess.Popen[bytes]
LOOPBACK = "127.0.0.1"
# This script reads the id of each process group that we start. Its input ends when we do, even if
# we are killed without warning. It then kills those groups and removes the scratch folder.
_CLEANER = """
trap : TERM INT HUP
while read -r group; do groups="$groups -$group"; done
trap '' TERM INT HUP
kill -s KILL -- $groups
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
"""
_FILTER = "org.apache.spark.ui.JWSFilter"
_SAFETY = {
    "spark.authenticate": "true",
    "spark.network.crypto.enabled": "true",
    "spark.network.crypto.authEngineVersion": "2",
    "spark.network.crypto.cipher": "AES/GCM/NoPadding",  # the default is not authenticated
    "spark.io.encryption.enabled": "true",  # a node that goes down keeps its spills
    "spark.master.rest.enabled": "false",  # it would ignore the secret
    "spark.ui.enabled": "false",
    "spark.ui.filters": _FILTER,  # the master's and workers' pages cannot be turned off
}


@dataclass(frozen=True)
class Node:
    home: Path  # of Spark
    folder: Path
    _secret: str = field(repr=False)
    _cleaner: IO[bytes]
    _started: list[Process]

    def start(
        self,
        name: str,
        command: Sequence[str],
        settings: Mapping[str, object],
        variables: Mapping[str, str],
    ) -> Process:
        """Settings go by a file, since anyone on the node can read a command line."""
        (own := self.folder / name).mkdir()
        keys = {
            "spark.authenticate.secret": self._secret,
            f"spark.{_FILTER}.param.secretKey": secrets.token_hex(64),  # so no page is served
        }
        lines = (f"{key} {value}\n" for key, value in (_SAFETY | keys | dict(settings)).items())
        (own / "spark-defaults.conf").write_text("".join(lines), "utf-8")
        with (own / "log").open("wb") as log:
            process = subprocess.Popen(
                command,
                env=self._environment(own) | dict(variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._started.append(process)
        self._cleaner.write(b"%d\n" % process.pid)
        return process

    def start_daemon(self, name: str, *arguments: object) -> Process:
        """Starts the master or a worker. Other nodes can reach its port, but not its web server."""
        command = [
            self.home / "bin" / "spark-class",
            f"org.apache.spark.deploy.{name}.{name.title()}",
            *("--host", own_address(), "--port", 0, "--webui-port", 0),
            *arguments,
        ]
        variables = {
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # a quick start
        }
        return self.start(name, list(map(str, command)), {}, variables)

    def log_of(self, name: str) -> str:
        return (self.folder / name / "log").read_text(errors="replace")

    def _environment(self, own: Path) -> dict[str, str]:
        """Returns the environment for a Spark process, without the site's Spark settings.

        Those would bring their own ports, folders and event logs.
        """
        kept = {
            key: value
            for key, value in os.environ.items()
            if key == "SPARK_DIST_CLASSPATH"
            or not key.startswith(("SPARK_", "PYSPARK_", "HADOOP_"))
        }
        java = f'"-Djava.io.tmpdir={own}" "-XX:ErrorFile={own}/crash" -XX:-UsePerfData'
        return kept | {
            "SPARK_HOME": str(self.home),
            "SPARK_CONF_DIR": str(own),
            "SPARK_LOCAL_DIRS": str(own),
            "SPARK_LOCAL_IP": LOOPBACK,
            "PYSPARK_PYTHON": sys.executable,
            "JAVA_TOOL_OPTIONS": f"{java} -Duser.timezone=UTC",
            "TMPDIR": str(own),
            "TZ": "UTC",
        }


@contextmanager
def open_node(home: Path, secret: str) -> Iterator[Node]:
    started: list[Process] = []
    with scratch_folder() as scratch:
        cleaner = subprocess.Popen(
            ["sh", "-c", _CLEANER, "sh", scratch],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert cleaner.stdin
        try:
            yield Node(home, scratch, secret, cleaner.stdin, started)
        finally:
            cleaner.stdin.close()
            for process in (cleaner, *started):
                process.wait()


def own_address() -> str:
    """Returns the address by which the job's other nodes reach this one.

    Debian and Ubuntu resolve a host's own name to 127.0.1.1, so a route to another node decides.
    """
    own = socket.gethostbyname(socket.gethostname())
    if not ip_address(own).is_loopback or "SLURM_JOB_NODELIST" not in os.environ:
        return own
    names = subprocess.run(["scontrol", "show", "hostnames"], capture_output=True, text=True)
    for name in names.stdout.split():
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as route:
            if not ip_address(other := socket.gethostbyname(name)).is_loopback:
                route.connect((other, 1))  # this sends nothing
                return str(route.getsockname()[0])
    return own
