"""Which datasets a transport file holds. That takes a whole read, so a study remembers it."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from sascsv.formats.location import Location
from sascsv.formats.xpt.members import members_of
from sascsv.records.recipe import digest_of

_SNAKEMAKE = Path(".snakemake")
_QUICK_TO_READ = 2**20


def member_sizes(place: Location) -> dict[str, int]:
    status = place.file.stat()
    facts = [os.path.abspath(place.path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    memory = _SNAKEMAKE / "sascsv" / "members" / digest_of(facts)
    with suppress(OSError, ValueError):
        return dict(json.loads(memory.read_text()))
    with place.open_bytes() as data:
        sizes = {member.name: member.end - member.start for member in members_of(data)}
    if status.st_size > _QUICK_TO_READ and _SNAKEMAKE.is_dir():
        with suppress(OSError):
            memory.parent.mkdir(parents=True, exist_ok=True)
            memory.write_text(json.dumps(sizes))
    return sizes
