"""What an output is made from. Its record keeps these facts, and it is current while they hold."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from sascsv.errors import SasCsvError
from sascsv.formats.record import Checksum, FileState, Record, files_of, read_record, state_of
from sascsv.formats.registry import archive_of

_START_BYTES, _END_BYTES, _PLACES, _BLOCK_BYTES = 2**18, 2**19, 16, 2**12
_HASHED_WHOLE = 2**26


@dataclass(frozen=True)
class Recipe:
    versions: dict[str, int]  # of the code that makes it
    settings: dict[str, Any]  # as JSON has them
    inputs: dict[str, str]  # each one's identity

    @cached_property
    def digest(self) -> str:
        return digest_of([self.versions, self.settings, sorted(self.inputs.items())])

    def difference(self, old: Recipe) -> str | None:
        if old.versions != self.versions:
            return "an older sascsv made it"
        if old.digest == self.digest:
            return None
        return "an input has changed" if old.settings == self.settings else "its settings changed"

    def to_record(self) -> Record:
        facts = {"versions": self.versions, "settings": self.settings, "inputs": self.inputs}
        return {"made_from": facts}

    @classmethod
    def in_record(cls, record: Record | None) -> Recipe | None:
        return cls(**record["made_from"]) if record and "made_from" in record else None


@dataclass(frozen=True)
class Input:
    """A delivered `source`, a `file` that is told by its content, or an output `made` by the study.

    A file that is only `named` in a shell command may be one that the command itself writes.
    """

    kind: Literal["source", "file", "named", "made"]
    path: Path

    def identity(self) -> str:
        """Of what is there now."""
        path = self.path
        try:
            if self.kind == "made":
                recipe = Recipe.in_record(read_record(path))
                return recipe.digest if recipe else "unknown"
            if self.kind == "source" or path.stat().st_size > _HASHED_WHOLE:
                files = files_of(archive_of(path) or path)
                return ", ".join(_fingerprint(file, state_of(file)) for file in files)
            return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
        except (OSError, SasCsvError):
            return "absent"  # whoever needs it will say why

    def state(self) -> FileState | None:
        return state_of(self.path) if self.kind == "file" and self.path.exists() else None


def watch(
    versions: dict[str, int], settings: dict[str, Any], inputs: Mapping[str, Input]
) -> Callable[[], Record]:
    """Call it before reading the inputs. Its result, called after, says what was really read."""
    before = {name: (file.state(), file.identity()) for name, file in inputs.items()}

    def as_read() -> Record:
        identities = {
            name: identity if inputs[name].state() == state else "changed while it was read"
            for name, (state, identity) in before.items()
        }
        return Recipe(versions, as_json(settings), identities).to_record()

    return as_read


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


@lru_cache(2**16)
def _fingerprint(path: Path, state: FileState) -> str:
    """Size and time are not enough: copies keep times, and SAS files grow by whole pages.

    So this adds a checksum of the header, the last page and a few blocks between them.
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
