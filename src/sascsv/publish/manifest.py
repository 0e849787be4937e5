"""What made a study's results, for a reviewer: files, checksums and versions, but no data."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sascsv.core.checksum import Checksum, Json
from sascsv.core.errors import SasCsvError, error_context, some_of, wrap_os_errors
from sascsv.core.params import params_in
from sascsv.formats.inputs import Dataset
from sascsv.formats.location import content_checksum
from sascsv.records.guard import SIGNATURE
from sascsv.records.recipe import as_json, digest_of
from sascsv.records.record import Record, required_record
from sascsv.study.freshness import Freshness
from sascsv.study.plan import Plan
from sascsv.study.steps.conversions import Conversion, Shard
from sascsv.version import library_versions

# They change no result.
_OF_JOBS = {"shard_mb", "max_threads", "max_io_jobs", "max_minutes", "in_place_mb", "scratch"}
_OF_JOBS |= {"query_memory_mb", "user"}
_QUICK_TO_READ = 2**26


class Manifest:
    def __init__(self, freshness: Freshness) -> None:
        self._freshness, self._plan, self._study = freshness, freshness.plan, freshness.plan.study

    @cached_property
    def settings(self) -> Json:
        """Returns the settings that differ from the defaults.

        Codes may be people's ids, so they are counted and not listed.
        """
        stated: Json = as_json(
            self._study.config.model_dump(exclude_defaults=True, exclude=_OF_JOBS)
        )
        for name, codes in stated.get("codes", {}).items():
            stated["codes"][name] = {"values": codes} if isinstance(codes, list) else codes
        in_values = ""
        for own in (*stated.get("codes", {}).values(), *stated.get("queries", {}).values()):
            if isinstance(own, dict) and (values := own.get("values")):
                in_values, own["values"] = f"{in_values} {values}", _counted(values)
        for params in (stated.get("params", {}), *stated.get("variants", {}).values()):
            params |= {name: _counted(own) for name, own in params_in(in_values, params).items()}
        return stated

    @cached_property
    def files(self) -> list[Path]:
        """Returns each code list, SQL file and other file that affects a result."""
        steps, only = self._plan.steps, self._study.config.only
        paths = {f.path for step in steps for f in step.files.values() if f.kind != "source"}
        paths |= set(self._plan.code_files)
        paths |= {Path(only).expanduser()} if only else set()
        return sorted(path for path in paths if path.is_file())

    def text(self) -> str:
        whole = {
            "about": f"{SIGNATURE} To check it: sascsv check --manifest",
            "manifest_version": 1,
            "versions": library_versions(),
            "config": {
                "files": {str(path): _sha256(path) for path in self._study.config_files},
                "settings": self.settings,
            },
            "files": {str(path): _sha256(path) for path in self.files},
            "inputs": {name: self._input(own) for name, own in self._study.datasets.items()},
            "results": dict(self._results()),
        }
        if unfinished := [step.name for step in self._plan.wanted if self._freshness.reason(step)]:
            whole["unfinished"] = unfinished
        return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"

    @cached_property
    def _checksums(self) -> dict[str, Checksum]:
        """Returns the checksums of the datasets that have been read."""
        found = {}
        for step in self._plan.steps:
            if isinstance(step, Conversion) and not isinstance(step, Shard):
                with suppress(SasCsvError):
                    record = required_record(step.output)
                    if record.source_checksum and record.made_from == self._freshness.recipe(step):
                        found[step.dataset.name] = record.source_checksum
        return found

    def _input(self, dataset: Dataset) -> Json:
        total = self._checksums.get(dataset.name)
        if not total and dataset.size < _QUICK_TO_READ:
            with suppress(SasCsvError):
                total = content_checksum(dataset.path)
        facts = total.to_json() if total else {"checksum": None}
        if self._plan.threshold:  # a file's size tells its number of rows
            facts.pop("bytes", None)
        return {"path": str(dataset.path)} | facts

    def _results(self) -> Iterator[tuple[str, Json]]:
        for name, step in self._plan.results.items():
            if self._freshness.reason(step):
                continue
            record, query = required_record(step.output), step.query
            # Anyone can try all the counts that a small table may hold against its checksum.
            is_open = not self._plan.threshold or query.is_protected
            files = {
                str(path): _stated_crc(path, record) if is_open or path.suffix == ".sql" else None
                for path in step.further_outputs
                if path.is_file()
            }
            read = {
                "reads": sorted({member.name for member in step.scope.members}),
                "reads_files": sorted({str(file.path) for file in step.files.values()}),
            }
            yield name, {"kind": query.kind, **read, "versions": record.libraries, "files": files}


def differences(plan: Plan) -> Iterator[str]:
    """Reads every file that the study's manifest names, and says which no longer match it."""
    path = plan.study.manifest
    with error_context(path), wrap_os_errors("read", path):
        try:
            stated = json.loads(path.read_bytes())
            expected, settings = list(_expected(stated)), stated["config"]["settings"]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SasCsvError("this is not a manifest of sascsv's.") from None
    if settings != Manifest(Freshness(plan)).settings:
        yield "the config has changed."
    if unfinished := stated.get("unfinished"):
        yield f"when it was written, {some_of(unfinished)} did not match the inputs that it names."
    for name in sorted(plan.study.datasets.keys() - stated["inputs"].keys()):
        yield f"{plan.study.datasets[name].path}: it is new."
    for name, checksum, compute in expected:
        try:
            if checksum is None:
                yield f"{name}: the manifest has no checksum for it."
            elif compute(Path(name)) != checksum:
                yield f"{name}: it has changed."
        except SasCsvError as error:
            yield str(error)


def _expected(stated: Json) -> Iterator[tuple[str, str | None, Callable[[Path], str]]]:
    for name, checksum in stated["files"].items():
        yield name, checksum, _sha256
    for own in stated["inputs"].values():
        yield own["path"], own["checksum"], lambda path: _text(content_checksum(path))
    for result in stated["results"].values():
        yield from ((name, own, _crc) for name, own in result["files"].items() if own)


def _counted(codes: str | list[str]) -> str:
    return f"{len(codes) if isinstance(codes, list) else 1} code(s), digest {digest_of(codes)}"


def _sha256(path: Path) -> str:
    with wrap_os_errors("read", path), path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _crc(path: Path) -> str:
    with wrap_os_errors("read", path):
        return _text(Checksum.of_path(path))


def _stated_crc(path: Path, result: Record) -> str:
    return _text(result.files.get(path.name) or required_record(path).checksum)


def _text(total: Checksum) -> str:
    return str(total.to_json()["checksum"])
