"""Which files in the output folder are the study's, to replace or to remove."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sascsv.core.checksum import Checksum
from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors
from sascsv.core.staging import SIDE_FILE_SUFFIX, is_side_file, remove_side_file
from sascsv.formats.journal import JOURNAL_FORMATS
from sascsv.formats.registry import WRITTEN
from sascsv.records.guard import (
    SIGNATURE,
    Guard,
    Ownership,
    contents,
    ownership_of,
    start_of,
)
from sascsv.records.record import Record, is_from_a_study, read_record, record_path
from sascsv.study.config import layout
from sascsv.study.config.layout import QueryFolders

BESIDE_OUTPUTS = (".json", SIDE_FILE_SUFFIX)
_SIGNED = (".sql", ".svg", ".attrition.svg")  # they have no record of their own
UNRECORDED = (*_SIGNED, "")  # nor has the folder of a split
QUERY_SUFFIXES = (
    *(f".{name}" for name in (*WRITTEN, *JOURNAL_FORMATS)),
    *(".attrition.csv", ".hits.csv", ".models.csv", *UNRECORDED),
)


@dataclass(frozen=True, order=True)
class Leftover:
    """An output of an earlier config."""

    path: Path
    is_changed: bool = False


def check_output(output: Path, guard: Guard) -> None:
    """Raises unless it is absent, or the study's own."""
    if layout.WORK in output.parts:
        guard.check(output, "ours" if output.is_file() else _of_output(output))
    else:
        guard.check(output, _of_output(output))


def check_report(folder: Path, guard: Guard) -> None:
    """Raises unless the report and the manifest in that output folder are the study's own."""
    guard.check(folder / layout.REPORT)
    path = folder / layout.MANIFEST
    with wrap_os_errors("write", path):
        is_ours = path.is_file() and SIGNATURE.encode() in start_of(path, 100)
    guard.check(path, "ours" if is_ours else "foreign" if path.exists() else "absent")


def check_query_file(path: Path, stored: Path, guard: Guard) -> None:
    guard.check(path, _of_query_file(path, stored))


def remove_query_files(stored: Path, paths: Collection[Path]) -> None:
    """Removes the files that an earlier run of a query left.

    They may be of another kind or format, and would be mistaken for the new ones.
    """
    with wrap_os_errors("write", stored):
        found = [path for path in paths if _of_query_file(path, stored) == "ours"]
        for folder in (path for path in paths if path.is_dir() and path not in found):
            found += [file for file in contents(folder) if _of_output(file) == "ours"]
        for path in found:
            remove(path)


def leftovers(folder: Path, planned: Collection[Path], guard: Guard) -> list[Leftover]:
    found: dict[Path, Ownership] = {}
    queries = set[tuple[QueryFolders, str]]()
    for output, record in _records(folder, planned):
        for places in (QueryFolders(folder), QueryFolders(folder, output.parent.name)):
            if output == places.stored(output.stem):
                queries.add((places, output.stem))
            elif output.parent == places.results and (query := record.source.get("query")):
                queries.add((places, query))
        found[output] = ownership_of(output)
        if record.options.get("sas_program"):
            found[output.with_suffix(".sas")] = ownership_of(output.with_suffix(".sas"))
    for path in _files_below(folder, SIDE_FILE_SUFFIX):
        # Snakemake deletes an output and its record, but knows nothing of the side file.
        if not path.with_suffix("").exists() and is_side_file(path):
            found[path] = "ours"
    for places, name in queries:
        for path in (places.results / (name + suffix) for suffix in UNRECORDED):
            if path not in planned:
                found[path] = _of_query_file(path, places.stored(name))
    return sorted(
        Leftover(path, ownership == "changed")
        for path, ownership in found.items()
        if ownership in ("ours", "changed")
        and found.get(path.parent) != "ours"
        and not (ownership == "changed" and path.is_dir() and not path.suffix)
        and not guard.reads(path)
    )


def remove(output: Path) -> None:
    with wrap_os_errors("remove", output):
        if output.is_dir() and not output.is_symlink():
            shutil.rmtree(output)
        else:
            output.unlink(missing_ok=True)
        record_path(output).unlink(missing_ok=True)
        remove_side_file(output)


def _files_below(folder: Path, suffix: str) -> Iterator[Path]:
    for top in (*WRITTEN, "queries", "variants", layout.WORK):
        for parent, _, names in os.walk(folder / top):
            yield from (Path(parent, name) for name in names if name.endswith(suffix))


def _records(folder: Path, planned: Collection[Path]) -> Iterator[tuple[Path, Record]]:
    outputs = (path.with_suffix("") for path in _files_below(folder, ".json"))
    for output in (o for o in outputs if o not in planned and o.parent not in planned):
        with suppress(SasCsvError, OSError):
            if (record := read_record(output)) and record.is_from_a_study:
                yield output, record


def _of_output(output: Path) -> Ownership:
    """Returns an output's ownership, which is "foreign" unless a study made it.

    A file that `sascsv convert` wrote there has a record too, and may be a delivery.
    """
    with error_context(output), wrap_os_errors("write", output):
        found = ownership_of(output)
        return found if found == "absent" or is_from_a_study(output) else "foreign"


def _of_query_file(path: Path, stored: Path) -> Ownership:
    suffix = path.name.removeprefix(stored.stem)
    with error_context(path), wrap_os_errors("write", path):
        if path.is_dir() and not suffix:
            outputs = {
                f.with_suffix("") if f.suffix in BESIDE_OUTPUTS else f for f in contents(path)
            }
            found = set(map(_of_output, outputs))
            return "foreign" if "foreign" in found else "changed" if "changed" in found else "ours"
        return (
            _of_signed(path, stored) if suffix in _SIGNED and path.is_file() else _of_output(path)
        )


def _of_signed(path: Path, stored: Path) -> Ownership:
    record, start = read_record(stored), start_of(path, 2000)
    if record and (stated := record.files.get(path.name)):
        return "ours" if Checksum.of_path(path) == stated else "changed"
    # Version 0.1.0 signed nothing. Its figures differ from a user's in naming no creator.
    if any(r and r.stamp for r in (record, read_record(path.with_suffix(".csv")))):
        is_figure = b'id="figure_1"' in start and b"<dc:creator>" not in start
        return "ours" if path.suffix == ".sql" or is_figure else "foreign"
    return "ours" if SIGNATURE.encode() in start else "foreign"
