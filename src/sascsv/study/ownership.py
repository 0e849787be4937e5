"""Which files in the output folder are the study's, to replace or to remove."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.guard import Guard, Ownership, ownership_of, ownership_of_folder
from sascsv.formats.record import Record, is_study_record, read_record, record_path
from sascsv.formats.registry import extensions
from sascsv.study.steps import Step

# A query's files that have no record, or none that names the study. Its others vouch for them.
_VOUCHED_FOR = (".sql", ".svg", ".models.csv", "")
QUERY_SUFFIXES = (*(f".{name}" for name in extensions("writers")), ".hits.csv", *_VOUCHED_FOR)


def check_step(step: Step, guard: Guard, only: Collection[Path] | None = None) -> None:
    """Raises unless all that the step would replace, or `only` those files, is the study's own."""
    output = Path(step.output)
    for path in (output, *map(Path, step.also)):
        if only is not None and path not in only:
            continue
        if path != output:
            guard.check(path, _of_query_file(path, output) if step.action == "query" else None)
        elif ".work" in path.parts:
            guard.check(path, "ours" if path.is_file() else None)
        else:
            guard.check(path, None if step.action == "report" else _of_output(path))


def remove_retired(stored: Path, paths: Collection[Path]) -> None:
    """A query's files from when it had another kind or format. They would pass for its new ones."""
    with explaining("write", stored):
        for path in [path for path in paths if _is_removable(path, stored)]:
            remove(path)


def leftovers(folder: Path, planned: Collection[Path], guard: Guard) -> list[Path]:
    """Outputs in `folder` that an earlier config made, and that are still as it made them."""
    found: list[Path] = []
    queries = set[str]()
    for output, record in _records(folder, planned):
        query = record.get("source", {}).get("query")
        if output.parent == folder / ".work" / "results":
            query = output.stem
        queries.update([query] if query else [])
        found.append(output)
        if record.get("options", {}).get("sas_program"):
            found.append(output.with_suffix(".sas"))
    found = [path for path in found if _passes(guard, path, None)]
    for name in queries:
        stored = folder / ".work" / "results" / f"{name}.parquet"
        paths = (folder / "queries" / (name + suffix) for suffix in _VOUCHED_FOR)
        found += [
            path
            for path in paths
            if path not in planned and _is_removable(path, stored) and _passes(guard, path, "ours")
        ]
    return sorted(set(found))


def remove(output: Path) -> None:
    with explaining("remove", output):
        if output.is_dir() and not output.is_symlink():
            shutil.rmtree(output)
        else:
            output.unlink(missing_ok=True)
        record_path(output).unlink(missing_ok=True)


def _records(folder: Path, planned: Collection[Path]) -> Iterator[tuple[Path, Record]]:
    for top in (*extensions("writers"), "queries", ".work"):
        for parent, _, names in os.walk(folder / top):
            outputs = (Path(parent, name[:-5]) for name in names if name.endswith(".json"))
            for output in (output for output in outputs if output not in planned):
                with suppress(SasCsvError, OSError):
                    if is_study_record(record := read_record(output)) and record:
                        yield output, record


def _passes(guard: Guard, path: Path, ownership: Ownership | None) -> bool:
    try:
        guard.check(path, ownership)
    except SasCsvError:
        return False
    return path.exists()


def _is_removable(path: Path, stored: Path) -> bool:
    return path.exists() and _of_query_file(path, stored) == "ours"


def _of_output(output: Path) -> Ownership:
    """What `sascsv convert` wrote there has a record too, and may be a delivery."""
    with about(output), explaining("write", output):
        found = ownership_of(output)
        return found if found == "absent" or is_study_record(read_record(output)) else "foreign"


def _of_query_file(path: Path, stored: Path) -> Ownership:
    suffix = path.name.removeprefix(stored.stem)
    if suffix not in _VOUCHED_FOR or not path.exists():
        return _of_output(path)
    with about(path), explaining("write", path):
        others = [stored, *(path.with_name(stored.stem + other) for other in QUERY_SUFFIXES)]
        if not any(is_study_record(read_record(other)) for other in others):
            return "foreign"
        if path.is_dir() and not suffix:
            return ownership_of_folder(path)
        return "ours" if suffix in (".sql", ".svg") and path.is_file() else ownership_of(path)
