"""The commands that work on files: convert and verify."""

from __future__ import annotations

import glob
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sascsv.cli.conversion_options import (
    conversion_options,
    to_options,
)
from sascsv.cli.display import print_missing_codes_left_out, print_unusual, progress_bar
from sascsv.cli.study_options import log_option, study_options
from sascsv.core.errors import SasCsvError, printable
from sascsv.core.options import Options
from sascsv.formats.convert import convert_file, files_read, stream_csv
from sascsv.formats.location import file_of, is_folder
from sascsv.formats.opening import open_source
from sascsv.formats.registry import WRITTEN, written_format
from sascsv.records.guard import Guard

if TYPE_CHECKING:
    from sascsv.study.config.model import Origin


@click.command()
@click.argument("sources", metavar="SRC...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    help="A file, a folder, or - for standard output.",
)
@click.option(
    "--to",
    type=click.Choice(WRITTEN),
    metavar="FORMAT",
    help=f"The format for a folder: {', '.join(WRITTEN)}.",
)
@click.option("--study", is_flag=True, help="OUT is the study's: take the options from its config.")
@study_options
@log_option
@conversion_options
def convert(
    sources: tuple[str, ...],
    output: str,
    to: str | None,
    study: bool,
    origin: Callable[[], Origin],
    log: Path | None,
    **settings: Any,
) -> None:
    """Convert by extension, in any direction.

    Each output appears whole or not at all, with its record beside it as OUT.json.

    \b
    Examples:
      sascsv convert claims.sas7bdat -o claims.csv
      sascsv convert claims.sas7bdat -o - --columns 'ENROLID,DX*' | head
      sascsv convert delivery/ -o out/ --to parquet
      sascsv convert cohort.csv -o cohort.sas7bdat --type ZIP=text
    """
    options, first = to_options(**settings), Path(sources[0])
    is_glob = glob.has_magic(sources[0]) and not os.path.exists(first)
    several = len(sources) > 1 or is_folder(first) or is_glob
    named = written_format(output)
    if study:
        if several or to or options.to_json():
            raise SasCsvError("--study takes one file, and no option but --threads.")
        from sascsv.commands.make import make

        make(origin, Path(output), options.threads, log=log, source=first)
    elif output == "-":
        if several or to not in (None, "csv", "tsv"):
            raise SasCsvError("standard output takes one file, as CSV or TSV.")
        with open_source(first, options) as source:
            stream_csv(source, sys.stdout.fileno(), "\t" if to == "tsv" else ",")
        print_unusual(first, source.unusual)
        print_missing_codes_left_out(source)
    elif named and (several or to not in (None, named)):
        raise SasCsvError(
            f"{output} names one {named} file. Give a folder, and the format with --to."
        )
    elif not named and (to or several or output.endswith("/") or os.path.isdir(output)):
        _convert_many(sources, Path(output), to or "csv", options)
    else:
        _convert_one(first, Path(output), options)


def _convert_one(path: Path, target: Path, options: Options, guard: Guard | None = None) -> None:
    with progress_bar(printable(path.name)) as progress:
        record = convert_file(path, target, options, progress, guard=guard)
    if sys.stderr.isatty():
        rows, columns = record.rows, len(record.columns)
        click.echo(f"{target}: {rows:,} rows, {columns:,} columns.", err=True)
    print_unusual(path, record.unusual)
    if side := record.side_file:
        click.echo(
            printable(f"{target}: the letters of special missing values are in {side.name}."),
            err=True,
        )


def _convert_many(sources: tuple[str, ...], folder: Path, extension: str, options: Options) -> None:
    from sascsv.formats.inputs import datasets_in, find_datasets
    from sascsv.formats.left_out import left_out

    datasets, errors = find_datasets(sources, folder, has_layout=lambda _: bool(options.layout)), []
    if options.member and not options.layout:  # it is then the one dataset of each file
        files = dict.fromkeys(file_of(dataset.path) for dataset in datasets.values())
        found = (d for f in files for d in datasets_in(f / options.member, f.parent))
        datasets, options = {d.name: d for d in found}, replace(options, member=None)
    others = left_out(sources, datasets.values(), [folder])
    if others.files:
        said = f"{len(others.files):,} data file(s) are left out. To take them, also give"
        click.echo(printable(f"{said} {shlex.join(others.entries)}"), err=True)
    guard = Guard(file for d in datasets.values() for file in files_read(d.path, options))
    for dataset in datasets.values():
        try:
            own = options if dataset.format == "text" else replace(options, layout=None)
            _convert_one(dataset.path, folder / f"{dataset.name}.{extension}", own, guard)
        except SasCsvError as error:
            errors.append(str(error))
    if errors:
        raise SasCsvError("\n".join([f"{len(errors)} of {len(datasets)} files failed:", *errors]))


@click.command()
@click.argument("source", metavar="SRC", type=click.Path(path_type=Path, readable=False))
@click.argument("output", metavar="OUT", type=click.Path(path_type=Path, readable=False))
@conversion_options
def verify(source: Path, output: Path, **settings: Any) -> None:
    """Compare every cell of an output with its source.

    SAS7BDAT and XPT are read by pyreadstat, a second and independent reader. The options default to
    those in the output's record. The exit status is 1 if a cell differs, and 3 if pyreadstat cannot
    open the source, which is then not checked.

    \b
    Example:
      sascsv verify claims.sas7bdat claims.csv
    """
    from sascsv.formats.verify import verify_file

    with progress_bar(printable(source.name)) as progress:
        rows, columns = verify_file(source, output, to_options(**settings), progress)
    click.echo(f"{output}: all {rows:,} rows of {columns:,} columns agree with {source}.")


COMMANDS = [convert, verify]
