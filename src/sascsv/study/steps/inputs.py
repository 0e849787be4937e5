"""The files that a step reads, and the facts that show whether one has been replaced."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from sascsv.core.checksum import Checksum, files_of
from sascsv.core.errors import SasCsvError
from sascsv.formats.location import file_of
from sascsv.records.changes import FileState, state_of
from sascsv.records.recipe import Recipe, as_json, digest_of
from sascsv.records.record import read_record

ABSENT = "absent"
_START_BYTES, _END_BYTES, _PLACES, _BLOCK_BYTES = 2**18, 2**19, 16, 2**12
_HASHED_WHOLE = 2**26
_TIME = re.compile(r"time (-?\d+)")
_TIME_UNITS = (1, 100, 10**3, 10**6, 10**9, 2 * 10**9)  # in nanoseconds


@dataclass(frozen=True)
class Input:
    """One input of a step.

    It is a delivered `source`, a `file` identified by its content, or an output `made` by
    the study. A file that is only `named` in a shell command may be one that the command
    itself writes.
    """

    kind: Literal["source", "file", "named", "made"]
    path: Path
    meaning: Callable[[], Any] | None = None  # what counts in it, if not all its bytes do
    is_optional: bool = False

    def identity(self) -> str:
        """Returns a string that identifies the input as it is now."""
        path = self.path
        try:
            if self.meaning:
                return f"content:{digest_of(self.meaning())}"
            if self.kind == "made":
                record = read_record(path)
                return record.made_from.digest if record and record.made_from else "unknown"
            if self.kind == "source" or path.stat().st_size > _HASHED_WHOLE:
                files = files_of(file_of(path))
                return ", ".join(_fingerprint(file, state_of(file)) for file in files)
            return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
        except (OSError, SasCsvError):
            return ABSENT  # whoever needs it will say why

    def state(self) -> FileState | None:
        return state_of(self.path) if self.kind == "file" and self.path.exists() else None


def is_same_but_for_precision(recorded: str, now: str) -> bool:
    """Tells whether a file was only moved to a file system that keeps coarser times."""
    old, new = (_TIME.split(identity) for identity in (recorded, now))
    pairs = zip(map(int, old[1::2]), map(int, new[1::2]), strict=True)
    return old[::2] == new[::2] and all(
        after in (before // unit * unit for unit in _TIME_UNITS) for before, after in pairs
    )


def watch(
    versions: dict[str, int], settings: dict[str, Any], inputs: Mapping[str, Input]
) -> Callable[[], Recipe]:
    """Records the inputs' state. Call it before reading them.

    The function that it returns, called afterwards, gives the recipe of what was really
    read.
    """
    before = {name: (file.state(), file.identity()) for name, file in inputs.items()}

    def as_read() -> Recipe:
        identities = {
            name: identity if inputs[name].state() == state else "changed while it was read"
            for name, (state, identity) in before.items()
        }
        return Recipe(versions, as_json(settings), identities)

    return as_read


@lru_cache(2**16)
def _fingerprint(path: Path, state: FileState) -> str:
    """Returns a file's size, its time, and a checksum of a sample of its bytes.

    Size and time are not enough: copies keep times, and SAS files grow by whole pages. The
    sample is the header, the last page and a few blocks between them.
    """
    _, size, time, _ = state
    spans = [(0, size)]
    if size > 2 * _END_BYTES:
        blocks = [(size * place // _PLACES, _BLOCK_BYTES) for place in range(1, _PLACES)]
        spans = [(0, _START_BYTES), *blocks, (size - _END_BYTES, _END_BYTES)]
    total = Checksum()
    with path.open("rb") as file:
        for start, length in spans:
            file.seek(start)
            total += Checksum.of(file.read(length))
    return f"{size} bytes, time {time}, sample crc32:{total.crc:08x}"
