"""The commands that look at files: info and diff."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from sascsv.cli.conversion_options import (
    reading_options,
    split_names,
    to_options,
)
from sascsv.cli.display import print_difference, print_table
from sascsv.core.errors import SasCsvError, printable
from sascsv.core.options import Options
from sascsv.formats.convert import describe
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--encoding", metavar="NAME", help="The file's true encoding.")
@click.option("--member", metavar="NAME", help="One dataset of a file that holds several.")
@click.option("--catalog", metavar="FILE", help="A catalog, whose value labels --json includes.")
@click.option("--layout", metavar="FILE", help="The SAS program that loads a fixed-width file.")
@click.option("--no-header", is_flag=True, help="CSV input: its columns are column_1 onwards.")
def info(file: Path, as_json: bool, **settings: Any) -> None:
    """Show rows, columns, labels, formats, encoding and compression.

    For SAS7BDAT this reads only the metadata, whatever the file's size. For a folder, or a file
    that holds several datasets, it shows a line for each.

    \b
    Examples:
      sascsv info claims.sas7bdat
      sascsv info claims.sas7bdat --json
      sascsv info delivery/
    """
    options = Options(**settings, invalid_text="replace")
    if not options.layout and _holds_several(file, options):
        _list_datasets(file, options, as_json)
        return
    with open_source(file, options) as source:
        facts = describe(source)
    if as_json:
        click.echo(json.dumps(facts, indent=1))
        return
    columns = facts["columns"]
    facts["columns"] = len(columns)
    if facts.pop("encoding_assumed", False):
        facts["encoding"] += " (assumed: the file declares none)"
    print_table(
        [
            (key.replace("_", " "), str(value))
            for key, value in facts.items()
            if value not in ("", None)
        ]
    )
    click.echo()
    keys = ("name", "type", "length", "format", "label")
    print_table([keys, *([str(column[key]) for key in keys] for column in columns)])


def _holds_several(path: Path, options: Options) -> bool:
    from sascsv.formats.inputs import datasets_in
    from sascsv.formats.location import is_folder

    if is_folder(path):
        return True
    return path.is_file() and not options.member and len(list(datasets_in(path, path.parent))) > 1


def _list_datasets(path: Path, options: Options, as_json: bool) -> None:
    from sascsv.formats.inputs import find_datasets
    from sascsv.formats.left_out import taking_all

    inputs, others = taking_all([str(path)])
    listed, errors = list[dict[str, Any]](), []
    for dataset in find_datasets(inputs).values():
        try:
            # To count the rows of a CSV file is to read all of it.
            with open_source(dataset.path, options, FORMATS[dataset.format].is_delimited) as source:
                listed.append({"dataset": dataset.name, "bytes": dataset.size} | describe(source))
        except SasCsvError as error:
            errors.append(str(error))
    if as_json:
        click.echo(json.dumps(listed, indent=1))
    else:
        lines = [
            [
                facts["dataset"],
                "" if facts["rows"] is None else f"{facts['rows']:,}",
                f"{len(facts['columns']):,}",
                f"{facts['bytes'] / 1e6:,.1f}",
                facts.get("encoding", ""),
                facts["label"],
            ]
            for facts in listed
        ]
        print_table([["dataset", "rows", "columns", "MB", "encoding", "label"], *lines])
    for sentence in others.sentences(inputs):
        click.echo(printable(sentence), err=True)
    if errors:
        raise SasCsvError("\n".join(errors))


@click.command()
@click.argument("old", type=click.Path(path_type=Path, readable=False))
@click.argument("new", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--keys", metavar="A,B", callback=split_names, help="Pair rows by these, to count changed ones."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--show", type=click.IntRange(0), default=0, metavar="N", help="Also print N rows that differ."
)
@reading_options
def diff(
    old: Path, new: Path, keys: tuple[str, ...], as_json: bool, show: int, **settings: Any
) -> None:
    """Count the rows and columns in which two datasets differ, whatever the rows' order.

    The exit status is 0 if they are equal, 1 if not, and 2 if one cannot be read.

    \b
    Example:
      sascsv diff 2023/claims.sas7bdat 2024/claims.sas7bdat --keys CLAIM_ID
    """
    from sascsv.commands.diff import compare

    try:
        found = compare(old, new, keys, to_options(**settings), show)
    except SasCsvError as error:
        click.echo(f"sascsv: {error}", err=True)
        sys.exit(2)
    if as_json:
        stated = {key: value for key, value in asdict(found).items() if value not in (None, [])}
        click.echo(json.dumps(stated, indent=1))
    else:
        print_difference(found)
    sys.exit(0 if found.is_equal else 1)


COMMANDS = [info, diff]
