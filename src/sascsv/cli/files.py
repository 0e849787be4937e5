"""The commands that work on files: convert, info and verify."""

from __future__ import annotations

import glob
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sascsv.cli.conversion_options import conversion_options, to_options
from sascsv.cli.display import print_table, print_unusual, progress_bar
from sascsv.cli.study_options import make_output, study_options
from sascsv.errors import SasCsvError, printable
from sascsv.formats.convert import convert_file, describe, files_read, stream_csv
from sascsv.formats.records.guard import Guard
from sascsv.formats.registry import extensions, open_source, split_extension
from sascsv.options import Options

if TYPE_CHECKING:
    from sascsv.config.model import Origin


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
    type=click.Choice(extensions("writers")),
    metavar="FORMAT",
    help=f"The format for a folder: {', '.join(extensions('writers'))}.",
)
@click.option("--study", is_flag=True, help="OUT is the study's: take the options from its config.")
@study_options
@conversion_options
def convert(
    sources: tuple[str, ...],
    output: str,
    to: str | None,
    study: bool,
    origin: Callable[[], Origin],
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
    is_folder = first.is_dir() and first.suffix != ".parquet"
    several = (
        len(sources) > 1 or is_folder or (glob.has_magic(sources[0]) and not os.path.exists(first))
    )
    named = split_extension(output, "writers")[1]
    if study:
        if several or to or options.to_json():
            raise SasCsvError("--study takes one file, and no option but --threads.")
        make_output(origin(), Path(output), options.threads, None, first)
    elif output == "-":
        if several or to not in (None, "csv", "tsv"):
            raise SasCsvError("standard output takes one file, as CSV or TSV.")
        with open_source(first, options) as source:
            stream_csv(source, sys.stdout.fileno(), "\t" if to == "tsv" else ",")
        print_unusual(first, source.unusual)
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


def _convert_many(sources: tuple[str, ...], folder: Path, extension: str, options: Options) -> None:
    from sascsv.formats.inputs import find_datasets

    datasets, faults = find_datasets(sources, folder), []
    guard = Guard(file for d in datasets.values() for file in files_read(d.path, options))
    for dataset in datasets.values():
        try:
            _convert_one(dataset.path, folder / f"{dataset.name}.{extension}", options, guard)
        except SasCsvError as error:
            faults.append(str(error))
    if faults:
        raise SasCsvError("\n".join([f"{len(faults)} of {len(datasets)} files failed:", *faults]))


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--encoding", metavar="NAME", help="The file's true encoding.")
@click.option(
    "--catalog", metavar="FILE", help="A .sas7bcat file, whose value labels --json includes."
)
def info(file: Path, as_json: bool, encoding: str | None, catalog: str | None) -> None:
    """Show rows, columns, labels, formats, encoding and compression.

    For SAS7BDAT this reads only the metadata, whatever the file's size.

    \b
    Examples:
      sascsv info claims.sas7bdat
      sascsv info claims.sas7bdat --json
    """
    with open_source(
        file, Options(encoding=encoding, catalog=catalog, invalid_text="replace")
    ) as source:
        facts = describe(source)
    if as_json:
        click.echo(json.dumps(facts, indent=1))
        return
    columns = facts["columns"]
    facts["columns"] = len(columns)
    if facts.pop("encoding_assumed", False):
        facts["encoding"] += " (assumed: the file declares none)"
    print_table(
        [(key.replace("_", " "), str(value)) for key, value in facts.items() if value != ""]
    )
    click.echo()
    keys = ("name", "type", "length", "format", "label")
    print_table([keys, *([str(column[key]) for key in keys] for column in columns)])


@click.command()
@click.argument("source", metavar="SRC", type=click.Path(path_type=Path, readable=False))
@click.argument("output", metavar="OUT", type=click.Path(path_type=Path, readable=False))
@conversion_options
def verify(source: Path, output: Path, **settings: Any) -> None:
    """Compare every cell of an output with its source.

    SAS7BDAT is read by pyreadstat, a second and independent reader. The options default to those
    in the output's record.

    \b
    Example:
      sascsv verify claims.sas7bdat claims.csv
    """
    from sascsv.formats.verify import verify_file

    with progress_bar(printable(source.name)) as progress:
        rows, columns = verify_file(source, output, to_options(**settings), progress)
    click.echo(f"{output}: all {rows:,} rows of {columns:,} columns agree with {source}.")


COMMANDS = [convert, info, verify]
