"""The program that `srun` starts on each node. It runs a Spark worker until its input ends."""

from __future__ import annotations

import select
import sys
from pathlib import Path

from sascsv.kinds.spark.messages import Membership
from sascsv.kinds.spark.node import open_node


def main() -> None:
    given = Membership.model_validate_json(sys.stdin.readline())
    with open_node(Path(given.home), given.secret) as node:
        worker = node.start_daemon(
            "worker",
            *("--cores", given.cores, "--memory", f"{given.memory_mb}m"),
            *("--work-dir", node.folder / "executors", given.master),
        )
        while not select.select([sys.stdin], [], [], 0.5)[0]:
            if worker.poll() is not None:
                sys.exit(node.log_of("worker"))


if __name__ == "__main__":
    main()
