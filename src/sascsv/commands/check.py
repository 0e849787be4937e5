"""Finds what would go wrong, before anything is queued."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from sascsv.commands.encodings import Doubt, doubt_about, sentence
from sascsv.core.errors import SasCsvError
from sascsv.formats.inputs import Dataset
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS
from sascsv.publish.status import statuses
from sascsv.study.checks import check_plan, files_left_out
from sascsv.study.compile.plan import compile_plan
from sascsv.study.config.folder import Study
from sascsv.study.config.model import Origin
from sascsv.study.freshness import Freshness
from sascsv.study.plan import raise_errors
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion, Shard


def check_study(origin: Origin, say: Callable[[str], None] = print) -> str:
    """Raises with every error, or returns a summary. What is no error is said on the way."""
    plan, errors, csv_bytes = compile_plan(origin), [], {}
    study, doubts = plan.study, dict[Doubt, list[str]]()
    for dataset in study.datasets.values():
        try:
            if doubt := doubt_about(dataset, study.options_for(dataset.name)):
                doubts.setdefault(doubt, []).append(dataset.name)
            if not (doubt and doubt.stops_the_run):
                csv_bytes[dataset.name] = _csv_size(study, dataset)
        except SasCsvError as error:
            errors.append(str(error))
    for doubt, names in doubts.items():
        (errors.append if doubt.stops_the_run else say)(sentence(names, doubt))
    for line in files_left_out(plan):
        say(line)
    try:
        check_plan(freshness := Freshness(plan))
    except SasCsvError as error:
        raise SasCsvError("\n".join([str(error), *errors])) from None
    if plan.results or plan.unused_tables:
        errors += _errors_of_queries(freshness)
    for name, result in plan.results.items():
        for window in result.query.windows_in_words():
            say(f"{name}: {window}")
    steps = [status.step for status in statuses(freshness) if status.state != "done"]
    needed = sum(_disk_space(step, csv_bytes) for step in steps)
    output = study.output.absolute()
    folder = next(path for path in (output, *output.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        errors.append(f"{study.output}: cannot write there. Choose another `output`.")
    elif needed > free:
        errors.append(
            f"{study.output}: the outputs need about {_amount(needed)} of disk space, and "
            f"{_amount(free)} is free. Free some, choose another `output`, or a compressed format."
        )
    raise_errors(study, [("", error) for error in errors])
    total = sum(dataset.size for dataset in study.datasets.values())
    return (
        f"No errors in {len(study.datasets):,} datasets ({_amount(total)}) and "
        f"{len(study.config.queries):,} queries. {len(steps):,} steps are to do; their conversions "
        f"need about {_amount(needed)}, and {_amount(free)} is free."
    )


def _errors_of_queries(freshness: Freshness) -> Iterator[str]:
    """Yields those that a run would find late, or not at all."""
    from sascsv.study.schema_check import SchemaCheck

    yield from SchemaCheck(freshness).errors_in_unused_tables()
    for name, result in freshness.plan.results.items():
        if not result.variant:
            try:
                result.query.check_installed()
            except SasCsvError as error:
                yield f"queries.{name}: {error}"
            absent = dict.fromkeys(f.path for f in result.files.values() if not f.path.exists())
            yield from (f"queries.{name}: {path}: there is no such file." for path in absent)


def _disk_space(step: Step, csv_bytes: dict[str, float]) -> float:
    if not isinstance(step, Conversion) or isinstance(step, Shard):
        return 0
    as_csv = csv_bytes.get(step.dataset.name, 0)
    if step.extension in ("sas7bdat", "xpt"):
        return max(as_csv, step.size)
    copies = 2 if step.needs and step.extension != "parquet" else 1  # the shards, and their join
    return copies * as_csv * FORMATS[step.extension].share_of_csv


def _csv_size(study: Study, dataset: Dataset) -> float:
    """Estimates a dataset's size as CSV from its first pages.

    This also shows that those pages can be read.
    """
    options = study.options_for(dataset.name)
    start_only = dataset.format != "sas7bdat" or dataset.is_compressed_file
    with open_source(dataset.path, options, start_only) as source:
        if dataset.format == "text" and not dataset.is_compressed_file:
            source.options = replace(options, rows=options.rows or (0, 1000))
            list(source.batches())  # a program for another file usually fails at once
        if start_only:
            return max(
                dataset.size, (source.total_rows or 0) * sum(c.length for c in source.columns)
            )
        source.threads, size = 1, 0
        with closing(
            source.map(lambda _, piece: source.csv(piece, b",", bytearray()), 2**18)
        ) as sizes:
            size = next((size for size in sizes if size), 0)
        start, stop = source.options.rows or (0, None)
        rows = len(range(source.total_rows or 0)[start:stop])
        return size / source.rows_read * rows if size else 0


def _amount(size: float) -> str:
    unit, name = (1e12, "TB") if size >= 1e12 else (1e9, "GB") if size >= 1e9 else (1e6, "MB")
    return f"{size / unit:,.1f} {name}"
