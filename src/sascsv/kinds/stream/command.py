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

from sascsv.core.errors import SasCsvError, StorageError, wrap_os_errors

_MESSAGE_BYTES = 2**16
# Every stage of the last pipeline must succeed, but for a grep that found nothing and a stage whose
# reader had seen enough (141). The shell counts its commands, and each such grep notes its number.
_OPENING = r"""
_grep() {
  command "$@"
  set -- $?
  [ "$1$BASH_SUBSHELL" != 10 ] || echo "$_count" >>"$_found_nothing"
  return "$1"
}
grep() { _grep grep "$@"; }; egrep() { _grep egrep "$@"; }; fgrep() { _grep fgrep "$@"; }
_end() {
  local status=$1 number=$((_count - $#)) failure=0 is_excused=
  shift
  for stage; do
    number=$((number + 1))
    if [ "$stage" = 141 ] || { [ "$stage" = 1 ] && command grep -qx $number "$_found_nothing"; }
    then is_excused=yes
    elif [ "$stage" != 0 ]; then failure=$stage
    fi
  done
  [ -z "$is_excused" ] || status=$failure
  exit "$status"
}
_found_nothing=$1 _count=0
shift
trap '_end "$?" "${PIPESTATUS[@]}"' EXIT
trap '_count=$((_count + 1))' DEBUG
"""


def run_program(
    command: str, feed: Callable[[IO[bytes]], None], target: Path, log: Callable[[str], None]
) -> None:
    """Runs a shell command, whose input is written by `feed`.

    The command's output goes to `target`, to be read with `open_printed`.
    """

    def feed_all(pipe: IO[bytes]) -> None:
        with suppress(BrokenPipeError), pipe:  # a program may stop reading once it has enough
            feed(pipe)

    with (
        wrap_os_errors("write", target.parent),
        tempfile.TemporaryFile() as messages,
        tempfile.NamedTemporaryFile() as found_nothing,
        ThreadPoolExecutor(1) as feeder,
    ):
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", _OPENING + command, "bash", found_nothing.name],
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
    with wrap_os_errors("read", path), zstandard.open(path, "rb") as file:
        yield io.BufferedReader(file, 2**20)
