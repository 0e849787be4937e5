"""What each kind of step does. An action imports only what it needs."""

from __future__ import annotations

import json
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.convert import convert_file
from sascsv.formats.guard import Guard
from sascsv.formats.record import (
    Checksum,
    Record,
    columns_from_json,
    read_record,
    state_of,
    write_record,
)
from sascsv.formats.registry import open_source
from sascsv.options import Options
from sascsv.staging import staged
from sascsv.study.logs import Log
from sascsv.study.ownership import remove_retired
from sascsv.study.recipes import watch
from sascsv.study.steps import Step


@dataclass(frozen=True)
class Task:
    step: Step
    threads: int
    memory_mb: int
    log: Log

    @property
    def output(self) -> Path:
        return Path(self.step.output)

    @property
    def notes(self) -> Record:
        return watch(self.step.recipe, self.step.inputs)()

    @property
    def guard(self) -> Guard:
        read = (Path(file.path) for file in self.step.inputs.values() if file.kind != "made")
        return Guard(read, redoes_changed=True)

    @property
    def options(self) -> Options:
        return replace(Options.from_json(self.step.args.get("options", {})), threads=self.threads)

    def path(self, key: str) -> Path:
        return Path(self.step.args[key])


def write_text(target: Path, text: str, notes: Record) -> None:
    with staged(target) as path:
        path.write_text(text, "utf-8", "backslashreplace")
        write_record(path, Checksum.of_path(path).to_json() | notes)


def convert(task: Task) -> None:
    writer = None
    if "shape" in task.step.args:
        from sascsv.formats.typed import Shape
        from sascsv.formats.writers import parquet

        writer = partial(
            parquet.write, shape=Shape.from_json(json.loads(task.path("shape").read_text()))
        )
    convert_file(
        task.path("source"),
        task.output,
        task.options,
        task.log.set_progress,
        task.notes,
        writer,
        task.guard,
    )


def survey(task: Task) -> None:
    from sascsv.formats import typed

    with open_source(task.path("source"), task.options) as source:
        source.on_progress = task.log.set_progress
        write_text(task.output, json.dumps(typed.survey(source).to_json()), task.notes)


def join_shards(task: Task) -> None:
    from sascsv.formats.shards import join_parts

    parts = [Path(part) for part in task.step.args["parts"]]
    join_parts(parts, task.output, task.guard)
    shutil.rmtree(parts[0].parent)


def verify(task: Task) -> None:
    from sascsv.formats.verify import verify_file

    output = task.path("output")
    watched = {"watched": {str(output): state_of(output)}}
    rows, columns = verify_file(task.path("source"), output, task.options, task.log.set_progress)
    write_text(task.output, f"{rows} rows of {columns} columns agree.\n", task.notes | watched)


def verify_result(task: Task) -> None:
    result = Step.from_json(task.step.args["result"])
    files = result.files(read_record(Path(result.output)) or {})
    watched = {"watched": {str(path): state_of(path) for path in files}}
    for path, checksum in files.items():
        with about(path), explaining("read", path):
            stated = checksum or read_record(path)
            if not stated or Checksum.of_path(path) != Checksum.stated_in(stated):
                raise SasCsvError("it has changed since it was made. Run snakemake to redo it.")
    write_text(task.output, f"{len(files)} files match their checksums.\n", task.notes | watched)


def query(task: Task) -> None:
    from sascsv.queries.model import parse_query
    from sascsv.queries.run import QueryRun
    from sascsv.queries.scope import Scope
    from sascsv.queries.tables import Member, Table

    args, as_read = task.step.args, watch(task.step.recipe, task.step.inputs)
    scope = Scope(**args["scope"])
    model = parse_query(scope.name, args["query"])
    run = QueryRun(model, scope, task.threads, task.memory_mb, task.log.write, as_read)
    if "piece" in args:
        among = None if args["among"] is None else columns_from_json(args["among"])
        run.make_piece(Table(**args["piece"]), among, task.output)
    else:
        remove_retired(task.output, list(map(Path, args["retired"])))
        run.make_result([Member(**piece) for piece in args.get("pieces", [])], task.output)


def report(task: Task) -> None:
    from sascsv.study.plan import Plan
    from sascsv.study.report import render_report

    plan = Plan([Path(file) for file in task.step.args["files"]], task.step.args["overrides"])
    write_text(task.output, render_report(plan), task.notes)
