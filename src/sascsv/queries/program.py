"""Runs a user's shell command, and keeps what it prints, byte for byte."""

from __future__ import annotations

import io
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import zstandard

from sascsv.errors import SasCsvError, StorageError, explaining

_MESSAGE_BYTES = 2**16
# Every stage of a pipeline must succeed, but for a grep that found nothing and a stage whose
# reader had seen enough (141). So that the first is not taken for another program's status 1, it
# gets a status of its own, which is just as false to `if` and `&&`.
_OPENING = r"""
for name in grep egrep fgrep; do
  eval "$name() { command $name \"\$@\"; set -- \$?; return \$((\$1 == 1 ? 250 : \$1)); }"
done
ending() {
  case $1 in 141 | 250) ;; *) exit "$1" ;; esac
  for status; do case $status in 0 | 141 | 250) ;; *) exit "$status" ;; esac; done
  exit 0
}
trap 'ending "$?" "${PIPESTATUS[@]}"' EXIT
"""


def run_program(
    command: str, feed: Callable[[IO[bytes]], None], target: Path, log: Callable[[str], None]
) -> None:
    """`feed` writes the command's input. Its output goes to `target`, for `open_printed`."""

    def feed_all(pipe: IO[bytes]) -> None:
        with suppress(BrokenPipeError), pipe:  # a program may stop reading once it has enough
            feed(pipe)

    with (
        explaining("write", target.parent),
        tempfile.TemporaryFile() as messages,
        ThreadPoolExecutor(1) as feeder,
    ):
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", _OPENING + command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=messages,
            process_group=0,
        )
        assert process.stdin and process.stdout
        fed = feeder.submit(feed_all, process.stdin)
        try:
            with zstandard.open(target, "wb", zstandard.ZstdCompressor(1)) as kept:
                shutil.copyfileobj(process.stdout, kept, 2**20)
            status = process.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.stdout.close()
            process.wait()
        fed.result()
        messages.seek(max(0, os.fstat(messages.fileno()).st_size - _MESSAGE_BYTES))
        if said := messages.read().decode(errors="replace").strip():
            log(f"{command!r} said:\n{said}")
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        raise StorageError(f"{command!r} was killed, as when it runs out of memory.")
    if status:
        raise SasCsvError(f"{command!r} ended with status {status}. What it said is in the log.")


@contextmanager
def open_printed(path: Path) -> Iterator[IO[bytes]]:
    with explaining("read", path), zstandard.open(path, "rb") as file:
        yield io.BufferedReader(file, 2**20)
